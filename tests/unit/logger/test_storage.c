/* The writer over a storage that fails each operation in turn, and that watches their order. */
#include <criterion/criterion.h>
#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "logger/catalog.h"
#include "logger/enrol.h"
#include "logger/format.h"
#include "logger/writer.h"
#include "tests/unit/logger/sample.h"

TestSuite(storage, .init = scratch_setup, .fini = scratch_teardown, .timeout = 240);

static struct error error;

static struct faulty_disk {
    struct storage storage, *real;
    unsigned operations, failing; /* which one fails, from 1 */
    size_t longest_write;         /* 0 for no limit */
    struct storage_write shortened;
    bool data_unsynced, name_unsynced;
    unsigned barriers;
} disk;

static bool fails_now(void)
{
    return ++disk.operations == disk.failing;
}

static int faulty_make_folder(struct storage *storage, const char *path)
{
    (void)storage;
    return fails_now() ? -ENOSPC : disk.real->make_folder(disk.real, path);
}

static int faulty_create(struct storage *storage, const char *path)
{
    (void)storage;
    return fails_now() ? -ENOSPC : disk.real->create(disk.real, path);
}

/* A barrier is synced at once, so it begins a write if and only if all before it was written. */
static void check_order(const struct storage_write *write)
{
    uint32_t type = 0;
    memcpy(&type, write->parts[0].iov_base, min_u64(write->parts[0].iov_len, sizeof type));
    if (record_is_barrier(type)) {
        cr_assert(!disk.data_unsynced && !disk.name_unsynced, "a barrier came before a sync");
        disk.barriers++;
    }
    disk.data_unsynced |= type != (uint32_t)HEAD_MAGIC;
}

static int faulty_start_write(struct storage *storage, const struct storage_write *write)
{
    (void)storage;
    if (fails_now())
        return -ENOSPC;
    check_order(write);
    disk.shortened = *write;
    size_t room = disk.longest_write ? disk.longest_write : SIZE_MAX;
    for (size_t i = 0; i < COUNT_OF(write->parts); i++) {
        disk.shortened.parts[i].iov_len = min_u64(write->parts[i].iov_len, room);
        room -= disk.shortened.parts[i].iov_len;
    }
    return disk.real->start_write(disk.real, &disk.shortened);
}

static ssize_t faulty_wait_write(struct storage *storage, const struct storage_write *write)
{
    (void)storage;
    (void)write;
    ssize_t wrote = disk.real->wait_write(disk.real, &disk.shortened);
    return fails_now() ? -ENOSPC : wrote;
}

/* The syncs themselves are left out: nothing here loses power, and they would take minutes. */
static int faulty_sync(struct storage *storage, int fd)
{
    (void)storage;
    (void)fd;
    disk.data_unsynced = false;
    return fails_now() ? -ENOSPC : 0;
}

static int faulty_sync_path(struct storage *storage, const char *path)
{
    (void)storage;
    (void)path;
    disk.name_unsynced = false;
    return fails_now() ? -ENOSPC : 0;
}

static int faulty_rename(struct storage *storage, const char *from, const char *to)
{
    (void)storage;
    cr_assert_not(disk.data_unsynced, "a file got its name before it was synced");
    disk.name_unsynced = true;
    return fails_now() ? -ENOSPC : disk.real->rename(disk.real, from, to);
}

static struct storage *faulty(struct storage *real, unsigned failing)
{
    disk = (struct faulty_disk){.storage = {faulty_make_folder, faulty_create, faulty_start_write,
                                            faulty_wait_write, faulty_sync, faulty_sync_path,
                                            faulty_rename, storage_pwrite()->remove, NULL,
                                            storage_pwrite()->truncate},
                                .real = real,
                                .failing = failing};
    return &disk.storage;
}

static void check_promises_kept(const char *folder, struct sample_progress progress)
{
    struct log *log = open_log(folder);
    size_t count;
    log_epochs(log, &count);
    cr_assert(count == progress.durable_epochs || count == progress.durable_epochs + 1);
    for (unsigned i = 1; i <= progress.durable_revocations; i++)
        cr_assert(log_find_epoch(log, 3 * i)->unrestorable);
    assert_ok(sample_check_all(log, &error), error);
    log_close(log);
}

static void fail_every_operation(struct storage *real)
{
    for (unsigned nth = 1;; nth++) {
        const char *folder = in_scratch("member");
        struct sample_progress progress;
        cr_assert_eq(mkdir(folder, S_IRWXU), 0);
        int status = sample_write(faulty(real, nth), folder, &progress, &error);
        if (disk.operations < nth) {
            assert_ok(status, error);
            cr_assert_eq(disk.barriers, SAMPLE_EPOCHS + 2);
            cr_assert(!disk.data_unsynced && !disk.name_unsynced);
            return;
        }
        cr_assert_eq(status, -ENOSPC, "operation %u", nth);
        assert_says(error.text, folder);
        assert_says(error.text, strerror(ENOSPC));
        check_promises_kept(folder, progress);
        scratch_remove(folder);
    }
}

Test(storage, every_durable_epoch_survives_any_failure_of_pwrite)
{
    fail_every_operation(storage_pwrite());
}

Test(storage, every_durable_epoch_survives_any_failure_of_io_uring)
{
    struct storage *uring = storage_open_uring();
    if (!uring)
        cr_skip_test("io_uring is not available here");
    fail_every_operation(uring);
    uring->release(uring);
}

Test(storage, short_writes_are_carried_on)
{
    struct sample_progress progress;
    struct storage *storage = faulty(storage_pwrite(), 0);
    disk.longest_write = 1001;
    assert_ok(sample_write(storage, scratch, &progress, &error), error);
    check_promises_kept(scratch, progress);
}

Test(storage, nothing_is_tried_after_a_failed_sync)
{
    struct writer *writer;
    struct writer_options options = {
        .storage = faulty(storage_pwrite(), 0), .member_folder = scratch, .segment_bytes = GIB};
    struct log_branch_info info;
    fake_branch_info(&info, 0);
    assert_ok(writer_open(&options, &writer, &error), error);
    assert_ok(writer_begin(writer, &info, &error), error);
    disk.failing = disk.operations + 1;
    cr_assert_eq(writer_sync(writer, &error), -ENOSPC);
    assert_says(error.text, "cannot sync");

    cr_assert_eq(writer_sync(writer, &error), -ENOSPC);
    cr_assert_eq(writer_commit(writer, &(struct log_cut){0}, NULL, 0, &error), -ENOSPC);
    cr_assert_eq(disk.operations, disk.failing);
    writer_close(writer);
}

Test(storage, a_run_appears_whole_or_not_at_all)
{
    struct run_record run = {1, "leader", "/", (char *[]){"train", NULL},
                             .environment = (char *[]){NULL}};
    for (unsigned nth = 1;; nth++) {
        char folder[PATH_MAX];
        struct enrolment enrolment = {
            in_scratch("a/b"), "job", &run, "train", false, false, false, NULL};
        int status = enrol_member(faulty(storage_pwrite(), nth), &enrolment, folder, &error);
        cr_assert_eq(status, disk.operations < nth ? 0 : -ENOSPC, "operation %u", nth);

        struct catalog catalog;
        assert_ok(catalog_read(enrolment.dir, &catalog, &error), error);
        cr_assert(catalog.run_count ? catalog.runs->problem_code == 0 : status < 0);
        catalog_release(&catalog);
        if (status == 0)
            break;
        if (access(in_scratch("a"), F_OK) == 0)
            scratch_remove(in_scratch("a"));
    }
}
