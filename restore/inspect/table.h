/* Tables for people: cells are added row by row, made inert, and printed in aligned columns. */
#ifndef PKFT_RESTORE_INSPECT_TABLE_H
#define PKFT_RESTORE_INSPECT_TABLE_H

#include "common/buffer.h"

enum {
    TABLE_MAX_COLUMNS = 12
};

struct table {
    /* Ends with NULL. A heading that starts with '>' aligns its column to the right. */
    const char *const *headings;
    struct buffer cells; /* each ends with a NUL */
};

void table_add(struct table *table, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Prints the table on stdout and releases it; 0 or -ENOMEM. */
int table_print(struct table *table, const char *indent);

#endif
