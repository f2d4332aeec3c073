/* Draws a heat map with characters. */
#ifndef PKFT_RESTORE_INSPECT_MAP_TEXT_H
#define PKFT_RESTORE_INSPECT_MAP_TEXT_H

#include "restore/inspect/heat.h"

/* Sets the rows and columns that suit stdout. */
void map_text_limit(struct heat_limits *limits);

/* 0 or -ENOMEM. */
int map_text_print(const struct heat *heat, const struct heat_limits *limits);

#endif
