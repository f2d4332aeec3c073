/* Counts the pages that a line of epochs logged, in a grid of bounded size: memory down, time
 * across. */
#ifndef PKFT_RESTORE_INSPECT_HEAT_H
#define PKFT_RESTORE_INSPECT_HEAT_H

#include "common/array.h"
#include "restore/inspect/view.h"

/* A band is one extent, or several in a row where there are too many. It has one row or more. */
struct heat_row {
    char name[REGION_TEXT_BYTES]; /* the band's */
    uint64_t first_extent, last_extent;
    uint64_t first_page, pages; /* within the band */
};

struct heat_limits {
    const struct log_epoch *last;
    uint64_t first;  /* the number of the oldest epoch to take */
    uint64_t extent; /* the only one to take, or 0 */
    size_t rows, columns;
};

struct heat {
    ARRAY(const struct log_epoch *) epochs; /* oldest first */
    ARRAY(struct heat_row) rows;
    size_t epochs_per_column, columns;
    uint64_t *logged_pages; /* row after row */
};

/* The caller releases `heat`, after a failure too. */
int heat_measure(struct heat *heat, const struct log *log, const struct heat_limits *limits,
                 struct error *error);
void heat_release(struct heat *heat);

/* The share of the row's pages that an epoch of the column logs, on average. */
double heat_share(const struct heat *heat, size_t row, size_t column);

#endif
