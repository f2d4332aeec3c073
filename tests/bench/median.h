/* The median of some times, for the benchmarks' programs. */
#ifndef PKFT_TESTS_BENCH_MEDIAN_H
#define PKFT_TESTS_BENCH_MEDIAN_H

#include <stdint.h>
#include <stdlib.h>

static inline int by_value(const void *first, const void *second)
{
    uint64_t a = *(const uint64_t *)first, b = *(const uint64_t *)second;
    return (a > b) - (a < b);
}

/* It sorts them. */
static inline double median(uint64_t *values, size_t count)
{
    size_t middle = count / 2;
    qsort(values, count, sizeof *values, by_value);
    return (double)values[middle];
}

#endif
