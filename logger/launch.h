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

/* Whether a rank still lives of the launch that the open file names. */
bool launch_is_current(int fd, struct agreement *agreement);
/* Whether the member with this log has taken part. If it starts again, that launch is over. */
bool launch_includes(const struct log *log, const struct agreement *agreement);
/* Whether the run's launch is current, and the member with this log has yet to take part. */
bool launch_awaits(const struct log *log, struct agreement *agreement);

#endif
