/* Keeps range tables sorted, and reserves host addresses with PROT_NONE mappings. */
#include "tests/simgpu/memory/ranges.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "common/util.h"
#include "tests/simgpu/base/random.h"
#include "tests/simgpu/base/report.h"

/* Above ASan's heap and below the loader's libraries. */
#define LOWEST_CHOSEN_ADDRESS UINT64_C(0x700000000000)

static size_t first_ending_after(const struct range_table *table, uint64_t address)
{
    size_t low = 0, high = table->ranges.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (range_end(table->ranges.items[middle]) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void range_table_insert(struct range_table *table, struct range *range)
{
    size_t index = first_ending_after(table, range->start);
    must(ARRAY_RESERVE(&table->ranges, table->ranges.count + 1));
    struct range **place = &table->ranges.items[index];
    memmove(place + 1, place, (table->ranges.count++ - index) * sizeof(struct range *));
    *place = range;
}

void range_table_remove(struct range_table *table, const struct range *range)
{
    size_t index = first_ending_after(table, range->start);
    struct range **place = &table->ranges.items[index];
    memmove(place, place + 1, (--table->ranges.count - index) * sizeof(struct range *));
}

struct range *range_table_find(const struct range_table *table, uint64_t start, uint64_t bytes)
{
    size_t index = first_ending_after(table, start);
    if (index == table->ranges.count)
        return NULL;
    struct range *range = table->ranges.items[index];
    return range->start <= start || range->start - start < bytes ? range : NULL;
}

static struct range last_released;

static uint64_t choose_hint(uint64_t bytes, uint64_t alignment)
{
    static uint64_t next;
    if (last_released.bytes >= bytes && last_released.start % alignment == 0) {
        last_released.bytes = 0;
        return last_released.start;
    }
    if (!next)
        next = LOWEST_CHOSEN_ADDRESS + entropy() % (UINT64_C(1) << 20) * 2 * MIB;
    uint64_t hint = round_up(next, alignment);
    next = hint + bytes;
    return hint;
}

static uint64_t map_nothing(uint64_t hint, uint64_t bytes)
{
    void *start =
        mmap((void *)hint, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return start == MAP_FAILED ? 0 : (uint64_t)start;
}

static uint64_t map_nothing_aligned(uint64_t bytes, uint64_t alignment)
{
    uint64_t loose = map_nothing(0, bytes + alignment);
    if (!loose)
        return 0;
    uint64_t start = round_up(loose, alignment);
    if (start > loose)
        munmap((void *)loose, start - loose);
    munmap((void *)(start + bytes), loose + alignment - start);
    return start;
}

int addresses_reserve(uint64_t hint, uint64_t bytes, uint64_t alignment, struct range *reserved)
{
    if (bytes >= LOWEST_CHOSEN_ADDRESS || alignment >= LOWEST_CHOSEN_ADDRESS)
        return -ENOMEM;
    uint64_t start = map_nothing(hint ? hint : choose_hint(bytes, alignment), bytes);
    if (start % alignment != 0) {
        munmap((void *)start, bytes);
        start = map_nothing_aligned(bytes, alignment);
    }
    *reserved = (struct range){start, bytes};
    return start ? 0 : -ENOMEM;
}

void addresses_release(const struct range *reserved)
{
    munmap((void *)reserved->start, reserved->bytes);
    if (reserved->start >= LOWEST_CHOSEN_ADDRESS)
        last_released = *reserved;
}
