/* Reads the line numbers, and nothing else, from a DWARF line table of version 2 or 3. */
#ifndef PKFT_PTXREWRITE_LINE_TABLE_H
#define PKFT_PTXREWRITE_LINE_TABLE_H

#include "ptxrewrite/bytes.h"

/* Visits the line of each row. False if the table is missing, damaged or of another version. */
bool line_table_visit(struct bytes table, void (*visit)(void *context, uint64_t line),
                      void *context);

#endif
