/* What each stream's work may write. A commit does not wait for other streams, so their writes
 * count for every commit until one has seen them idle. */
#ifndef PKFT_SHIM_REGIONS_WRITERS_H
#define PKFT_SHIM_REGIONS_WRITERS_H

#include "shim/memory/write_set.h"
#include "shim/objects/streams.h"

struct writer_stream {
    unsigned context; /* its slot */
    CUstream stream;
    unsigned submissions; /* calls that have not returned, whose work the stream may not have yet */
    struct write_set writes;
};

struct writers {
    ARRAY(struct writer_stream) list;
};

/* Adds it if need be; NULL for want of memory. */
struct writer_stream *writers_get(struct writers *writers, unsigned context, CUstream stream);

/* Adds the writes of a context's streams to `all`, and forgets those that are idle. The context is
 * current, or gone if `streams` is NULL. Gives 1 if some may still be writing, 0, or -ENOMEM. */
int writers_collect(struct writers *writers, unsigned context, const struct streams *streams,
                    struct write_set *all);

/* 0 or -ENOMEM. */
int writers_add_ranges(struct ranges *to, const struct ranges *from);

#endif
