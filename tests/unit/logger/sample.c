/* The sample history as two tables, stated apart: what is sent, and what must come back. */
#include "tests/unit/logger/sample.h"

#include <criterion/criterion.h>
#include <stdio.h>

#include "logger/catalog.h"
#include "logger/folder.h"
#include "logger/writer.h"

enum {
    MAX_EXTENTS = 2,
    MAX_PAGES = 3
};

struct sent_page {
    uint64_t extent;
    uint32_t page;
    uint64_t seed;
};

static const struct sample_epoch {
    /* Sent. */
    const char *tape;
    struct sent_page pages[6];
    /* Expected. */
    const char *whole_tape;
    uint64_t parent;
    struct {
        uint64_t id, pages, seeds[MAX_PAGES];
    } extents[MAX_EXTENTS];
} sample[SAMPLE_EPOCHS + 1] = {
    [1] = {"one ",
           {{1, 0, 11}, {1, 1, 0}, {1, 2, 0}, {2, 0, 0}, {9, 5, 0}},
           "one ",
           0,
           {{1, 3, {11, 0, 0}}, {2, 1, {0}}}},
    [2] = {"two ", {{1, 1, 0}, {1, 1, 12}}, "one two ", 1, {{1, 3, {11, 12, 0}}}},
    [3] = {"three", {{1, 2, 13}}, "one two three", 2, {{1, 3, {11, 12, 13}}}},
    [4] = {"four ",
           {{1, 0, 0}, {3, 1, 14}, {3, 0, 0}},
           "one two four ",
           2,
           {{1, 3, {0, 12, 0}}, {3, 2, {0, 14}}}},
    [5] = {"", {{3, 0, 15}}, "one two four ", 4, {{1, 3, {0, 12, 0}}, {3, 2, {15, 14}}}},
    [6] = {"six", {{0}}, "one two four six", 5, {{1, 3, {0, 12, 0}}, {3, 2, {15, 14}}}},
};

static size_t extents_of(const struct sample_epoch *epoch, struct log_extent *extents)
{
    size_t count = 0;
    for (; count < MAX_EXTENTS && epoch->extents[count].id; count++)
        extents[count] = fake_extent(epoch->extents[count].id, epoch->extents[count].pages);
    return count;
}

static int write_epoch(struct writer *writer, const struct fingerprint_key *key, uint64_t number,
                       struct error *error)
{
    const struct sample_epoch *epoch = &sample[number];
    int status = writer_add_tape(writer, epoch->tape, strlen(epoch->tape), error);
    for (const struct sent_page *sent = epoch->pages; status == 0 && sent->extent; sent++) {
        char bytes[PAGE_BYTES];
        fake_page_fill(sent->seed, bytes);
        status =
            writer_add_page(writer, sent->extent, sent->page, sent->seed ? bytes : NULL, error);
    }

    struct log_extent extents[MAX_EXTENTS];
    size_t count = extents_of(epoch, extents);
    struct log_cut cut = {.calls = 100 * number, .flags = CUT_SCANNED};
    for (size_t i = 0; i < count; i++)
        for (uint32_t page = 0; page < epoch->extents[i].pages; page++)
            fake_digest_add(&cut.digest, key, extents[i].id, page, epoch->extents[i].seeds[page]);
    return status < 0 ? status : writer_commit(writer, &cut, extents, count, error);
}

static int write_branch(struct storage *storage, const char *member_folder, uint64_t first,
                        struct sample_progress *progress, struct error *error)
{
    struct writer *writer;
    struct writer_options options = {.storage = storage,
                                     .member_folder = member_folder,
                                     .parent_epoch = sample[first].parent,
                                     .segment_bytes = SAMPLE_SEGMENT_BYTES};
    struct log_branch_info info;
    fake_branch_info(&info, first);
    int status = writer_open(&options, &writer, error);
    if (status == 0)
        status = writer_begin(writer, &info, error);
    if (status == 0)
        status = writer_add_note(writer, NOTE_KERNEL_TRACKED, "decode", error);
    for (uint64_t number = first; status == 0 && number < first + 3; number++) {
        status = write_epoch(writer, &info.key, number, error);
        progress->durable_epochs += status == 0;
    }
    if (status == 0)
        status = writer_revoke_back(writer, 3, 1, "a page was missed", error);
    progress->durable_revocations += status == 0;
    writer_close(writer);
    return status;
}

int sample_write(struct storage *storage, const char *member_folder,
                 struct sample_progress *progress, struct error *error)
{
    *progress = (struct sample_progress){0};
    int status = write_branch(storage, member_folder, 1, progress, error);
    return status < 0 ? status : write_branch(storage, member_folder, 4, progress, error);
}

struct page_check {
    const struct sample_epoch *epoch;
    unsigned visits[MAX_EXTENTS][MAX_PAGES];
};

/* These checks run many thousands of times, and criterion reports each assertion that passes. */
static void expect(bool condition, const char *what)
{
    if (!condition)
        cr_assert_fail("the reader gave %s", what);
}

static int check_page(void *context, const struct log_page *page)
{
    struct page_check *check = context;
    expect(page->extent_index < MAX_EXTENTS && page->page < MAX_PAGES &&
               page->extent->id == check->epoch->extents[page->extent_index].id,
           "a page that does not exist");
    uint64_t seed = check->epoch->extents[page->extent_index].seeds[page->page];
    char bytes[PAGE_BYTES];
    fake_page_fill(seed, bytes);
    expect(page->bytes ? memcmp(page->bytes, bytes, PAGE_BYTES) == 0 : seed == 0, "wrong bytes");
    check->visits[page->extent_index][page->page]++;
    return 0;
}

static int check_pages(const struct log *log, const struct log_epoch *epoch, struct error *error)
{
    struct page_check check = {.epoch = &sample[epoch->number]};
    int status = log_read_pages(log, epoch, check_page, &check, error);
    for (size_t i = 0; status == 0 && i < MAX_EXTENTS; i++)
        for (size_t page = 0; page < MAX_PAGES; page++)
            expect(check.visits[i][page] == (page < check.epoch->extents[i].pages),
                   "a page twice or never");
    return status;
}

int sample_check_epoch(const struct log *log, const struct log_epoch *epoch, struct error *error)
{
    expect(epoch->number <= SAMPLE_EPOCHS, "an epoch that was never written");
    const struct sample_epoch *expected = &sample[epoch->number];
    struct log_extent wanted[MAX_EXTENTS], *extents;
    size_t count = extents_of(expected, wanted);
    expect(epoch->parent == expected->parent && epoch->extent_count == count &&
               epoch->cut.calls == 100 * epoch->number,
           "a wrong commit");
    int status = log_read_extents(log, epoch, &extents, error);
    expect(status < 0 || memcmp(extents, wanted, count * sizeof *wanted) == 0, "wrong extents");
    free(extents);

    struct buffer tape = {0};
    if (status == 0)
        status = log_read_tape(log, epoch, &tape, error);
    expect(status < 0 || (tape.bytes && tape.length == epoch->total_tape_bytes &&
                          strcmp(tape.bytes, expected->whole_tape) == 0),
           "a wrong tape");
    buffer_release(&tape);
    return status < 0 ? status : check_pages(log, epoch, error);
}

int sample_check_all(const struct log *log, struct error *error)
{
    size_t count;
    const struct log_epoch *epochs = log_epochs(log, &count);
    int status = 0;
    for (size_t i = 0; status == 0 && i < count; i++)
        status = sample_check_epoch(log, &epochs[i], error);
    return status < 0 ? status : log_verify(log, NULL, NULL, error);
}

char scratch[PATH_MAX];

void scratch_setup(void)
{
    scratch_create(scratch);
}

void scratch_teardown(void)
{
    scratch_remove(scratch);
}

const char *in_scratch(const char *name)
{
    static char paths[4][PATH_MAX];
    static unsigned next;
    char *path = paths[next++ % COUNT_OF(paths)];
    path_format(path, NULL, "%s/%s", scratch, name);
    return path;
}

struct log *open_log(const char *member_folder)
{
    struct error error;
    struct log *log;
    assert_ok(log_open(member_folder, &log, &error), error);
    return log;
}

const char *only_member(const char *dir)
{
    static char folder[PATH_MAX];
    struct error error;
    struct catalog catalog;
    assert_ok(catalog_read(dir, &catalog, &error), error);
    cr_assert(catalog.run_count == 1 && catalog.runs->member_count == 1);
    snprintf(folder, sizeof folder, "%s", catalog.runs->members->folder);
    catalog_release(&catalog);
    return folder;
}

uint64_t bytes_read_so_far(void)
{
    struct buffer io = {0};
    if (buffer_read_file(&io, "/proc/self/io") < 0)
        cr_skip_test("this kernel does not count reads");
    uint64_t bytes = strtoull(io.bytes + strlen("rchar: "), NULL, 10);
    buffer_release(&io);
    return bytes;
}
