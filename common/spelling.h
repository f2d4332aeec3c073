/* How near a typed word is to a known one. */
#ifndef PKFT_COMMON_SPELLING_H
#define PKFT_COMMON_SPELLING_H

#include <stddef.h>

/* The fewest letters to add, drop, replace or swap with a neighbour; case does not count. SIZE_MAX
 * for a word of 32 bytes or more. */
size_t spelling_slips(const char *typed, const char *known);

#endif
