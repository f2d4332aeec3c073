/* One owner after another: fencing, carrying on after a failure, and what the head adds. */
#include <criterion/criterion.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "logger/member.h"
#include "tests/unit/logger/history.h"

TestSuite(owners, .init = scratch_setup, .fini = scratch_teardown, .timeout = 240);

static struct error error;
static struct history former, heir;

static struct writer_options options_for(uint64_t owner, uint64_t parent, uint64_t carries_on)
{
    return (struct writer_options){.storage = storage_pwrite(),
                                   .member_folder = scratch,
                                   .parent_epoch = parent,
                                   .segment_bytes = GIB,
                                   .keep = 1,
                                   .carries_on = carries_on,
                                   .owner = owner};
}

static void begin(struct history *history, uint64_t owner, uint64_t parent, uint64_t carries_on)
{
    history_begin(history, options_for(owner, parent, carries_on), 0, 0);
}

static uint64_t restorable_epoch(void)
{
    const struct log_epoch *epoch;
    struct log *log = open_log(scratch);
    uint64_t number = log_choose_epoch(log, 0, &epoch, &error) == 0 ? epoch->number : 0;
    log_close(log);
    return number;
}

Test(owners, a_former_owner_can_neither_commit_nor_compact)
{
    begin(&former, 1, 0, 0);
    history_add_steps(&former, 3, 2);
    begin(&heir, 2, 1, 0);
    struct compaction late = writer_compaction(former.writer);
    cr_assert_eq(compact(&late, &error), -ESTALE);
    cr_assert_eq(history_commit(&former, &error), -ESTALE);
    assert_says(error.text, "has taken over");
    writer_close(former.writer);
    history_add_steps(&heir, 1, 2);
    writer_close(heir.writer);
    history_check_folder(scratch, "1 2 3 4");
    cr_assert(count_files(scratch, ".owner") == 0 && count_files(scratch, ".draft") == 0);
}

/* The former owner has passed every check, and sleeps just before it publishes its base. */
static int rename_after_takeover(struct storage *storage, const char *from, const char *to)
{
    if (strstr(to, ".base"))
        begin(&heir, 2, 1, 0);
    return storage_pwrite()->rename(storage, from, to);
}

Test(owners, a_compaction_that_is_under_way_is_fenced_too)
{
    struct storage sleepy = *storage_pwrite();
    sleepy.rename = rename_after_takeover;
    begin(&former, 1, 0, 0);
    history_add_steps(&former, 3, 2);
    struct compaction late = writer_compaction(former.writer);
    late.storage = &sleepy;
    cr_assert_eq(compact(&late, &error), -ESTALE);
    history_add_steps(&heir, 1, 2);
    history_check_folder(scratch, "1 2 3 4");
    writer_close(former.writer);
    writer_close(heir.writer);
}

Test(owners, a_parent_that_was_compacted_away_meanwhile_is_refused)
{
    struct writer *late;
    struct writer_options options = options_for(2, 1, 0);
    begin(&former, 1, 0, 0);
    history_add_steps(&former, 3, 2);
    assert_ok(writer_open(&options, &late, &error), error);
    history_compact(&former);
    cr_assert_eq(writer_begin(late, &former.info, &error), -ENOENT);
    writer_close(late);
    writer_close(former.writer);
    history_check_folder(scratch, "3");
}

Test(owners, eviction_frees_the_lock_of_that_generation_only)
{
    int held = member_lock(storage_pwrite(), scratch, 1, &error);
    begin(&former, 1, 0, 0);
    history_add_steps(&former, 1, 0);
    assert_ok(owner_evict(scratch, 1, &error), error);
    cr_assert_eq(history_commit(&former, &error), -ESTALE);
    int taken = member_lock(storage_pwrite(), scratch, 2, &error);
    cr_assert_geq(taken, 0, "%s", error.text);
    begin(&heir, 2, 1, 0);

    assert_ok(owner_evict(scratch, 1, &error), error);
    cr_assert_eq(member_lock(storage_pwrite(), scratch, 3, &error), -EBUSY);
    history_add_steps(&heir, 1, 1);
    writer_close(former.writer);
    writer_close(heir.writer);
    close(taken);
    close(held);
}

Test(owners, going_on_from_the_newest_epoch_reads_next_to_nothing)
{
    struct writer *writer;
    struct writer_options options = options_for(2, 60, 0);
    begin(&former, 1, 0, 0);
    history_add_steps(&former, 60, 1);
    uint64_t before = bytes_read_so_far();
    assert_ok(writer_open(&options, &writer, &error), error);
    assert_ok(writer_begin(writer, &former.info, &error), error);
    cr_assert_lt(bytes_read_so_far() - before, KIB);
    writer_close(writer);
    writer_close(former.writer);
    cr_assert_eq(restorable_epoch(), 60);
}

Test(owners, a_process_carries_on_only_if_no_other_has_begun)
{
    struct writer *writer;
    struct writer_options options = options_for(1, 2, 1);
    begin(&former, 1, 0, 0);
    history_add_steps(&former, 2, 1);
    writer_close(former.writer);
    begin(&heir, 2, 2, 0);
    writer_close(heir.writer);
    cr_assert_eq(writer_open(&options, &writer, &error), -ESTALE);
}

Test(owners, a_process_carries_on_from_a_revoked_epoch_and_revokes_its_earlier_ones)
{
    begin(&former, 1, 0, 0);
    history_add_steps(&former, 1, 1);
    writer_close(former.writer);
    begin(&former, 2, 1, 0);
    history_add_steps(&former, 2, 1);
    assert_ok(writer_revoke_back(former.writer, 2, 1, "missed", &error), error);
    writer_close(former.writer);

    begin(&heir, 2, 100, 2);
    cr_assert_eq(writer_summary(heir.writer)->parent_epoch, 3);
    history_write_all(&heir);
    history_add_steps(&heir, 1, 0);
    cr_assert_eq(restorable_epoch(), 4);
    assert_ok(writer_revoke_back(heir.writer, 1, 2, "missed", &error), error);
    cr_assert_eq(restorable_epoch(), 2);
    assert_ok(writer_revoke_back(heir.writer, 1, UINT64_MAX, "missed", &error), error);
    cr_assert_eq(restorable_epoch(), 1);
    writer_close(heir.writer);
}

static unsigned unsynced_commits_seen;

static int look_before_sync(struct storage *storage, int fd)
{
    struct log *log = open_log(scratch);
    const struct log_epoch *tip = log_current_tip(log);
    unsynced_commits_seen += tip && !log_epoch_is_durable(log, tip);
    log_close(log);
    return storage_pwrite()->sync(storage, fd);
}

Test(owners, a_commit_can_be_read_before_it_counts_as_durable)
{
    struct storage watched = *storage_pwrite();
    watched.sync = look_before_sync;
    struct writer_options options = options_for(1, 0, 0);
    options.storage = &watched;
    history_begin(&former, options, 0, 0);
    history_add_steps(&former, 3, 1);
    assert_ok(writer_sync(former.writer, &error), error);
    cr_assert_eq(unsynced_commits_seen, 3);
    writer_close(former.writer);
}

static uint64_t disk_bytes;

static int write_if_room(struct storage *storage, const struct storage_write *write)
{
    uint64_t length = write->parts[0].iov_len + write->parts[1].iov_len;
    bool overwrites = lseek(write->fd, 0, SEEK_END) >= (off_t)(write->offset + length);
    if (!overwrites && count_file_bytes(scratch, "") + length > disk_bytes)
        return -ENOSPC;
    return storage_pwrite()->start_write(storage, write);
}

Test(owners, attempts_on_a_full_disk_leave_nothing_behind_and_compaction_makes_room)
{
    struct storage small = *storage_pwrite();
    small.start_write = write_if_room;
    struct writer_options options = options_for(1, 0, 0);
    options.storage = &small;
    options.segment_bytes = HISTORY_SEGMENT_BYTES;
    disk_bytes = 700 * KIB;
    history_begin(&former, options, 0, 0);
    for (; history_commit(&former, &error) == 0; options.parent_epoch++)
        history_write_all(&former);
    assert_says(error.text, strerror(ENOSPC));
    cr_assert_eq(options.parent_epoch, 3);

    for (unsigned attempt = 1; attempt <= 5; attempt++) {
        options.carries_on = writer_summary(former.writer)->generation;
        writer_close(former.writer);
        cr_assert_lt(count_file_bytes(scratch, ""), 620 * KIB);
        history_begin(&former, options, 0, 0);
        cr_assert(writer_summary(former.writer)->follows_full_disk);
        cr_assert_eq(count_files(scratch, "-000001.seg"), 2);
        if (attempt == 5)
            history_compact(&former);
        history_write_all(&former);
        cr_assert_eq(history_commit(&former, &error), attempt == 5 ? 0 : -ENOSPC);
    }
    writer_close(former.writer);
    history_check_folder(scratch, "3 4");
}

static void check_loss(uint64_t restorable, const char *message)
{
    struct log *log = open_log(scratch);
    cr_assert_not_null(log_loss(log));
    assert_says(log_loss(log), message);
    log_close(log);
    cr_assert_eq(restorable_epoch(), restorable);
}

Test(owners, a_lost_end_is_reported_and_its_numbers_are_not_used_again)
{
    const char *second = "000002-000001.seg";
    begin(&former, 1, 0, 0);
    history_add_steps(&former, 1, 1);
    begin(&heir, 2, 1, 0);
    history_add_steps(&heir, 2, 1);
    writer_close(former.writer);
    writer_close(heir.writer);
    cr_assert_eq(truncate(in_scratch(second), (off_t)count_file_bytes(scratch, second) - 1), 0);
    check_loss(2, "epoch 3 was committed, but is lost");
    cr_assert_eq(unlink(in_scratch(second)), 0);
    check_loss(1, second);

    begin(&heir, 3, 1, 0);
    history_add_steps(&heir, 1, 1);
    writer_close(heir.writer);
    history_check_folder(scratch, "1 4");
}

Test(owners, a_lost_revocation_is_damage)
{
    struct log *log;
    begin(&former, 1, 0, 0);
    history_add_steps(&former, 2, 1);
    uint64_t before = count_file_bytes(scratch, ".seg");
    assert_ok(writer_revoke_back(former.writer, 2, 1, "missed", &error), error);
    writer_close(former.writer);
    cr_assert_eq(truncate(in_scratch("000001-000001.seg"), (off_t)before), 0);
    cr_assert_eq(log_open(scratch, &log, &error), -EBADMSG);
    assert_says(error.text, "000001-000001.seg is damaged at offset");
}

Test(owners, a_log_in_memory_works_and_says_what_it_survives)
{
    char folder[] = "/dev/shm/pkft-test-XXXXXX";
    struct log_medium medium;
    if (!mkdtemp(folder))
        cr_skip_test("/dev/shm cannot be written here");
    history_begin(&former, (struct writer_options){.member_folder = folder, .keep = 1}, 0, 0);
    history_add_steps(&former, 5, 20);
    history_compact(&former);
    writer_close(former.writer);
    history_check_folder(folder, "5");
    assert_ok(log_find_medium(folder, &medium, &error), error);
    scratch_remove(folder);
    cr_assert_str_eq(medium.kind, "memory");
    assert_says(medium.survives, "not a reboot");
}
