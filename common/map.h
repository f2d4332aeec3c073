/* A hash map from nonzero 64-bit keys to pointers. A zeroed map is empty. Not thread-safe. */
#ifndef PKFT_COMMON_MAP_H
#define PKFT_COMMON_MAP_H

#include <stddef.h>
#include <stdint.h>

struct map_slot {
    uint64_t key; /* 0 where the slot is free */
    void *value;
};

struct map {
    struct map_slot *slots;
    size_t count, capacity;
};

/* Adds or replaces; 0 or -ENOMEM. */
int map_put(struct map *map, uint64_t key, void *value);
/* Both return the value, or NULL. */
void *map_get(const struct map *map, uint64_t key);
void *map_remove(struct map *map, uint64_t key);
/* Visits every value, starting from *cursor == 0, then returns NULL. The map must not change. */
void *map_next(const struct map *map, size_t *cursor);
/* The key of the value that map_next() has just given. */
static inline uint64_t map_key_before(const struct map *map, size_t cursor)
{
    return map->slots[cursor - 1].key;
}
/* Calls `release_value`, if it is not NULL, on each value. */
void map_release(struct map *map, void (*release_value)(void *));

#endif
