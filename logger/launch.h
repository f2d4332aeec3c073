/* The file through which the ranks of one launch of a job agree where to resume. It holds a
 * struct agreement, and is current while one of its ranks lives: each has a shared lock on the byte
 * whose offset is the history. Whoever writes it locks byte 0. It need not be durable. */
#ifndef PKFT_LOGGER_LAUNCH_H
#define PKFT_LOGGER_LAUNCH_H

#include <inttypes.h>

#include "logger/reader.h"

#define LAUNCH_FILE "launch" /* in the run's folder */
#define RANK_MEMBER "rank-%" PRIu64

struct agreement {
    uint64_t history; /* marks the branches of this launch; not 0 */
    uint64_t step;    /* the newest that every rank had as it began, or UINT64_MAX if none */
};

/* Whether the open file is current, and the member with this log has yet to take part. */
bool launch_awaits(int fd, const struct log *log, struct agreement *agreement);

#endif
