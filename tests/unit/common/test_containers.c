/* Arrays, maps and buffers, through growth, removal and failed allocation. */
#include <criterion/criterion.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/array.h"
#include "common/buffer.h"
#include "common/map.h"
#include "common/util.h"

TestSuite(array, .timeout = 30);
TestSuite(map, .timeout = 30);
TestSuite(buffer, .timeout = 30);

Test(array, growth_keeps_the_items)
{
    struct pair {
        uint32_t index, square;
    };
    ARRAY(struct pair) pairs = {0};
    for (uint32_t i = 0; i < 1000; i++)
        cr_assert_eq(ARRAY_PUSH(&pairs, (struct pair){i, i * i}), 0);
    cr_assert_eq(ARRAY_RESERVE(&pairs, 50000), 0);
    cr_assert_geq(pairs.capacity, 50000);
    cr_assert_eq(pairs.count, 1000);
    for (uint32_t i = 0; i < 1000; i++)
        cr_assert(pairs.items[i].index == i && pairs.items[i].square == i * i);
    free(pairs.items);
}

/* The keys are page addresses, and few, so that removals often fall inside runs of collisions. */
Test(map, agrees_with_a_plain_table_under_random_changes)
{
    enum {
        KEYS = 250
    };
    void *model[KEYS] = {0};
    struct map map = {0};
    unsigned seed = 1;
    size_t count = 0;
    for (uintptr_t step = 1; step <= 50000; step++) {
        uint64_t index = (unsigned)rand_r(&seed) % KEYS;
        uint64_t key = (index * index + 1) << PAGE_SHIFT;
        void *value = rand_r(&seed) % 2 ? (void *)step : NULL;
        bool agrees = map_get(&map, key) == model[index];
        agrees &= value ? map_put(&map, key, value) == 0 : map_remove(&map, key) == model[index];
        count += (value != NULL) - (model[index] != NULL);
        model[index] = value;
        if (!agrees || map.count != count)
            cr_assert_fail("step %lu of seed 1", step);
    }
    map_release(&map, NULL);
}

static void count_release(void *counter)
{
    ++*(int *)counter;
}

Test(map, iteration_and_release_meet_each_value_once)
{
    int met[100] = {0};
    struct map map = {0};
    for (uint64_t i = 0; i < COUNT_OF(met); i++)
        cr_assert_eq(map_put(&map, UINT64_MAX - i, &met[i]), 0);
    size_t cursor = 0;
    for (int *value; (value = map_next(&map, &cursor));)
        *value += 10;
    map_release(&map, count_release);
    for (size_t i = 0; i < COUNT_OF(met); i++)
        cr_assert_eq(met[i], 11);
    cr_assert_eq(map.count, 0);
}

Test(map, a_zeroed_map_is_empty)
{
    struct map map = {0};
    size_t cursor = 0;
    cr_expect_null(map_get(&map, 1));
    cr_expect_null(map_remove(&map, 1));
    cr_expect_null(map_next(&map, &cursor));
}

Test(buffer, is_text_after_every_append)
{
    struct buffer buffer = {0};
    cr_assert_eq(buffer_append(&buffer, NULL, 0), 0);
    cr_assert_str_eq(buffer.bytes, "");
    cr_assert_eq(buffer_append(&buffer, "12345678 and more", 8), 0);
    cr_assert_eq(buffer_printf(&buffer, "%s%12d", "|", 9), 0);
    cr_assert_str_eq(buffer.bytes, "12345678|           9");
    cr_assert_eq(buffer.length, 21);
    buffer_release(&buffer);
    cr_assert_null(buffer.bytes);
}

Test(buffer, stays_failed)
{
    struct buffer buffer = {.failed = true};
    cr_expect_eq(buffer_append(&buffer, "a", 1), -ENOMEM);
    cr_expect_eq(buffer_printf(&buffer, "a"), -ENOMEM);
    cr_expect_eq(buffer.length, 0);
}

Test(buffer, reads_back_a_file_of_several_chunks)
{
    static char bytes[200001];
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (char)(i % 251);
    int fd = memfd_create("file", 0);
    cr_assert_eq(write_all(fd, bytes, sizeof bytes), 0);
    lseek(fd, 0, SEEK_SET);

    struct buffer buffer = {0};
    cr_assert_eq(buffer_read_fd(&buffer, fd), 0);
    cr_assert_eq(buffer.length, sizeof bytes);
    cr_assert_eq(memcmp(buffer.bytes, bytes, sizeof bytes), 0);
    buffer_release(&buffer);
}

Test(buffer, file_errors_are_negative_errnos)
{
    struct buffer buffer = {0};
    cr_expect_eq(buffer_read_file(&buffer, "no such file"), -ENOENT);
    cr_expect_eq(buffer_read_file(&buffer, "."), -EISDIR);
    cr_expect_eq(write_all(-1, "a", 1), -EBADF);
    buffer_release(&buffer);
}
