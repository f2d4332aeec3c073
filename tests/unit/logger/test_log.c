/* What the writer writes, the reader gives back: epochs, branches, revocations and their costs. */
#include <criterion/criterion.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "logger/catalog.h"
#include "logger/folder.h"
#include "logger/writer.h"
#include "tests/unit/logger/sample.h"

TestSuite(log, .init = scratch_setup, .fini = scratch_teardown, .timeout = 240);

static struct error error;
static struct log_branch_info info;

static void check_sample_summary(const struct log *log)
{
    size_t count;
    const struct log_branch *branches = log_branches(log, &count);
    cr_assert(count == 2 && branches[1].generation == 2 && branches[1].parent_epoch == 2);
    cr_assert(!branches[0].torn && !branches[1].torn);
    fake_branch_info(&info, 4);
    cr_assert_arr_eq(&branches[1].info, &info, sizeof info);

    const struct log_epoch *epochs = log_epochs(log, &count), *chosen;
    cr_assert_eq(count, SAMPLE_EPOCHS);
    cr_assert(epochs[0].data_pages == 1 && epochs[0].zero_pages == 4 && epochs[0].tape_bytes == 4);
    cr_assert(epochs[3].protected_bytes == 5 * PAGE_BYTES && epochs[3].branch == &branches[1]);
    cr_assert_eq(epochs[0].logged_bytes + epochs[1].logged_bytes + epochs[2].logged_bytes +
                     branches[0].tail_bytes,
                 branches[0].file_bytes);
    for (size_t i = 0; i < count; i++)
        cr_assert_eq(epochs[i].unrestorable != NULL, i == 2 || i == 5);

    assert_ok(log_choose_epoch(log, 0, &chosen, &error), error);
    cr_assert_eq(chosen->number, 5);
    cr_assert_eq(log_choose_epoch(log, 3, &chosen, &error), -ENOENT);
    assert_says(error.text, "a page was missed");
    cr_assert_eq(log_choose_epoch(log, 7, &chosen, &error), -ENOENT);

    const struct log_note *notes = log_notes(log, &count);
    cr_assert(count == 2 && notes[1].kind == NOTE_KERNEL_TRACKED && notes[1].after_epoch == 2);
    cr_assert_str_eq(notes[1].text, "decode");
}

static void check_whole_sample(const char *member_folder)
{
    struct log *log = open_log(member_folder);
    check_sample_summary(log);
    assert_ok(sample_check_all(log, &error), error);
    log_close(log);
}

static void write_sample(struct storage *storage)
{
    struct sample_progress progress;
    assert_ok(sample_write(storage, scratch, &progress, &error), error);
}

Test(log, round_trips_through_pwrite)
{
    write_sample(storage_pwrite());
    cr_assert_eq(access(in_scratch("000002-000002.seg"), F_OK), 0, "the sample must roll");
    check_whole_sample(scratch);
}

Test(log, round_trips_through_io_uring)
{
    struct storage *uring = storage_open_uring();
    if (!uring)
        cr_skip_test("io_uring is not available here");
    write_sample(uring);
    uring->release(uring);
    check_whole_sample(scratch);
}

Test(log, the_committed_log_of_version_1_still_opens_whole)
{
    char dir[PATH_MAX];
    path_format(dir, NULL, "%s/tests/unit/logger/version-1", getenv("TEST_SRCDIR"));
    struct catalog catalog;
    assert_ok(catalog_read(dir, &catalog, &error), error);
    cr_assert_eq(catalog.run_count, 1);
    const struct catalog_run *run = catalog.runs;
    cr_assert_eq(run->problem_code, 0, "%s", run->problem.text);
    cr_assert_str_eq(run->name, "sample");
    cr_assert_str_eq(run->command[1], "caf\xe9.py");
    cr_assert_str_eq(run->working_directory, "/srv/job");
    cr_assert_str_eq(run->settings[0], "PKFT_INTERVAL=2s");
    cr_assert_eq(run->start_wall_ns, 1700000000000000000);
    cr_assert(run->state == MEMBER_FINISHED && run->member_count == 1);
    check_whole_sample(run->members->folder);
    catalog_release(&catalog);
}

static struct writer *begin(uint64_t parent_epoch)
{
    struct writer *writer;
    struct writer_options options = {.storage = storage_pwrite(),
                                     .member_folder = scratch,
                                     .parent_epoch = parent_epoch,
                                     .segment_bytes = WRITER_SEGMENT_BYTES};
    fake_branch_info(&info, 0);
    assert_ok(writer_open(&options, &writer, &error), error);
    assert_ok(writer_begin(writer, &info, &error), error);
    return writer;
}

static void add_page(struct writer *writer, uint64_t extent, uint32_t page, uint64_t seed)
{
    char bytes[PAGE_BYTES];
    fake_page_fill(seed, bytes);
    if (writer_add_page(writer, extent, page, seed ? bytes : NULL, &error) < 0)
        cr_assert_fail("%s", error.text);
}

/* Of extent 1, with a digest that is wrong. */
static int commit(struct writer *writer, uint64_t pages)
{
    struct log_extent extent = fake_extent(1, pages);
    return writer_commit(writer, &(struct log_cut){0}, &extent, 1, &error);
}

struct tally {
    uint64_t data_pages, zero_pages, seed_sum;
};

static int count_page(void *context, const struct log_page *page)
{
    struct tally *tally = context;
    tally->data_pages += page->bytes != NULL;
    tally->zero_pages += page->bytes == NULL;
    tally->seed_sum += page->bytes ? *(const uint64_t *)page->bytes : 0;
    return 0;
}

Test(log, an_empty_member_has_nothing_to_restore_and_says_why)
{
    const struct log_epoch *chosen;
    struct log *log = open_log(scratch);
    cr_assert_eq(log_choose_epoch(log, 0, &chosen, &error), -ENOENT);
    log_close(log);

    struct writer *writer = begin(0);
    assert_ok(writer_add_note(writer, NOTE_PROTECTION_ENDED, "managed memory", &error), error);
    assert_ok(writer_sync(writer, &error), error);
    writer_close(writer);
    log = open_log(scratch);
    cr_assert_eq(log_choose_epoch(log, 0, &chosen, &error), -ENOENT);
    assert_says(error.text, "managed memory");
    log_close(log);
    cr_assert_eq(log_open(in_scratch("absent"), &log, &error), -ENOENT);
}

Test(log, a_branch_with_no_commit_makes_its_parent_current)
{
    write_sample(storage_pwrite());
    writer_close(begin(1));
    const struct log_epoch *chosen;
    struct log *log = open_log(scratch);
    assert_ok(log_choose_epoch(log, 0, &chosen, &error), error);
    cr_assert_eq(chosen->number, 1);
    log_close(log);
}

Test(log, changes_are_only_the_epochs_own_live_pages)
{
    write_sample(storage_pwrite());
    struct log *log = open_log(scratch);
    struct tally second = {0}, fourth = {0};
    assert_ok(log_read_changes(log, 1, log_find_epoch(log, 2), count_page, &second, &error), error);
    assert_ok(log_read_changes(log, 2, log_find_epoch(log, 4), count_page, &fourth, &error), error);
    cr_assert(second.data_pages == 1 && second.zero_pages == 0 && second.seed_sum == 12);
    cr_assert(fourth.data_pages == 1 && fourth.zero_pages == 2 && fourth.seed_sum == 14);
    log_close(log);
}

static int refuse_page(void *context, const struct log_page *page)
{
    (void)page;
    ++*(unsigned *)context;
    return -ECANCELED;
}

Test(log, a_visitor_can_end_the_reading)
{
    write_sample(storage_pwrite());
    struct log *log = open_log(scratch);
    unsigned visits = 0;
    cr_assert_eq(log_read_pages(log, log_find_epoch(log, 5), refuse_page, &visits, &error),
                 -ECANCELED);
    cr_assert_eq(visits, 1);
    log_close(log);
}

Test(log, a_missing_page_is_damage_before_any_visit)
{
    struct writer *writer = begin(0);
    add_page(writer, 1, 0, 1);
    add_page(writer, 1, 2, 1);
    assert_ok(commit(writer, 3), error);
    writer_close(writer);

    struct log *log = open_log(scratch);
    unsigned visits = 0;
    cr_assert_eq(log_read_pages(log, log_find_epoch(log, 1), refuse_page, &visits, &error),
                 -EBADMSG);
    assert_says(error.text, "lacks page 1 of extent 1");
    cr_assert_eq(visits, 0);
    cr_assert_eq(log_verify(log, NULL, NULL, &error), -EBADMSG);
    assert_says(error.text, "lacks page 1 of extent 1");
    log_close(log);
}

Test(log, verify_recomputes_the_digest)
{
    struct writer *writer = begin(0);
    add_page(writer, 1, 0, 1);
    assert_ok(commit(writer, 1), error);
    writer_close(writer);
    struct log *log = open_log(scratch);
    cr_assert_eq(log_verify(log, NULL, NULL, &error), -EBADMSG);
    assert_says(error.text, "do not give its digest");
    log_close(log);
}

Test(log, a_resized_extent_is_refused_after_a_resume_too)
{
    write_sample(storage_pwrite());
    struct writer *writer = begin(2);
    cr_assert_eq(commit(writer, 4), -EPROTO);
    assert_says(error.text, "changed its length");
    writer_close(writer);
}

Test(log, a_former_owner_is_fenced)
{
    struct writer *former = begin(0);
    add_page(former, 1, 0, 1);
    assert_ok(commit(former, 1), error);
    struct writer *heir = begin(1);
    for (unsigned i = 0; i < 2; i++) {
        add_page(former, 1, 0, 666);
        cr_assert_eq(commit(former, 1), -ESTALE);
    }
    add_page(heir, 1, 0, 2);
    assert_ok(commit(heir, 1), error);

    struct log *log = open_log(scratch);
    struct tally tally = {0};
    cr_assert_null(log_find_epoch(log, 3));
    assert_ok(log_read_pages(log, log_find_epoch(log, 2), count_page, &tally, &error), error);
    cr_assert_eq(tally.seed_sum, 2);
    log_close(log);

    assert_ok(writer_revoke_back(former, 1, 1, "late", &error), error);
    const struct log_epoch *chosen;
    log = open_log(scratch);
    cr_assert_eq(log_choose_epoch(log, 0, &chosen, &error), -ENOENT);
    assert_says(error.text, "resumed from a revoked epoch");
    log_close(log);
    writer_close(heir);
    writer_close(former);
}

Test(log, only_one_writer_gets_a_generation)
{
    struct writer *late;
    struct writer_options options = {.storage = storage_pwrite(),
                                     .member_folder = scratch,
                                     .segment_bytes = WRITER_SEGMENT_BYTES};
    assert_ok(writer_open(&options, &late, &error), error);
    writer_close(begin(0));
    cr_assert_eq(writer_begin(late, &info, &error), -EBUSY);
    writer_close(late);
    log_close(open_log(scratch));
}

Test(log, overhead_is_a_hundredth_of_the_pages_and_one_block)
{
    static const uint32_t changed[] = {0, 1, 1, 12, 150, 3000};
    enum {
        PAGES = 200000
    };
    struct writer *writer = begin(0);
    for (uint32_t page = 0; page < PAGES; page++)
        add_page(writer, 1, page, 0);
    for (size_t i = 0; i < COUNT_OF(changed); i++) {
        for (uint32_t page = 0; page < changed[i]; page++)
            add_page(writer, 1, page * 7, page + 1);
        assert_ok(commit(writer, PAGES), error);
    }
    writer_close(writer);

    struct log *log = open_log(scratch);
    size_t count;
    const struct log_epoch *epochs = log_epochs(log, &count);
    cr_assert_lt(epochs[0].logged_bytes, sizeof info + 1024, "zero pages are logged as runs");
    for (size_t i = 1; i < count; i++)
        cr_assert_leq(epochs[i].logged_bytes, changed[i] * (PAGE_BYTES + 41) + PAGE_BYTES);
    struct tally tally = {0};
    assert_ok(log_read_pages(log, &epochs[count - 1], count_page, &tally, &error), error);
    cr_assert(tally.data_pages == 3000 && tally.zero_pages == PAGES - 3000);
    cr_assert_eq(tally.seed_sum, 3000 * 3001 / 2);
    log_close(log);
}

Test(log, opening_reads_no_pages_and_a_restore_only_live_ones)
{
    struct writer *writer = begin(0);
    for (unsigned epoch = 1; epoch <= 20; epoch++) {
        for (uint32_t page = 0; page < (epoch == 1 ? 64 : 32); page++)
            add_page(writer, 1, page, epoch);
        assert_ok(commit(writer, 64), error);
    }
    writer_close(writer);

    uint64_t before = bytes_read_so_far();
    struct log *log = open_log(scratch);
    cr_assert_lt(bytes_read_so_far() - before, 16 * KIB);
    struct tally tally = {0};
    before = bytes_read_so_far();
    assert_ok(log_read_pages(log, log_find_epoch(log, 20), count_page, &tally, &error), error);
    cr_assert_lt(bytes_read_so_far() - before, (64 + 24) * PAGE_BYTES, "and a block per record");
    cr_assert_eq(tally.seed_sum, 32 * 20 + 32);
    log_close(log);
}

/* Large enough for direct writes, and for direct reads. */
Test(log, a_large_epoch_round_trips_and_its_damage_is_found)
{
    enum {
        PAGES = 20000
    };
    struct writer *writer;
    struct storage *storage = storage_open_uring() ?: storage_pwrite();
    struct writer_options options = {
        .storage = storage, .member_folder = scratch, .segment_bytes = 32 * MIB};
    static uint64_t bytes[PAGE_BYTES / 8];
    fake_branch_info(&info, 0);
    assert_ok(writer_open(&options, &writer, &error), error);
    assert_ok(writer_begin(writer, &info, &error), error);
    for (uint32_t i = 0; i < PAGES + 100; i++) {
        bytes[0] = i < PAGES ? i : 0;
        if (writer_add_page(writer, 1, i % PAGES, bytes, &error) < 0)
            cr_assert_fail("%s", error.text);
    }
    assert_ok(commit(writer, PAGES), error);
    writer_close(writer);
    storage->release(storage);

    struct tally tally = {0};
    struct log *log = open_log(scratch);
    assert_ok(log_read_pages(log, log_find_epoch(log, 1), count_page, &tally, &error), error);
    cr_assert_eq(tally.seed_sum, (uint64_t)PAGES * (PAGES - 1) / 2 - 100 * 99 / 2);

    int fd = open(in_scratch("000001-000002.seg"), O_WRONLY);
    cr_assert_eq(pwrite(fd, "?", 1, 10 * MIB + 100), 1);
    close(fd);
    cr_assert_eq(log_read_pages(log, log_find_epoch(log, 1), count_page, &tally, &error), -EBADMSG);
    assert_says(error.text, "000001-000002.seg is damaged at offset 10485760");
    log_close(log);
}
