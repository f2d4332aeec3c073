/* Works out how a new branch joins on to what a member already holds. It changes nothing. */
#ifndef PKFT_LOGGER_SUCCESSION_H
#define PKFT_LOGGER_SUCCESSION_H

#include "logger/folder.h"
#include "logger/format.h"
#include "logger/writer.h"

struct succession {
    uint64_t generation;
    struct branch_record branch; /* but for its time and its info */
    uint64_t former_generation;
    uint64_t empty_generation;        /* 0, or one that the new branch takes the place of */
    struct segment_name last_segment; /* zeros if there is none */
    uint64_t base;
    bool ran_out_of_room; /* the former owner did */
    /* The parent's, unless reading them would have meant reading the whole log. */
    struct log_extent *extents;
    size_t extent_count;
};

/* Going on from the newest commit takes a time that does not depend on the log's size. The caller
 * frees `extents`, after a failure too. */
int succession_plan(const struct writer_options *options, struct succession *plan,
                    struct error *error);

#endif
