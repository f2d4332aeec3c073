/* The model behind a history, and the checks against it. */
#include "tests/unit/logger/history.h"

#include <criterion/criterion.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#include "logger/folder.h"

static struct error error;

int history_learn_page(void *seeds, const struct log_page *page)
{
    char expected[PAGE_BYTES];
    uint64_t seed = 0;
    if (page->bytes)
        memcpy(&seed, page->bytes, sizeof seed);
    fake_page_fill(seed, expected);
    if (page->page >= HISTORY_PAGES ||
        (page->bytes && memcmp(page->bytes, expected, PAGE_BYTES) != 0))
        cr_assert_fail("the reader gave a page that was never written");
    ((uint64_t *)seeds)[page->page] = seed;
    return 0;
}

static void learn_parent(struct history *history, const char *member_folder, uint64_t number)
{
    struct log *log = open_log(member_folder);
    const struct log_epoch *parent = log_find_epoch(log, number);
    assert_ok(log_read_pages(log, parent, history_learn_page, history->seeds, &error), error);
    history->cut.step = parent->cut.step;
    log_close(log);
}

void history_begin(struct history *history, struct writer_options options, uint64_t ranks,
                   uint64_t history_id)
{
    options.storage = options.storage ?: storage_pwrite();
    options.segment_bytes = options.segment_bytes ?: HISTORY_SEGMENT_BYTES;
    *history = (struct history){0};
    fake_branch_info(&history->info, 0);
    history->info.ranks = ranks;
    history->info.history = history_id;
    assert_ok(writer_open(&options, &history->writer, &error), error);
    assert_ok(writer_begin(history->writer, &history->info, &error), error);
    const struct writer_summary *branch = writer_summary(history->writer);
    history->random = branch->generation << 32;
    if (branch->parent_epoch)
        learn_parent(history, options.member_folder, branch->parent_epoch);
    else
        history_write_all(history);
}

static uint64_t next_random(struct history *history)
{
    return digest_mix(++history->random);
}

void history_write(struct history *history, uint32_t page, uint64_t seed)
{
    char bytes[PAGE_BYTES];
    fake_page_fill(seed, bytes);
    history->seeds[page] = seed;
    /* The commit reports a failure again. */
    writer_add_page(history->writer, 1, page, seed ? bytes : NULL, NULL);
}

void history_write_all(struct history *history)
{
    for (uint32_t page = 0; page < HISTORY_PAGES; page++)
        history_write(history, page, next_random(history));
}

static struct digest digest_of(const struct fingerprint_key *key, const uint64_t *seeds)
{
    struct digest digest = {{0, 0}};
    for (uint32_t page = 0; page < HISTORY_PAGES; page++)
        fake_digest_add(&digest, key, 1, page, seeds[page]);
    return digest;
}

static void fill_tape(uint64_t step, char tape[HISTORY_TAPE_BYTES])
{
    memset(tape, '.', HISTORY_TAPE_BYTES);
    memcpy(tape, &step, sizeof step);
}

static struct log_region region_at(uint64_t step)
{
    struct log_region region = {1, (uint64_t)HISTORY_PAGES * PAGE_BYTES, .name = "cache"};
    snprintf(region.tag, sizeof region.tag, "layout %" PRIu64, step / 4);
    return region;
}

int history_commit(struct history *history, struct error *failure)
{
    char tape[HISTORY_TAPE_BYTES];
    uint64_t step = ++history->cut.step;
    struct log_extent extent = fake_extent(1, HISTORY_PAGES);
    struct log_region region = region_at(step);
    fill_tape(step, tape);
    history->cut.digest = digest_of(&history->info.key, history->seeds);
    int status = writer_add_tape(history->writer, tape, sizeof tape, failure)
                     ?: writer_set_regions(history->writer, &region, 1, failure);
    if (status == 0 && step % 3)
        status = writer_set_blob(history->writer, &step, sizeof step, failure);
    return status ?: writer_commit(history->writer, &history->cut, &extent, 1, failure);
}

void history_add_steps(struct history *history, unsigned steps, unsigned pages)
{
    for (unsigned step = 0; step < steps; step++) {
        for (unsigned i = 0; i < pages; i++) {
            uint64_t seed = next_random(history);
            history_write(history, seed % HISTORY_PAGES, seed % 5 ? seed : 0);
        }
        assert_ok(history_commit(history, &error), error);
    }
}

uint64_t history_compact(struct history *history)
{
    struct compaction compaction = writer_compaction(history->writer);
    assert_ok(compact(&compaction, &error), error);
    return compaction.copied_bytes;
}

void history_check_seeds(const struct log_epoch *epoch, const uint64_t *seeds)
{
    struct digest digest = digest_of(&epoch->branch->info.key, seeds);
    cr_assert_arr_eq(&digest, &epoch->cut.digest, sizeof digest, "epoch %" PRIu64, epoch->number);
}

static void check_host_state(const struct log *log, const struct log_epoch *epoch)
{
    uint64_t step = epoch->cut.step;
    struct buffer blob = {0};
    struct log_region *regions, expected = region_at(step);
    assert_ok(log_read_blob(log, epoch, &blob, &error), error);
    assert_ok(log_read_regions(log, epoch, &regions, &error), error);
    cr_assert(epoch->region_count == 1 && memcmp(regions, &expected, sizeof expected) == 0);
    cr_assert(blob.length == epoch->blob_bytes && blob.length == (step % 3 ? sizeof step : 0));
    cr_assert(blob.length == 0 || memcmp(blob.bytes, &step, sizeof step) == 0);
    buffer_release(&blob);
    free(regions);
}

static void check_tape(const struct log *log, const struct log_epoch *epoch)
{
    char expected[HISTORY_TAPE_BYTES];
    struct buffer tape = {0};
    assert_ok(log_read_tape(log, epoch, &tape, &error), error);
    cr_assert(tape.length == epoch->cut.step * sizeof expected &&
              tape.length == epoch->total_tape_bytes && epoch->tape_bytes == sizeof expected);
    for (uint64_t step = 1; step <= epoch->cut.step; step++) {
        fill_tape(step, expected);
        if (memcmp(tape.bytes + (step - 1) * sizeof expected, expected, sizeof expected) != 0)
            cr_assert_fail("the tape of step %" PRIu64 " is wrong", step);
    }
    buffer_release(&tape);
}

void history_check_log(const struct log *log, const char *numbers)
{
    size_t count;
    struct buffer found = {0};
    const struct log_epoch *epochs = log_epochs(log, &count);
    for (size_t i = 0; i < count; i++) {
        uint64_t seeds[HISTORY_PAGES];
        assert_ok(log_read_pages(log, &epochs[i], history_learn_page, seeds, &error), error);
        history_check_seeds(&epochs[i], seeds);
        check_host_state(log, &epochs[i]);
        check_tape(log, &epochs[i]);
        buffer_printf(&found, "%s%" PRIu64, i ? " " : "", epochs[i].number);
    }
    cr_assert_str_eq(found.bytes ?: "", numbers);
    buffer_release(&found);
    assert_ok(log_verify(log, NULL, NULL, &error), error);
}

void history_check_folder(const char *member_folder, const char *numbers)
{
    struct log *log = open_log(member_folder);
    cr_assert_null(log_loss(log), "%s", log_loss(log));
    history_check_log(log, numbers);
    log_close(log);
}

struct census {
    const char *folder, *suffix;
    unsigned files;
    uint64_t bytes;
};

static int count_file(void *context, const char *name, struct error *failure)
{
    struct census *census = context;
    char path[PATH_MAX];
    struct stat file;
    size_t length = strlen(name), suffix_length = strlen(census->suffix);
    if (length >= suffix_length && strcmp(name + length - suffix_length, census->suffix) == 0 &&
        path_format(path, failure, "%s/%s", census->folder, name) == 0 && stat(path, &file) == 0) {
        census->files++;
        census->bytes += (uint64_t)file.st_size;
    }
    return 0;
}

static struct census take_census(const char *folder, const char *suffix)
{
    struct census census = {folder, suffix, 0, 0};
    assert_ok(folder_visit(folder, count_file, &census, &error), error);
    return census;
}

unsigned count_files(const char *folder, const char *suffix)
{
    return take_census(folder, suffix).files;
}

uint64_t count_file_bytes(const char *folder, const char *suffix)
{
    return take_census(folder, suffix).bytes;
}
