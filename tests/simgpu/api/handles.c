/* The table of live handles. */
#include "tests/simgpu/api/handles.h"

#include <stdlib.h>

#include "common/array.h"
#include "common/map.h"
#include "tests/simgpu/base/random.h"
#include "tests/simgpu/base/report.h"

struct entry {
    void *handle;
    enum handle_kind kind;
    uint64_t id;
    void *object;
    const void *owner;
    void (*destroy)(void *);
};

static struct map entries;
static uint64_t last_destroyed[HANDLE_KIND_COUNT];

static uint64_t choose_handle(enum handle_kind kind)
{
    uint64_t handle = last_destroyed[kind];
    last_destroyed[kind] = 0;
    while (!handle || map_get(&entries, handle))
        handle = UINT64_C(0x6f0000000000) + (entropy() & UINT64_C(0xfffffffff0));
    return handle;
}

void *handle_new(enum handle_kind kind, void *object, const void *owner, void (*destroy)(void *))
{
    static uint64_t last_id;
    struct entry entry = {(void *)choose_handle(kind), kind, ++last_id, object, owner, destroy};
    must(map_put(&entries, (uint64_t)entry.handle, must_copy(&entry, sizeof entry)));
    return entry.handle;
}

void *handle_find(const void *handle, enum handle_kind kind)
{
    const struct entry *entry = map_get(&entries, (uint64_t)handle);
    return entry && entry->kind == kind ? entry->object : NULL;
}

uint64_t handle_id(const void *handle)
{
    const struct entry *entry = map_get(&entries, (uint64_t)handle);
    return entry ? entry->id : 0;
}

void handle_destroy(const void *handle)
{
    struct entry *entry = map_remove(&entries, (uint64_t)handle);
    last_destroyed[entry->kind] = (uint64_t)handle;
    if (entry->destroy)
        entry->destroy(entry->object);
    free(entry);
}

void handle_destroy_owned(const void *owner)
{
    ARRAY(void *) owned = {0};
    size_t cursor = 0;
    for (const struct entry *entry; (entry = map_next(&entries, &cursor));)
        if (entry->owner == owner)
            must(ARRAY_PUSH(&owned, entry->handle));
    for (size_t i = 0; i < owned.count; i++)
        handle_destroy(owned.items[i]);
    free(owned.items);
}
