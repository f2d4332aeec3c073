/* Reads an epoch's tables, and looks things up in them. */
#include "restore/inspect/contents.h"

#include <stdlib.h>
#include <string.h>

#include "common/util.h"
#include "logger/format.h"

int contents_read(struct contents *contents, const struct log *log, const struct log_epoch *epoch,
                  struct error *error)
{
    contents_release(contents);
    int status = log_read_extents(log, epoch, &contents->extents, error);
    if (status == 0)
        status = log_read_regions(log, epoch, &contents->regions, error);
    if (status < 0)
        return status;
    contents->epoch = epoch;
    contents->extent_count = epoch->extent_count;
    contents->region_count = epoch->region_count;
    return 0;
}

void contents_release(struct contents *contents)
{
    free(contents->extents);
    free(contents->regions);
    *contents = (struct contents){0};
}

const struct log_extent *contents_extent(const struct contents *contents, uint64_t id)
{
    return log_extents_find(contents->extents, contents->extent_count, id);
}

const struct log_region *contents_region(const struct contents *contents, const char *name)
{
    for (size_t i = 0; i < contents->region_count; i++)
        if (strcmp(contents->regions[i].name, name) == 0)
            return &contents->regions[i];
    return NULL;
}

const struct log_region *contents_region_of(const struct contents *contents, uint64_t extent_id)
{
    for (size_t i = 0; i < contents->region_count; i++)
        if (contents->regions[i].extent == extent_id)
            return &contents->regions[i];
    return NULL;
}

const char *contents_name_of(const struct contents *contents, uint64_t extent_id)
{
    const struct log_region *region = contents_region_of(contents, extent_id);
    return region ? region->name : NULL;
}

const char *extent_kind_name(uint64_t kind)
{
    static const char *const names[] = {"unknown",
                                        [EXTENT_ALLOCATION] = "allocation",
                                        [EXTENT_MAPPING] = "mapping",
                                        [EXTENT_VARIABLE] = "variable",
                                        [EXTENT_REGION] = "region",
                                        [EXTENT_THREADS] = "threads"};
    return names[kind < COUNT_OF(names) ? kind : 0];
}

const char *region_kind_name(uint64_t kind)
{
    static const char *const names[] = {"mutable", "immutable", "declared"}; /* enum pkft_kind */
    return kind < COUNT_OF(names) ? names[kind] : "unknown";
}
