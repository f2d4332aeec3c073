/* Open addressing with linear probing, at most half full. */
#include "common/map.h"

#include <assert.h>
#include <errno.h>
#include <stdlib.h>

static size_t home_of(const struct map *map, uint64_t key)
{
    return (size_t)((key * UINT64_C(0x9e3779b97f4a7c15)) >> 32) & (map->capacity - 1);
}

/* The slot that holds the key, or the free one where it belongs. */
static struct map_slot *probe(const struct map *map, uint64_t key)
{
    size_t index = home_of(map, key);
    while (map->slots[index].key && map->slots[index].key != key)
        index = (index + 1) & (map->capacity - 1);
    return &map->slots[index];
}

static int grow(struct map *map)
{
    struct map grown = {.count = map->count, .capacity = map->capacity ? map->capacity * 2 : 16};
    grown.slots = calloc(grown.capacity, sizeof *grown.slots);
    if (!grown.slots)
        return -ENOMEM;
    for (size_t i = 0; i < map->capacity; i++)
        if (map->slots[i].key)
            *probe(&grown, map->slots[i].key) = map->slots[i];
    free(map->slots);
    *map = grown;
    return 0;
}

int map_put(struct map *map, uint64_t key, void *value)
{
    assert(key != 0);
    if (map->count * 2 >= map->capacity && grow(map) < 0)
        return -ENOMEM;
    struct map_slot *slot = probe(map, key);
    map->count += slot->key == 0;
    *slot = (struct map_slot){key, value};
    return 0;
}

void *map_get(const struct map *map, uint64_t key)
{
    return map->count ? probe(map, key)->value : NULL;
}

void *map_remove(struct map *map, uint64_t key)
{
    struct map_slot *slot = map->count ? probe(map, key) : NULL;
    if (!slot || !slot->key)
        return NULL;

    void *value = slot->value;
    *slot = (struct map_slot){0};
    map->count--;
    /* The hole would hide the entries that probed past it, so they are placed again. */
    size_t mask = map->capacity - 1;
    for (size_t i = (size_t)(slot - map->slots + 1) & mask; map->slots[i].key; i = (i + 1) & mask) {
        struct map_slot moved = map->slots[i];
        map->slots[i] = (struct map_slot){0};
        *probe(map, moved.key) = moved;
    }
    return value;
}

void *map_next(const struct map *map, size_t *cursor)
{
    while (*cursor < map->capacity)
        if (map->slots[(*cursor)++].key)
            return map->slots[*cursor - 1].value;
    return NULL;
}

void map_release(struct map *map, void (*release_value)(void *))
{
    for (size_t i = 0; release_value && i < map->capacity; i++)
        if (map->slots[i].key)
            release_value(map->slots[i].value);
    free(map->slots);
    *map = (struct map){0};
}
