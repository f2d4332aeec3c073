/* Logs that were cut short, changed, or written by a newer pkft: an exact epoch or a refusal. */
#include <criterion/criterion.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "logger/appender.h"
#include "logger/index.h"
#include "tests/unit/logger/sample.h"

/* Less than the size of any checksum or offset, and no divisor of their alignment. */
enum {
    FLIP_STRIDE = 7
};

static const char *const segment_files[] = {"000001-000001.seg", "000001-000002.seg",
                                            "000002-000001.seg", "000002-000002.seg"};
static struct error error;

static void write_sample(void)
{
    struct sample_progress progress;
    scratch_setup();
    assert_ok(sample_write(storage_pwrite(), scratch, &progress, &error), error);
    /* As a power failure may leave it. test_owners.c covers what the head adds. */
    cr_assert_eq(unlink(in_scratch("head")), 0);
}

TestSuite(damage, .init = write_sample, .fini = scratch_teardown, .timeout = 240);

static off_t file_bytes(const char *path)
{
    struct stat file;
    cr_assert_eq(stat(path, &file), 0);
    return file.st_size;
}

static void flip(int fd, off_t offset)
{
    unsigned char byte = 0;
    bool done = pread(fd, &byte, 1, offset) == 1;
    byte ^= 1 << (offset % 8);
    if (!done || pwrite(fd, &byte, 1, offset) != 1)
        cr_assert_fail("cannot flip a byte");
}

static uint64_t commit_end(const struct log *log, uint64_t number)
{
    const struct record *commit = &records_of(log, log_find_epoch(log, number))->commit;
    return record_end(&commit->header, commit->offset);
}

Test(damage, a_tail_cut_at_any_length_leaves_the_epochs_before_it)
{
    struct log *log = open_log(scratch);
    const char *path = in_scratch(segment_files[3]);
    uint64_t ends[SAMPLE_EPOCHS + 1] = {0};
    for (uint64_t number = 1; number <= SAMPLE_EPOCHS; number++)
        if (strcmp(records_of(log, log_find_epoch(log, number))->commit.segment->path, path) == 0)
            ends[number] = commit_end(log, number);
    log_close(log);
    cr_assert(ends[5] && !ends[4], "the last segment must hold epochs 5 and 6");

    size_t count = 0, checked = 0;
    for (off_t length = file_bytes(path); length >= (off_t)sizeof(struct segment_header);
         length--) {
        if (truncate(path, length) < 0 || log_open(scratch, &log, &error) < 0)
            cr_assert_fail("at %ld: %s", length, error.text);
        log_epochs(log, &count);
        if (count != 4u + ((uint64_t)length >= ends[5]) + ((uint64_t)length >= ends[6]))
            cr_assert_fail("%zu epochs at length %ld", count, length);
        if (count != checked)
            assert_ok(sample_check_all(log, &error), error);
        checked = count;
        log_close(log);
    }
    cr_assert_eq(count, 4);
}

/* Returns whether the change was noticed. */
static bool read_changed_log(const char *file)
{
    struct log *log;
    int status = log_open(scratch, &log, &error);
    bool torn = false;
    if (status == 0) {
        const struct log_epoch *newest = log_find_epoch(log, SAMPLE_EPOCHS);
        if (!newest || !newest->unrestorable || !log_find_epoch(log, 3)->unrestorable)
            cr_assert_fail("a change in %s lost an epoch or a revocation", file);
        torn = log->branches.items[0].torn || log->branches.items[1].torn;
        status = sample_check_all(log, &error);
    }
    log_close(log);
    if (status < 0 &&
        (status != -EBADMSG || !strstr(error.text, file) || !strstr(error.text, "at offset")))
        cr_assert_fail("a change in %s gave %d: %s", file, status, error.text);
    return status < 0 || torn;
}

Test(damage, a_flipped_byte_is_noticed_and_never_gives_wrong_bytes)
{
    for (size_t i = 0; i < COUNT_OF(segment_files); i++) {
        const char *path = in_scratch(segment_files[i]);
        int fd = open(path, O_RDWR);
        for (off_t offset = 0, end = file_bytes(path); offset < end; offset += FLIP_STRIDE) {
            flip(fd, offset);
            if (!read_changed_log(segment_files[i]))
                cr_assert_fail("offset %ld of %s is not checked", offset, segment_files[i]);
            flip(fd, offset);
        }
        close(fd);
    }
    cr_assert_not(read_changed_log("nothing"));
}

Test(damage, a_damaged_last_commit_is_a_torn_tail)
{
    const char *path = in_scratch(segment_files[3]);
    struct log *log = open_log(scratch);
    off_t end = (off_t)commit_end(log, 6);
    log_close(log);
    int fd = open(path, O_RDWR);
    cr_assert_eq(ftruncate(fd, end), 0);
    flip(fd, end - 1);
    close(fd);

    log = open_log(scratch);
    cr_assert(log_find_epoch(log, 5) && !log_find_epoch(log, 6));
    assert_says(log->branches.items[1].torn, segment_files[3]);
    log_close(log);
}

Test(damage, a_copy_of_the_log_in_its_tail_is_not_taken_for_records)
{
    const char *path = in_scratch(segment_files[3]);
    struct buffer content = {0};
    cr_assert_eq(buffer_read_file(&content, path), 0);
    int fd = open(path, O_WRONLY | O_APPEND);
    cr_assert_eq(write_all(fd, content.bytes, content.length), 0);
    close(fd);
    buffer_release(&content);

    struct log *log = open_log(scratch);
    cr_assert(log_find_epoch(log, 6) && log->branches.items[1].torn);
    assert_ok(sample_check_all(log, &error), error);
    log_close(log);
}

Test(damage, a_missing_segment_is_damage_unless_it_is_the_last)
{
    struct log *log;
    for (size_t i = 0; i < 3; i++) {
        cr_assert_eq(rename(in_scratch(segment_files[i]), in_scratch("aside")), 0);
        cr_assert_eq(log_open(scratch, &log, &error), -EBADMSG, "without %s", segment_files[i]);
        cr_assert_eq(rename(in_scratch("aside"), in_scratch(segment_files[i])), 0);
    }
    cr_assert_eq(unlink(in_scratch(segment_files[3])), 0);
    log = open_log(scratch);
    assert_ok(sample_check_all(log, &error), error);
    log_close(log);
}

static void check_every_cut_is_damage(const char *file)
{
    const char *path = in_scratch(file);
    struct log *log;
    for (off_t length = file_bytes(path) - RECORD_ALIGNMENT; length >= 0;
         length -= RECORD_ALIGNMENT)
        if (truncate(path, length) < 0 || log_open(scratch, &log, &error) != -EBADMSG ||
            !strstr(error.text, file))
            cr_assert_fail("at %ld: %s", length, error.text);
}

Test(damage, a_segment_cut_short_within_a_branch_is_damage)
{
    check_every_cut_is_damage(segment_files[2]);
}

Test(damage, an_earlier_branch_cut_short_is_damage)
{
    check_every_cut_is_damage(segment_files[1]);
}

Test(damage, a_damaged_last_commit_of_an_earlier_branch_is_named)
{
    struct log *log = open_log(scratch);
    int fd = open(in_scratch(segment_files[1]), O_RDWR);
    off_t end = (off_t)commit_end(log, 3);
    log_close(log);
    for (off_t offset = end - 1; offset < file_bytes(in_scratch(segment_files[1])); offset++)
        flip(fd, offset);
    close(fd);
    cr_assert_eq(log_open(scratch, &log, &error), -EBADMSG);
    assert_says(error.text, segment_files[1]);
}

Test(damage, segments_of_another_log_are_refused)
{
    struct sample_progress progress;
    struct log *log;
    cr_assert_eq(mkdir(in_scratch("other"), S_IRWXU), 0);
    assert_ok(sample_write(storage_pwrite(), in_scratch("other"), &progress, &error), error);

    cr_assert_eq(rename(in_scratch("other/000002-000002.seg"), in_scratch(segment_files[3])), 0);
    cr_assert_eq(log_open(scratch, &log, &error), -EBADMSG);
    assert_says(error.text, "another log");
    cr_assert_eq(rename(in_scratch("other/000002-000001.seg"), in_scratch(segment_files[2])), 0);
    cr_assert_eq(log_open(scratch, &log, &error), -EBADMSG);
    assert_says(error.text, "resumed is not in the log");
}

Test(damage, a_newer_format_is_refused_as_such)
{
    struct segment_header header;
    int fd = open(in_scratch(segment_files[2]), O_RDWR);
    cr_assert_eq(pread(fd, &header, sizeof header, 0), sizeof header);
    header.version++;
    header.checksum = segment_header_checksum(&header);
    cr_assert_eq(pwrite(fd, &header, sizeof header, 0), sizeof header);
    close(fd);

    struct log *log;
    cr_assert_eq(log_open(scratch, &log, &error), -ENOTSUP);
    assert_says(error.text, "log format 2");
}

/* Adds a branch as another release might write it: with an extra record, an extent that has grown
 * a field, and a commit that lacks its last one. */
static void write_foreign_branch(uint32_t extra_type, bool commit_names_its_records)
{
    struct appender appender = {
        .storage = storage_pwrite(), .folder = scratch, .segment_bytes = GIB};
    struct branch_record branch = {.first_epoch = SAMPLE_EPOCHS + 1};
    struct new_record record = {RECORD_BRANCH, .fixed = {&branch, sizeof branch}};
    assert_ok(appender_start(&appender, 3, &record, &error), error);
    record = (struct new_record){extra_type, .fixed = {"extra", 5}};
    assert_ok(appender_add(&appender, &record, &error), error);

    struct {
        struct log_extent extent;
        uint64_t new_field;
    } wider[] = {{fake_extent(1, 0), 1}, {fake_extent(2, 0), 1}};
    struct table_record table = {COUNT_OF(wider), sizeof *wider};
    record = (struct new_record){RECORD_EXTENTS, .fixed = {&table, sizeof table},
                                 .rest = {wider, sizeof wider}};
    assert_ok(appender_add(&appender, &record, &error), error);

    struct commit_record commit = {.epoch = branch.first_epoch,
                                   .chain = appender.chain,
                                   .extent_count = COUNT_OF(wider),
                                   .cut = {.calls = 5, .flags = CUT_SCANNED}};
    commit.chain.checksum += !commit_names_its_records;
    record = (struct new_record){RECORD_COMMIT,
                                 .fixed = {&commit, offsetof(struct commit_record, cut.flags)}};
    assert_ok(appender_add(&appender, &record, &error), error);
    assert_ok(appender_sync(&appender, &error), error);
    appender_release(&appender);
}

Test(damage, optional_records_and_other_sizes_of_structures_are_accepted)
{
    write_foreign_branch(RECORD_TYPE('x', 't', 'r', 'a'), true);
    struct log *log = open_log(scratch);
    const struct log_epoch *epoch = log_find_epoch(log, SAMPLE_EPOCHS + 1);
    cr_assert(epoch && epoch->cut.calls == 5 && epoch->cut.flags == 0);
    struct log_extent *extents;
    assert_ok(log_read_extents(log, epoch, &extents, &error), error);
    cr_assert_eq(extents[1].id, 2);
    free(extents);
    log_close(log);
}

Test(damage, an_unknown_required_record_needs_a_newer_pkft)
{
    struct log *log;
    write_foreign_branch(RECORD_TYPE('X', 'T', 'R', 'A'), true);
    cr_assert_eq(log_open(scratch, &log, &error), -ENOTSUP);
    assert_says(error.text, "newer pkft");
}

Test(damage, a_commit_must_name_its_own_records)
{
    struct log *log;
    write_foreign_branch(RECORD_TYPE('x', 't', 'r', 'a'), false);
    cr_assert_eq(log_open(scratch, &log, &error), -EBADMSG);
    assert_says(error.text, "names other records");
}
