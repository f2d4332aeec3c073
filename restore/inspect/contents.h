/* What an epoch holds: its extents, and the regions that name them. */
#ifndef PKFT_RESTORE_INSPECT_CONTENTS_H
#define PKFT_RESTORE_INSPECT_CONTENTS_H

#include "logger/reader.h"

struct contents {
    const struct log_epoch *epoch; /* NULL until they are read */
    struct log_extent *extents;
    struct log_region *regions;
    size_t extent_count, region_count;
};

/* Replaces what `contents` held, which may be zeroed. */
int contents_read(struct contents *contents, const struct log *log, const struct log_epoch *epoch,
                  struct error *error);
void contents_release(struct contents *contents);

/* Each gives NULL if there is none. */
const struct log_extent *contents_extent(const struct contents *contents, uint64_t id);
const struct log_region *contents_region(const struct contents *contents, const char *name);
const struct log_region *contents_region_of(const struct contents *contents, uint64_t extent_id);
const char *contents_name_of(const struct contents *contents, uint64_t extent_id);

const char *extent_kind_name(uint64_t kind);
const char *region_kind_name(uint64_t kind);

#endif
