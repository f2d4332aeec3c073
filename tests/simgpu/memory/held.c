/* A bounded write-back cache of host memory whose lines leave in a seeded order. */
#include "tests/simgpu/memory/held.h"

#include <stdbool.h>
#include <string.h>

#include "common/clock.h"
#include "common/map.h"
#include "common/util.h"
#include "tests/simgpu/base/random.h"
#include "tests/simgpu/base/report.h"

enum {
    LINE_BYTES = 512,
    MAX_LINES = 512,
    STORED = 0xff,
    ANY_BLOCK = 0
};

struct line {
    uint8_t *host;
    struct writer writer;
    uint64_t due_ns;
    size_t index; /* in `lines` */
    uint8_t bytes[LINE_BYTES], is_stored[LINE_BYTES];
};

/* The first `line_count` are in use; the others are spare, or NULL. */
static struct line *lines[MAX_LINES];
static size_t line_count;
static struct map lines_by_address;
static struct dice dice;

static void swap_lines(size_t a, size_t b)
{
    struct line *line = lines[a];
    lines[a] = lines[b];
    lines[b] = line;
    lines[a]->index = a;
    lines[b]->index = b;
}

#define STORE_WHOLE(type, to, from)                                                                \
    do {                                                                                           \
        type value_;                                                                               \
        memcpy(&value_, from, sizeof value_);                                                      \
        __atomic_store_n((type *)(to), value_, __ATOMIC_RELAXED);                                  \
    } while (0)

static bool has_stored(const struct line *line, size_t at, size_t width)
{
    static const uint64_t all_stored = UINT64_MAX;
    return at % width == 0 && memcmp(&line->is_stored[at], &all_stored, width) == 0;
}

/* An aligned store must reach the host in one piece, and must leave its neighbours alone. */
static void write_back(const struct line *line)
{
    uint8_t *host = line->host;
    for (size_t at = 0; at < LINE_BYTES;) {
        if (has_stored(line, at, 8)) {
            STORE_WHOLE(uint64_t, host + at, line->bytes + at);
            at += 8;
        } else if (has_stored(line, at, 4)) {
            STORE_WHOLE(uint32_t, host + at, line->bytes + at);
            at += 4;
        } else if (has_stored(line, at, 2)) {
            STORE_WHOLE(uint16_t, host + at, line->bytes + at);
            at += 2;
        } else {
            if (line->is_stored[at])
                STORE_WHOLE(uint8_t, host + at, line->bytes + at);
            at++;
        }
    }
}

static void release(struct line *line)
{
    write_back(line);
    map_remove(&lines_by_address, (uint64_t)line->host);
    swap_lines(line->index, --line_count);
}

/* Half of the lines are quick, so that a flag often overtakes the data that it announces. */
static uint64_t choose_delay_ns(void)
{
    return dice_throw(&dice, dice_throw(&dice, 2) ? 20 * MICROSECOND : 2 * MILLISECOND);
}

static struct line *open_line(const struct writer *writer, uint8_t *host)
{
    struct line *line = map_get(&lines_by_address, (uint64_t)host);
    if (line && line->writer.block == writer->block)
        return line;
    if (line)
        release(line);
    if (line_count == MAX_LINES)
        release(lines[dice_throw(&dice, line_count)]);

    if (!lines[line_count])
        lines[line_count] = must_allocate(sizeof(struct line));
    line = lines[line_count];
    line->index = line_count++;
    line->host = host;
    line->writer = *writer;
    line->due_ns = clock_now_ns() + choose_delay_ns();
    memset(line->is_stored, 0, LINE_BYTES);
    must(map_put(&lines_by_address, (uint64_t)host, line));
    return line;
}

void held_store(const struct writer *writer, uint8_t *host, const void *bytes, size_t length)
{
    for (size_t done = 0, part; done < length; done += part) {
        size_t offset = (uint64_t)(host + done) % LINE_BYTES;
        part = min_u64(length - done, LINE_BYTES - offset);
        struct line *line = open_line(writer, host + done - offset);
        memcpy(line->bytes + offset, (const uint8_t *)bytes + done, part);
        memset(line->is_stored + offset, STORED, part);
    }
}

void held_load(const uint8_t *host, void *bytes, size_t length)
{
    memcpy(bytes, host, length);
    for (size_t done = 0, part; line_count > 0 && done < length; done += part) {
        size_t offset = (uint64_t)(host + done) % LINE_BYTES;
        part = min_u64(length - done, LINE_BYTES - offset);
        const struct line *line = map_get(&lines_by_address, (uint64_t)(host + done - offset));
        for (size_t i = 0; line && i < part; i++)
            if (line->is_stored[offset + i])
                ((uint8_t *)bytes)[done + i] = line->bytes[offset + i];
    }
}

/* Gathers the chosen lines at the end of `lines`, then releases them in a seeded order. */
static void release_chosen(bool (*is_chosen)(const struct line *, uint64_t), uint64_t argument)
{
    size_t kept = line_count;
    for (size_t i = line_count; i-- > 0;)
        if (is_chosen(lines[i], argument))
            swap_lines(i, --kept);
    while (line_count > kept)
        release(lines[kept + dice_throw(&dice, line_count - kept)]);
    /* Orders them before the lines of later releases; pairs with the host's own acquire. */
    __atomic_thread_fence(__ATOMIC_RELEASE);
}

static bool is_seen_by_block(const struct line *line, uint64_t block)
{
    return line->writer.block == block || line->writer.block == ANY_BLOCK;
}

static bool is_from_grid(const struct line *line, uint64_t grid)
{
    return line->writer.grid == grid;
}

static bool is_due(const struct line *line, uint64_t now_ns)
{
    return line->due_ns <= now_ns;
}

void held_fence_device(const struct writer *writer)
{
    for (size_t i = 0; i < line_count; i++)
        if (lines[i]->writer.block == writer->block)
            lines[i]->writer.block = ANY_BLOCK;
}

void held_fence_system(const struct writer *writer)
{
    release_chosen(is_seen_by_block, writer->block);
}

void held_release_grid(uint64_t grid)
{
    release_chosen(is_from_grid, grid);
}

void held_release_all(void)
{
    release_chosen(is_due, UINT64_MAX);
}

uint64_t held_release_due(uint64_t now_ns)
{
    release_chosen(is_due, now_ns);
    uint64_t next_ns = UINT64_MAX;
    for (size_t i = 0; i < line_count; i++)
        next_ns = min_u64(next_ns, lines[i]->due_ns);
    return next_ns;
}
