/* The real pkft-logd, driven through a channel by a fake program that lives on. */
#include <criterion/criterion.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/checksum.h"
#include "common/clock.h"
#include "logger/catalog.h"
#include "logger/folder.h"
#include "logger/owner.h"
#include "logger/request.h"
#include "tests/unit/logger/sample.h"

TestSuite(daemon, .init = scratch_setup, .fini = scratch_teardown, .timeout = 240);

static struct error error;
static struct fake_program program;

/* With one epoch of extent 1, whose 4 pages are zero but for the first. */
static void start_with_an_epoch(const char *dir)
{
    assert_ok(fake_start(&program, dir, "job", &error), error);
    fake_begin(&program);
    fake_allocate(&program, 1, 4);
    fake_write(&program, 1, 0, 1);
    assert_ok(fake_commit(&program, &error), error);
}

static struct log *open_verified(const char *dir, size_t epoch_count)
{
    struct log *log = open_log(only_member(dir));
    size_t count;
    log_epochs(log, &count);
    cr_assert_eq(count, epoch_count);
    assert_ok(log_verify(log, NULL, NULL, &error), error);
    return log;
}

static enum member_state state_now(void)
{
    struct member_status status;
    assert_ok(catalog_member_status(only_member(scratch), &status, &error), error);
    return status.state;
}

static const char *last_note(const struct log *log)
{
    size_t count;
    const struct log_note *notes = log_notes(log, &count);
    return count ? notes[count - 1].text : "";
}

Test(daemon, logs_more_than_its_rings_hold)
{
    enum {
        PAGES = CHANNEL_PAGE_SLOTS + 1000,
        TAPE_WORDS = CHANNEL_MESSAGE_BYTES / 3
    };
    static uint32_t tape[TAPE_WORDS];
    for (uint32_t i = 0; i < TAPE_WORDS; i++)
        tape[i] = i;
    start_with_an_epoch(scratch);
    fake_allocate(&program, 2, PAGES);
    fake_tape(&program, tape, sizeof tape);
    for (uint32_t page = 0; page < PAGES; page += 3) {
        fake_write(&program, 2, page, page + 1);
        fake_send_page(&program, (struct page_tag){0, 0, PAGE_SKIPPED}, 0);
    }
    assert_ok(fake_commit(&program, &error), error);
    fake_stop(&program, false);

    struct log *log = open_verified(scratch, 2);
    struct buffer read = {0};
    assert_ok(log_read_tape(log, log_find_epoch(log, 2), &read, &error), error);
    cr_assert(read.length == sizeof tape && memcmp(read.bytes, tape, sizeof tape) == 0);
    buffer_release(&read);
    log_close(log);
}

Test(daemon, takes_a_commit_that_is_larger_than_the_ring)
{
    start_with_an_epoch(scratch);
    for (uint64_t id = 2; id <= 150000; id++)
        fake_allocate(&program, id, 0);
    assert_ok(fake_commit(&program, &error), error);
    fake_stop(&program, false);
    struct log *log = open_verified(scratch, 2);
    cr_assert_eq(log_find_epoch(log, 2)->extent_count, 150000);
    log_close(log);
}

static void wait_for_note(const char *text)
{
    for (bool seen = false; !seen; clock_sleep_ns(5 * MILLISECOND)) {
        struct log *log = open_log(only_member(scratch));
        seen = strcmp(last_note(log), text) == 0;
        log_close(log);
    }
}

Test(daemon, a_commit_waits_for_its_pages_and_later_tape_is_not_its_own)
{
    start_with_an_epoch(scratch);
    fake_tape(&program, "before", 6);
    program.extents.items->seeds[1] = 7;
    fake_send_commit(&program, program.page_position + 1);
    fake_tape(&program, "later", 5);
    fake_note(&program, NOTE_KERNEL_OPAQUE, "gemm\tno PTX");
    wait_for_note("gemm\tno PTX");
    cr_assert_eq(load_acquire(&program.header->durable_commits), 1);

    fake_write(&program, 1, 1, 7);
    assert_ok(fake_wait_durable(&program, &error), error);
    assert_ok(fake_commit(&program, &error), error);
    fake_stop(&program, false);
    struct log *log = open_verified(scratch, 3);
    cr_assert(log_find_epoch(log, 2)->tape_bytes == 6 && log_find_epoch(log, 3)->tape_bytes == 5);
    log_close(log);
}

Test(daemon, a_revocation_covers_a_commit_that_is_still_waiting)
{
    start_with_an_epoch(scratch);
    assert_ok(fake_commit(&program, &error), error);
    fake_send_commit(&program, program.page_position + 1);
    fake_revoke(&program, 2, "missed");
    fake_write(&program, 1, 0, 1);
    assert_ok(fake_wait_durable(&program, &error), error);
    assert_ok(fake_commit(&program, &error), error);
    fake_stop(&program, false);

    struct log *log = open_verified(scratch, 4);
    for (uint64_t number = 1; number <= 4; number++)
        cr_assert_eq(log_find_epoch(log, number)->unrestorable != NULL, number == 2 || number == 3);
    log_close(log);
}

Test(daemon, notes_and_revocations_behind_commits_that_never_complete_are_kept)
{
    start_with_an_epoch(scratch);
    fake_send_commit(&program, program.page_position + 1);
    fake_send_commit(&program, program.page_position + 2);
    fake_revoke(&program, UINT64_MAX, "missed");
    fake_note(&program, NOTE_PROTECTION_ENDED, "the device is lost");
    fake_stop(&program, false);

    struct log *log = open_verified(scratch, 1);
    cr_assert_str_eq(log_find_epoch(log, 1)->unrestorable, "revoked: missed");
    cr_assert_str_eq(last_note(log), "the device is lost");
    log_close(log);
}

static uint64_t file_checksum(const char *name)
{
    char path[PATH_MAX];
    struct buffer content = {0};
    path_format(path, NULL, "%s/%s", only_member(scratch), name);
    cr_assert_eq(buffer_read_file(&content, path), 0);
    uint64_t sum = checksum(content.bytes, content.length, 0);
    buffer_release(&content);
    return sum;
}

static int count_file(void *count, const char *name, struct error *unused)
{
    (void)name;
    (void)unused;
    ++*(unsigned *)count;
    return 0;
}

static unsigned file_count(void)
{
    unsigned count = 0;
    assert_ok(folder_visit(only_member(scratch), count_file, &count, &error), error);
    return count;
}

Test(daemon, a_resume_changes_nothing_until_it_begins_and_no_old_file_ever)
{
    start_with_an_epoch(scratch);
    cr_assert_eq(state_now(), MEMBER_RUNNING);
    fake_write(&program, 1, 1, 2);
    assert_ok(fake_commit(&program, &error), error);
    fake_stop(&program, true);
    cr_assert_eq(state_now(), MEMBER_FINISHED);
    uint64_t before = file_checksum("000001-000001.seg");
    unsigned files = file_count();

    assert_ok(fake_resume(&program, only_member(scratch), 1, &error), error);
    fake_stop(&program, false);
    cr_assert(file_checksum("000001-000001.seg") == before && file_count() == files);
    cr_assert_eq(state_now(), MEMBER_FINISHED);

    assert_ok(fake_resume(&program, only_member(scratch), 1, &error), error);
    fake_begin(&program);
    fake_write(&program, 1, 2, 3);
    assert_ok(fake_commit(&program, &error), error);
    fake_revoke(&program, 5, "only this channel's epochs");
    fake_stop(&program, false);
    cr_assert(file_checksum("000001-000001.seg") == before && file_count() == files + 1);
    cr_assert_eq(state_now(), MEMBER_UNFINISHED);

    struct log *log = open_verified(scratch, 3);
    cr_assert(log_find_epoch(log, 3)->parent == 1 && log_find_epoch(log, 3)->unrestorable);
    cr_assert(!log_find_epoch(log, 1)->unrestorable && !log_find_epoch(log, 2)->unrestorable);
    log_close(log);
}

Test(daemon, a_member_that_runs_afresh_keeps_its_history_and_builds_on_none_of_it)
{
    start_with_an_epoch(scratch);
    fake_tape(&program, "old", 3);
    assert_ok(fake_commit(&program, &error), error);
    fake_stop(&program, true);
    uint64_t before = file_checksum("000001-000001.seg");

    struct channel_request request = {.magic = CHANNEL_MAGIC, .pid = (uint64_t)getpid()};
    path_format(request.resume_member, NULL, "%s", only_member(scratch));
    assert_ok(fake_launch(&program, &request, &error), error);
    fake_begin(&program);
    fake_allocate(&program, 1, 2);
    assert_ok(fake_commit(&program, &error), error);
    fake_stop(&program, false);

    struct log *log = open_verified(scratch, 3);
    const struct log_epoch *epoch;
    assert_ok(log_choose_epoch(log, 0, &epoch, &error), error);
    cr_assert(epoch->number == 3 && epoch->parent == 0 && epoch->total_tape_bytes == 0);
    cr_assert(file_checksum("000001-000001.seg") == before && state_now() == MEMBER_UNFINISHED);
    log_close(log);
}

Test(daemon, a_member_has_one_owner_until_its_daemon_dies)
{
    struct fake_program second;
    start_with_an_epoch(scratch);
    cr_assert_eq(fake_resume(&second, only_member(scratch), 1, &error), -EBUSY);
    assert_says(error.text, only_member(scratch));
    cr_assert_eq(pthread_mutex_trylock(&program.header->daemon_alive), EBUSY);

    kill(program.daemon, SIGKILL);
    cr_assert_eq(pthread_mutex_lock(&program.header->daemon_alive), EOWNERDEAD);
    pthread_mutex_unlock(&program.header->daemon_alive);
    fake_stop(&program, false);
    assert_ok(fake_resume(&second, only_member(scratch), 1, &error), error);
    fake_stop(&second, false);
}

Test(daemon, outlives_the_signals_that_are_sent_to_a_job)
{
    static const int signals[] = {SIGINT, SIGHUP, SIGTERM, SIGPIPE, SIGXFSZ, SIGUSR1};
    start_with_an_epoch(scratch);
    cr_assert_eq(getsid(program.daemon), program.daemon);
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        kill(program.daemon, signals[i]);
    assert_ok(fake_commit(&program, &error), error);
    fake_stop(&program, false);
}

static mode_t mode_of(const char *folder, const char *name)
{
    char path[PATH_MAX];
    struct stat file;
    path_format(path, NULL, "%s/%s", folder, name);
    cr_assert_eq(stat(path, &file), 0, "%s", path);
    return file.st_mode & ALLPERMS;
}

Test(daemon, everything_is_private_whatever_the_umask)
{
    umask(0);
    start_with_an_epoch(in_scratch("new/logs/"));
    fake_stop(&program, true);
    const char *member = only_member(in_scratch("new/logs"));
    const char *const folders[] = {".", "..", "../..", "../../.."};
    const char *const files[] = {"lock", "000001-000001.seg", "000001.finished", "../run"};
    for (size_t i = 0; i < COUNT_OF(files); i++)
        cr_assert(mode_of(member, folders[i]) == 0700 && mode_of(member, files[i]) == 0600);
}

Test(daemon, a_request_that_cannot_be_met_names_the_path_and_the_cause)
{
    fclose(fopen(in_scratch("file"), "w"));
    cr_assert_eq(fake_start(&program, in_scratch("file/logs"), "", &error), -ENOTDIR);
    assert_says(error.text, in_scratch("file/logs: Not a directory"));
    cr_assert_eq(fake_start(&program, scratch, "../up", &error), -EINVAL);
    cr_assert_eq(fake_start(&program, "relative", "", &error), -EPROTO);
    cr_assert_eq(fake_resume(&program, scratch, 1, &error), -ENOENT);
    cr_assert_neq(access(in_scratch("lock"), F_OK), 0);

    start_with_an_epoch(scratch);
    fake_stop(&program, false);
    cr_assert_eq(fake_resume(&program, only_member(scratch), 2, &error), -ENOENT);
    assert_says(error.text, "no epoch 2");
}

Test(daemon, a_write_that_fails_is_reported_and_earlier_epochs_stay)
{
    start_with_an_epoch(scratch);
    struct rlimit limit = {64 * KIB, 64 * KIB};
    cr_assert_eq(prlimit(program.daemon, RLIMIT_FSIZE, &limit, NULL), 0);
    fake_allocate(&program, 2, 100);
    for (uint32_t page = 0; page < 100; page++)
        fake_write(&program, 2, page, 1);
    cr_assert_eq(fake_commit(&program, &error), -EFBIG);
    assert_says(error.text, "000001-000001.seg: File too large");
    cr_assert_eq(state_now(), MEMBER_UNFINISHED);
    fake_stop(&program, false);
    log_close(open_verified(scratch, 1));
}

static void send_unknown_type(void)
{
    fake_send(&program, 99, NULL, 0);
}

static void send_second_begin(void)
{
    fake_begin(&program);
}

static void send_huge_tape(void)
{
    fake_send_bytes(&program, &(struct channel_message){CHANNEL_TAPE, UINT32_MAX}, 8);
}

static void send_short_commit(void)
{
    fake_send(&program, CHANNEL_COMMIT, "short", 5);
}

static void send_note_with_nul(void)
{
    fake_send(&program, CHANNEL_NOTE, "\1\0\0\0\0\0\0\0a\0b", 11);
}

static void send_commit_of_the_past(void)
{
    fake_send_commit(&program, 0);
}

static void send_falling_ids(void)
{
    fake_allocate(&program, 5, 1);
    fake_allocate(&program, 4, 1);
    fake_send_commit(&program, program.page_position);
}

static void send_page_out_of_range(void)
{
    fake_send_page(&program, (struct page_tag){1, UINT32_MAX, PAGE_DATA}, 1);
    fake_send_commit(&program, program.page_position);
}

static void send_page_of_no_extent(void)
{
    fake_send_page(&program, (struct page_tag){0, 0, PAGE_ZERO}, 0);
}

static void send_unknown_content(void)
{
    fake_send_page(&program, (struct page_tag){1, 0, 0}, 0);
}

static void overfill_page_ring(void)
{
    ring_publish(channel_pages(program.header).ring, UINT64_MAX);
}

static void overfill_message_ring(void)
{
    ring_publish(program.messages.ring, 0);
}

Test(daemon, invalid_input_ends_protection_with_a_reason_and_a_sound_log)
{
    static const struct {
        void (*send)(void);
        const char *reason;
    } cases[] = {
        {send_unknown_type, "unknown type 99"},  {send_second_begin, "first message"},
        {send_huge_tape, "4294967295 bytes"},    {send_short_commit, "5 bytes"},
        {send_note_with_nul, "holds a NUL"},     {send_commit_of_the_past, "end at 0"},
        {send_falling_ids, "do not rise"},       {send_page_out_of_range, "beyond extent 1"},
        {send_page_of_no_extent, "extent 0"},    {send_unknown_content, "unknown content"},
        {overfill_page_ring, "page ring holds"}, {overfill_message_ring, "message ring holds"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *dir = in_scratch("logs");
        start_with_an_epoch(dir);
        cases[i].send();
        cr_assert_eq(fake_wait_failure(&program, &error), -EPROTO, "%s", cases[i].reason);
        assert_says(error.text, cases[i].reason);
        fake_stop(&program, false);
        struct log *log = open_verified(dir, 1);
        assert_says(last_note(log), cases[i].reason);
        log_close(log);
        scratch_remove(dir);
    }
}

Test(daemon, serves_no_process_that_does_not_share_its_channel)
{
    struct channel_request request = {.magic = CHANNEL_MAGIC, .pid = (uint64_t)getppid()};
    path_format(request.dir, NULL, "%s", scratch);
    path_format(request.start_directory, NULL, "%s", scratch);
    cr_assert_eq(fake_launch(&program, &request, &error), -EPERM);
    assert_says(error.text, "only the program that started it");
}

Test(daemon, regions_and_a_blob_wait_behind_the_commit_before_them)
{
    static char blob[CHANNEL_MESSAGE_BYTES / 2] = "state";
    struct log_region region = {.extent = 1, .name = "cache"}, *regions;
    start_with_an_epoch(scratch);
    fake_send_commit(&program, program.page_position + 1);
    fake_send(&program, CHANNEL_REGIONS, &region, sizeof region);
    fake_send(&program, CHANNEL_BLOB, blob, sizeof blob);
    fake_write(&program, 1, 0, 1);
    for (unsigned i = 0; i < 2; i++)
        assert_ok(fake_commit(&program, &error), error);
    fake_stop(&program, false);

    size_t count;
    struct buffer read = {0};
    struct log *log = open_verified(scratch, 4);
    const struct log_epoch *epochs = log_epochs(log, &count);
    cr_assert(!epochs[1].region_count && !epochs[1].blob_bytes && !epochs[3].blob_bytes);
    assert_ok(log_read_blob(log, &epochs[2], &read, &error), error);
    assert_ok(log_read_regions(log, &epochs[3], &regions, &error), error);
    cr_assert(read.length == sizeof blob && memcmp(read.bytes, blob, sizeof blob) == 0);
    cr_assert_str_eq(regions->name, "cache");
    buffer_release(&read);
    free(regions);
    log_close(log);
}

Test(daemon, answers_requests_to_cut_and_to_prune_what_was_released)
{
    start_with_an_epoch(scratch);
    const char *member = only_member(scratch);
    cr_assert_str_eq(program.header->member_folder, member);
    for (uint64_t count = 1; count <= 2; count++) {
        assert_ok(request_send(member, REQUEST_CUT, 60 * SECOND, &error), error);
        cr_assert_eq(load_acquire(&program.header->cut_requests), count);
    }
    fake_send(&program, CHANNEL_RELEASE, &(uint64_t){2}, sizeof(uint64_t));
    for (program.cut.step = 1; program.cut.step <= 4; program.cut.step++)
        assert_ok(fake_commit(&program, &error), error);
    assert_ok(request_send(member, REQUEST_PRUNE, 60 * SECOND, &error), error);
    log_close(open_verified(scratch, 3));
    fake_stop(&program, false);
    cr_assert_eq(request_send(member, REQUEST_CUT, 60 * SECOND, &error), -ESRCH);
}

Test(daemon, one_that_was_stopped_and_evicted_wakes_to_find_that_it_is_fenced)
{
    struct fake_program heir;
    start_with_an_epoch(scratch);
    kill(program.daemon, SIGSTOP);
    assert_ok(owner_evict(only_member(scratch), 1, &error), error);
    assert_ok(fake_resume(&heir, only_member(scratch), 1, &error), error);
    cr_assert(heir.header->generation == 2 && heir.header->first_epoch == 2);
    fake_begin(&heir);
    assert_ok(fake_commit(&heir, &error), error);
    fake_stop(&heir, false);

    kill(program.daemon, SIGCONT);
    cr_assert_eq(fake_commit(&program, &error), -ESTALE);
    fake_stop(&program, true);
    cr_assert_eq(state_now(), MEMBER_UNFINISHED);
    log_close(open_verified(scratch, 2));
}

Test(daemon, nothing_is_accepted_before_the_branch_begins)
{
    assert_ok(fake_start(&program, scratch, "job", &error), error);
    fake_tape(&program, "early", 5);
    cr_assert_eq(fake_wait_failure(&program, &error), -EPROTO);
    fake_stop(&program, false);
    log_close(open_verified(scratch, 0));
}
