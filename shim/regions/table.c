/* Keeps the list of regions and their extents in step. */
#include "shim/regions/table.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/message.h"
#include "shim/epoch/audit.h"
#include "shim/executor/operators.h"

struct region *table_find(const struct region_table *table, const char *name)
{
    for (size_t i = 0; i < table->list.count; i++)
        if (strcmp(table->list.items[i].name, name) == 0)
            return &table->list.items[i];
    return NULL;
}

struct region *table_find_overlap(const struct region_table *table, struct range range)
{
    size_t index = extents_search(&table->extents, range.start);
    index += index < table->extents.list.count &&
             table->extents.list.items[index].kind == EXTENT_THREADS;
    if (index == table->extents.list.count || table->extents.list.items[index].address >= range.end)
        return NULL;
    struct region *region = table->list.items;
    while (region->is_freed || region->address != table->extents.list.items[index].address)
        region++;
    return region;
}

struct extent *table_extent_of(const struct region_table *table, const struct region *region)
{
    return extents_find(&table->extents, region->address);
}

enum promise table_promise_of(enum pkft_kind kind)
{
    return kind == PKFT_IMMUTABLE  ? PROMISE_IMMUTABLE
           : kind == PKFT_DECLARED ? PROMISE_DECLARED
                                   : PROMISE_NONE;
}

/* Ids are drawn by lot, so that none is reused though the log is never asked. */
static int draw_id(uint64_t *id, struct error *error)
{
    if (getentropy(id, sizeof *id) < 0)
        return error_set(error, -errno, "no random numbers for a region's id: %m");
    *id = *id % (MAPPING_ID_BIT - 1) + 1;
    return 0;
}

int table_add(struct region_table *table, const struct pkft_region *named, unsigned context,
              struct error *error)
{
    const struct region *other =
        table_find_overlap(table, (struct range){named->address, named->address + named->length});
    if (table_find(table, named->name))
        return error_set(error, -EEXIST, "region \"%s\" is protected already", named->name);
    if (other)
        return error_set(error, -EINVAL, "region \"%s\" overlaps region \"%s\"", named->name,
                         other->name);

    struct region region = {
        .address = named->address, .length = named->length, .kind = named->kind};
    snprintf(region.name, sizeof region.name, "%s", named->name);
    snprintf(region.tag, sizeof region.tag, "%s", named->tag ?: "");
    struct extent extent = {
        .address = named->address,
        .length = named->length,
        .size = named->length,
        .kind = EXTENT_REGION,
        .promise = table_promise_of(region.kind),
        .tile_pages = operators_tile_pages(named->address, named->length, named->block_bytes),
        .context = context};
    int status = draw_id(&extent.id, error);
    if (status < 0)
        return status;
    if (ARRAY_RESERVE(&table->list, table->list.count + 1) < 0 ||
        extents_add(&table->extents, &extent) < 0)
        return error_no_memory(error);
    table->list.items[table->list.count++] = region;
    table->is_logged = false;
    return 0;
}

int table_note_freed(struct region_table *table, struct region *region)
{
    if (region->is_freed)
        return 0;
    struct extent *extent = table_extent_of(table, region);
    int status =
        table->epochs->trackers[extent->context].context ? epochs_forget(table->epochs, extent) : 0;
    extents_remove(&table->extents, extent);
    region->is_freed = true;
    return status;
}

int table_remove(struct region_table *table, struct region *region)
{
    int status = table_note_freed(table, region);
    size_t later = --table->list.count - (size_t)(region - table->list.items);
    memmove(region, region + 1, later * sizeof *region);
    table->is_logged = false;
    return status;
}

int table_check_memory(const struct region_table *table, struct error *error)
{
    for (size_t i = 0; i < table->list.count; i++)
        if (table->list.items[i].is_freed)
            return error_set(error, -EFAULT,
                             "the memory of region \"%s\" has been freed; call pkft_unprotect",
                             table->list.items[i].name);
    return 0;
}

int table_start_anew(struct region_table *table, const struct fingerprint_key *key,
                     struct error *error)
{
    table->is_logged = false;
    table->epochs->key = *key;
    FOR_EACH_TRACKER (tracker, table->epochs)
        tracker->has_key = false;
    for (size_t i = 0; i < table->extents.list.count; i++)
        if (epochs_forget(table->epochs, &table->extents.list.items[i]) < 0)
            return error_no_memory(error);
    return 0;
}

int table_seal(struct region_table *table, bool is_resumed, struct error *error)
{
    int status = 0;
    for (size_t i = 0; i < table->list.count && status == 0; i++) {
        struct region *region = &table->list.items[i];
        struct extent *extent = table_extent_of(table, region);
        if (extent->promise == PROMISE_IMMUTABLE && !extent->is_sealed)
            status = audit_seal(table->epochs, extent, is_resumed, &region->digest, error);
    }
    return status;
}

void table_specialise(struct region_table *table)
{
    unsigned tiles[MAX_CONTEXTS] = {0};
    for (size_t i = 0; i < table->extents.list.count; i++)
        tiles[table->extents.list.items[i].context] |= table->extents.list.items[i].tile_pages;

    FOR_EACH_TRACKER (tracker, table->epochs) {
        struct executor *executor = &tracker->executor;
        struct error error;
        if (!(tiles[tracker->slot] & ~executor->tiles))
            continue;
        driver_enter(tracker->context);
        if (executor_specialise(executor, executor->tiles | tiles[tracker->slot], &error) < 0)
            message("audits and resumes will be slower, without specialised operators: %s",
                    error.text);
        driver_leave();
    }
}

struct log_region *table_describe(const struct region_table *table)
{
    struct log_region *described = calloc(table->list.count + 1, sizeof *described);
    for (size_t i = 0; described && i < table->list.count; i++) {
        const struct region *region = &table->list.items[i];
        const struct extent *extent = table_extent_of(table, region);
        described[i].length = region->length;
        described[i].kind = extent->promise == PROMISE_NONE ? PKFT_MUTABLE : region->kind;
        if (extent->promise == PROMISE_IMMUTABLE)
            described[i].digest = region->digest;
        else
            described[i].extent = extent->id;
        memcpy(described[i].name, region->name, sizeof region->name);
        memcpy(described[i].tag, region->tag, sizeof region->tag);
    }
    return described;
}
