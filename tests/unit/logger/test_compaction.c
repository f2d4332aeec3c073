/* What compaction keeps, what it copies, and that readers and followers never notice. */
#include <criterion/criterion.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "logger/format.h"
#include "logger/member.h"
#include "logger/prune.h"
#include "tests/unit/logger/history.h"

TestSuite(compaction, .init = scratch_setup, .fini = scratch_teardown, .timeout = 240);

#define STATE_BYTES ((uint64_t)HISTORY_PAGES * PAGE_BYTES)

static struct error error;
static struct history history;

static void begin(uint64_t parent, uint64_t keep)
{
    writer_close(history.writer);
    history_begin(
        &history,
        (struct writer_options){.member_folder = scratch, .parent_epoch = parent, .keep = keep}, 0,
        0);
}

static void end_with(const char *numbers)
{
    writer_close(history.writer);
    history.writer = NULL;
    history_check_folder(scratch, numbers);
}

Test(compaction, keeps_the_newest_epochs_exact_and_the_files_few)
{
    begin(0, 2);
    for (uint64_t last = 5; last <= 150; last += 5) {
        char numbers[64];
        history_add_steps(&history, 5, 3);
        history_compact(&history);
        snprintf(numbers, sizeof numbers, "%" PRIu64 " %" PRIu64, last - 1, last);
        history_check_folder(scratch, numbers);
        cr_assert_lt(count_file_bytes(scratch, ""), 2 * STATE_BYTES);
        cr_assert_lt(count_files(scratch, ""), 20);
    }
    end_with("149 150");

    const struct log_epoch *epoch;
    struct log *log = open_log(scratch);
    cr_assert(log_find_epoch(log, 149)->is_base && !log_find_epoch(log, 150)->is_base);
    cr_assert_eq(log_choose_epoch(log, 7, &epoch, &error), -ENOENT);
    assert_says(error.text, "its oldest is 149");
    log_close(log);
}

Test(compaction, copies_no_page_that_never_changes_or_that_always_does)
{
    begin(0, 1);
    history_add_steps(&history, 1, 0);
    for (unsigned step = 2; step <= 4; step++) {
        history_add_steps(&history, 1, 0);
        cr_assert_leq(history_compact(&history), step * HISTORY_TAPE_BYTES);
    }
    for (unsigned step = 5; step <= 8; step++) {
        history_write_all(&history);
        history_add_steps(&history, 1, 0);
        cr_assert_leq(history_compact(&history), step * HISTORY_TAPE_BYTES);
        cr_assert_lt(count_file_bytes(scratch, ""), STATE_BYTES * 5 / 4);
    }
    end_with("8");
}

Test(compaction, copies_each_byte_of_the_tape_only_a_few_times)
{
    enum {
        STEPS = 128
    };
    uint64_t copied = 0;
    begin(0, 1);
    for (unsigned step = 0; step < STEPS; step++) {
        history_add_steps(&history, 1, 0);
        copied += history_compact(&history);
    }
    cr_assert_leq(copied, 8 * STEPS * HISTORY_TAPE_BYTES, "all at each pass would be 64 times");
    cr_assert_leq(count_files(scratch, ".pack"), 8);
    cr_assert_lt(count_file_bytes(scratch, ".pack"), STEPS * HISTORY_TAPE_BYTES / 10);
    end_with("128");
}

Test(compaction, keeps_a_restorable_epoch_and_one_that_no_audit_can_revoke)
{
    begin(0, 1);
    history_add_steps(&history, 5, 2);
    assert_ok(writer_revoke_back(history.writer, 5, 3, "missed", &error), error);
    history_compact(&history);
    history_check_folder(scratch, "2 3 4 5");

    history_add_steps(&history, 3, 2);
    history.cut.unaudited = 2;
    history_add_steps(&history, 1, 2);
    history_compact(&history);
    assert_ok(writer_revoke_back(history.writer, 9, 2, "missed", &error), error);
    end_with("7 8 9");
    const struct log_epoch *epoch;
    struct log *log = open_log(scratch);
    assert_ok(log_choose_epoch(log, 0, &epoch, &error), error);
    cr_assert_eq(epoch->number, 7);
    log_close(log);
}

Test(compaction, without_a_count_keeps_all_that_is_not_released)
{
    begin(0, 0);
    history_add_steps(&history, 5, 2);
    history_compact(&history);
    history_check_folder(scratch, "1 2 3 4 5");
    struct compaction pass = writer_compaction(history.writer);
    pass.retention.released_step = 3;
    assert_ok(compact(&pass, &error), error);
    history_check_folder(scratch, "3 4 5");
    pass.retention.released_step = 100;
    assert_ok(compact(&pass, &error), error);
    end_with("5");
}

Test(compaction, follows_the_current_line_and_keeps_each_note_once)
{
    begin(0, 2);
    assert_ok(writer_add_note(history.writer, NOTE_KERNEL_TRACKED, "decode", &error), error);
    history_add_steps(&history, 4, 3);
    begin(1, 2);
    history_add_steps(&history, 2, 3);
    begin(3, 2);
    assert_ok(writer_add_note(history.writer, NOTE_KERNEL_TRACKED, "decode", &error), error);
    history_add_steps(&history, 1, 3);
    history_compact(&history);
    history_check_folder(scratch, "3 4 7");
    history_add_steps(&history, 2, 3);
    history_compact(&history);
    begin(8, 2);
    history_add_steps(&history, 1, 3);
    end_with("8 9 10");

    size_t count;
    struct log *log = open_log(scratch);
    const struct log_note *notes = log_notes(log, &count);
    cr_assert(count == 1 && strcmp(notes->text, "decode") == 0);
    log_close(log);
}

Test(compaction, takes_nothing_from_an_open_log)
{
    begin(0, 1);
    history_add_steps(&history, 3, 20);
    struct log *held = open_log(scratch), *released = open_log(scratch);
    log_release_files(held);
    assert_ok(log_refresh(&held, 0, &error), error);
    log_release_files(released);
    history_check_log(released, "1 2 3");
    history_write_all(&history);
    history_add_steps(&history, 2, 20);
    history_compact(&history);
    end_with("5");

    history_check_log(held, "1 2 3");
    cr_assert_eq(log_verify(released, NULL, NULL, &error), -ESTALE);
    assert_ok(log_refresh(&released, 3, &error), error);
    history_check_log(released, "5");
    log_close(released);
    log_close(held);
}

struct follower {
    struct log *log;
    uint64_t applied, seeds[HISTORY_PAGES];
    unsigned pages;
};

static int apply_page(void *context, const struct log_page *page)
{
    struct follower *follower = context;
    follower->pages++;
    return history_learn_page(follower->seeds, page);
}

/* Returns how many pages it took. */
static unsigned move_to(struct follower *follower, const struct log_epoch *epoch)
{
    follower->pages = 0;
    assert_ok(
        log_read_changes(follower->log, follower->applied, epoch, apply_page, follower, &error),
        error);
    history_check_seeds(epoch, follower->seeds);
    follower->applied = epoch->number;
    return follower->pages;
}

static unsigned catch_up(struct follower *follower)
{
    assert_ok(log_refresh(&follower->log, follower->applied, &error), error);
    return move_to(follower, log_current_tip(follower->log));
}

Test(compaction, a_follower_reads_only_what_changed_and_lets_old_epochs_go)
{
    struct follower follower = {.log = open_log(scratch)};
    begin(0, 1);
    history_add_steps(&history, 1, 0);
    cr_assert_eq(catch_up(&follower), HISTORY_PAGES);
    for (unsigned round = 0; round < 30; round++) {
        size_t count;
        history_add_steps(&history, 2, 1);
        history_compact(&history);
        cr_assert_leq(catch_up(&follower), 2);
        cr_assert_eq(catch_up(&follower), 0);
        log_epochs(follower.log, &count);
        cr_assert_eq(count, 1);
    }

    history_add_steps(&history, 6, 20);
    history_compact(&history);
    cr_assert_eq(catch_up(&follower), HISTORY_PAGES, "it has missed whole segments");
    log_close(follower.log);
    end_with("67");
}

static int count_run(void *pages, const struct log_run *run)
{
    *(uint64_t *)pages += run->page_count;
    return 0;
}

Test(compaction, changes_lead_from_any_epoch_to_any_other)
{
    begin(0, 0);
    history_add_steps(&history, 4, 2);
    begin(2, 0);
    history_add_steps(&history, 2, 2);
    struct follower follower = {.log = open_log(scratch)};
    for (uint64_t from = 1; from <= 6; from++)
        for (uint64_t to = 1; to <= 6; to++) {
            uint64_t listed = 0;
            const struct log_epoch *epoch = log_find_epoch(follower.log, to);
            move_to(&follower, log_find_epoch(follower.log, from));
            assert_ok(log_list_changes(follower.log, from, epoch, count_run, &listed, &error),
                      error);
            cr_assert_eq(move_to(&follower, epoch), listed);
            cr_assert_leq(listed, from == to ? 0 : 8);
        }
    log_close(follower.log);
    end_with("1 2 3 4 5 6");
}

Test(compaction, a_range_is_read_from_wherever_its_pages_lie)
{
    static char expected[STATE_BYTES], bytes[STATE_BYTES + 1];
    static const struct log_range ranges[] = {
        {1, 0, STATE_BYTES}, {1, 4095, 2}, {1, 5000, 70001}, {1, STATE_BYTES, 0}};
    begin(0, 2);
    history_add_steps(&history, 12, 4);
    history_compact(&history);
    for (size_t page = 0; page < HISTORY_PAGES; page++)
        fake_page_fill(history.seeds[page], expected + page * PAGE_BYTES);
    struct log *log = open_log(scratch);
    const struct log_epoch *epoch = log_current_tip(log);
    for (size_t i = 0; i < COUNT_OF(ranges); i++) {
        memset(bytes, '?', sizeof bytes);
        assert_ok(log_read_range(log, epoch, ranges[i], bytes, &error), error);
        cr_assert(memcmp(bytes, expected + ranges[i].offset, ranges[i].length) == 0);
        cr_assert_eq(bytes[ranges[i].length], '?');
    }
    cr_assert_eq(log_read_range(log, epoch, (struct log_range){1, 1, STATE_BYTES}, bytes, &error),
                 -EINVAL);
    cr_assert_eq(log_read_range(log, epoch, (struct log_range){2, 0, 1}, bytes, &error), -EINVAL);
    log_close(log);
    end_with("11 12");
}

Test(compaction, prune_drops_the_tail_and_needs_the_lock)
{
    begin(0, 3);
    history_add_steps(&history, 8, 20);
    for (unsigned i = 0; i < 2 * MAX_PAGE_ENTRIES / HISTORY_PAGES; i++)
        history_write_all(&history);
    end_with("1 2 3 4 5 6 7 8");
    int lock = member_lock(storage_pwrite(), scratch, 1, &error);
    cr_assert_eq(prune_member(storage_pwrite(), scratch, 0, &error), -EBUSY);
    close(lock);

    cr_assert_gt(count_file_bytes(scratch, ""), 20 * STATE_BYTES);
    assert_ok(prune_member(storage_pwrite(), scratch, 0, &error), error);
    history_check_folder(scratch, "6 7 8");
    assert_ok(prune_member(storage_pwrite(), scratch, 1, &error), error);
    cr_assert_lt(count_file_bytes(scratch, ""), 2 * STATE_BYTES);
    begin(8, 3);
    history_add_steps(&history, 1, 1);
    end_with("8 9");
}

Test(compaction, prune_keeps_an_audited_epoch_unless_it_is_given_a_count)
{
    begin(0, 1);
    history.cut.unaudited = 3;
    history_add_steps(&history, 5, 2);
    end_with("1 2 3 4 5");
    assert_ok(prune_member(storage_pwrite(), scratch, 0, &error), error);
    end_with("2 3 4 5");
    assert_ok(prune_member(storage_pwrite(), scratch, 1, &error), error);
    end_with("5");
}

static void begin_rank(struct history *rank, const char *name, uint64_t parent, uint64_t history_id)
{
    mkdir(in_scratch(name), S_IRWXU);
    writer_close(rank->writer);
    history_begin(rank,
                  (struct writer_options){
                      .member_folder = in_scratch(name), .parent_epoch = parent, .keep = 1},
                  2, history_id);
}

static uint64_t newest_common_step(const char *name)
{
    size_t count;
    bool is_common[16];
    struct log *log = open_log(in_scratch(name));
    const struct log_epoch *epochs = log_epochs(log, &count);
    assert_ok(log_mark_common_steps(log, 2, is_common, &error), error);
    while (count && !is_common[count - 1])
        count--;
    uint64_t step = count ? epochs[count - 1].cut.step : 0;
    log_close(log);
    return step;
}

Test(compaction, ranks_keep_the_step_that_all_have_in_one_history)
{
    struct history fast = {0}, slow = {0};
    begin_rank(&slow, "rank-0", 0, 1);
    history_add_steps(&slow, 5, 2);
    history_compact(&slow);
    history_check_folder(in_scratch("rank-0"), "1 2 3 4 5");
    cr_assert_eq(newest_common_step("rank-0"), 0);

    begin_rank(&fast, "rank-1", 0, 1);
    history_add_steps(&fast, 3, 2);
    history_compact(&slow);
    history_check_folder(in_scratch("rank-0"), "3 4 5");

    /* One rank resumes and goes on, while the other still has those steps from before. */
    begin_rank(&fast, "rank-1", 3, 2);
    history_add_steps(&fast, 3, 2);
    history_compact(&fast);
    history_check_folder(in_scratch("rank-1"), "3 4 5 6");
    cr_assert(newest_common_step("rank-0") == 3 && newest_common_step("rank-1") == 3);

    begin_rank(&slow, "rank-0", 3, 2);
    history_add_steps(&slow, 1, 2);
    slow.cut.unaudited = 1;
    history_add_steps(&slow, 1, 2);
    history_compact(&fast);
    history_check_folder(in_scratch("rank-1"), "4 5 6");
    cr_assert_eq(newest_common_step("rank-1"), 5);
    writer_close(fast.writer);
    writer_close(slow.writer);
}

Test(compaction, an_epoch_logs_its_pages_and_its_blob_and_little_else)
{
    static char blob[5000];
    size_t count;
    struct log_extent extent = fake_extent(1, HISTORY_PAGES);
    begin(0, 0);
    history_add_steps(&history, 1, 0);
    for (uint32_t pages = 0; pages <= HISTORY_PAGES; pages++) {
        for (uint32_t page = 0; page < pages; page++)
            history_write(&history, page, page + 1);
        assert_ok(writer_set_blob(history.writer, blob, pages * 101, &error), error);
        assert_ok(writer_commit(history.writer, &history.cut, &extent, 1, &error), error);
    }
    writer_close(history.writer);
    struct log *log = open_log(scratch);
    const struct log_epoch *epochs = log_epochs(log, &count);
    for (size_t i = 1; i < count; i++)
        cr_assert_leq(epochs[i].logged_bytes, epochs[i].data_pages * PAGE_BYTES * 105 / 100 +
                                                  PAGE_BYTES + epochs[i].blob_bytes);
    log_close(log);
}

Test(compaction, the_committed_log_with_a_base_still_opens_whole)
{
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s/tests/unit/logger/version-1-compacted",
             getenv("TEST_SRCDIR"));
    cr_assert(count_files(folder, ".base") == 1 && count_files(folder, ".pack") >= 2);
    history_check_folder(folder, "9 10 11");
}
