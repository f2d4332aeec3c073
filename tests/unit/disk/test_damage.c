/* A log with any byte changed, any file cut short or any file gone restores some epoch exactly, and
 * says so if that is not the newest; or it is refused as damaged, with the file and the offset.
 * TEST_DISK=full tries every byte and length; otherwise they are sampled. */
#include <criterion/criterion.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "logger/catalog.h"
#include "logger/folder.h"
#include "tests/unit/disk/archive.h"
#include "tests/unit/disk/judge.h"
#include "tests/unit/disk/require.h"
#include "tests/unit/logger/support.h"

/* A base and its packs, a revocation, a branch from an older epoch, and regions and blobs
 * throughout. The second ends with a revocation, so that losing its end would bring a revoked epoch
 * back. */
static const char *const scripts[] = {"EOccckcrxoccx", "EOcrx"};

enum verdict {
    NEWEST,
    OLDER,
    REFUSED,
    VERDICT_COUNT
};

enum {
    SAMPLING_STRIDE = 61
};

static char root[PATH_MAX];
static struct story story;
static struct buffer files;
static uint64_t counts[VERDICT_COUNT], wrong;

static void make_root(void)
{
    archive_make_scratch(root);
}

static void remove_root(void)
{
    scratch_remove(root);
    buffer_release(&files);
}

TestSuite(damage, .init = make_root, .fini = remove_root, .timeout = 3600);

/* As pkft-restore does, it needs the run's record for the command. */
static int read_run(struct error *error)
{
    char dir[PATH_MAX];
    struct catalog catalog;
    path_format(dir, NULL, "%s/" STORY_DIR, root);
    int status = catalog_read(dir, &catalog, error);
    if (status < 0)
        return status;
    REQUIRE(catalog.run_count == 1, "%zu runs", catalog.run_count);
    status = error_set(error, catalog.runs->problem_code, "%s", catalog.runs->problem.text);
    catalog_release(&catalog);
    return status;
}

/* Whatever becomes of the newest, --epoch must give no wrong bytes either. */
static int try_other_epochs(const struct log *log, const struct log_epoch *chosen,
                            struct error *error)
{
    size_t count;
    struct error cause;
    const struct log_epoch *epochs = log_epochs(log, &count);
    for (const struct log_epoch *epoch = epochs; epoch != epochs + count; epoch++)
        if (epoch != chosen && !epoch->unrestorable &&
            judge_epoch(&story, log, epoch, &cause) == BROKEN_PROMISE)
            return error_set(error, BROKEN_PROMISE, "%s", cause.text);
    return 0;
}

/* Gives a verdict, or a negative errno. */
static int restore(struct error *error)
{
    char folder[PATH_MAX];
    struct log *log = NULL;
    const struct log_epoch *chosen = NULL;
    int status = read_run(error) ?: log_open(story_member_in(&story, root, folder), &log, error);
    if (status == 0)
        status =
            log_choose_epoch(log, 0, &chosen, error) ?: judge_epoch(&story, log, chosen, error);
    if (log)
        status = try_other_epochs(log, chosen, error) ?: status;
    if (status == 0 && chosen->cut.step != story.floor)
        status = log_loss(log) ? OLDER : error_set(error, BROKEN_PROMISE, "older, with no message");
    log_close(log);
    return status;
}

/* The reader cannot always know a deleted file's name, and then says where the log breaks off. */
static bool names_the_place(const char *text, const char *path, bool is_deleted)
{
    bool has_name = strstr(text, strrchr(path, '/')),
         has_offset = strstr(text, "at offset ") || strstr(text, "after offset ");
    return is_deleted ? has_name || has_offset : has_name && has_offset;
}

static void judge(const char *path, const char *harm, uint64_t at)
{
    struct error error = {""};
    int verdict = restore(&error);
    if (verdict < 0 && exit_code_for(verdict) == EXIT_DAMAGED &&
        names_the_place(error.text, path, access(path, F_OK) < 0))
        verdict = REFUSED;
    if (verdict >= 0)
        counts[verdict]++;
    else if (wrong++ < 20)
        cr_expect_fail("%s, %s %" PRIu64 ": %d: %s", path, harm, at, verdict, error.text);
}

/* Small files, and the ends of large ones, are mostly structure. */
static uint64_t next_place(const struct archived *file, uint64_t at)
{
    bool is_dense = at < 200 || file->length - at < 400;
    return at + (getenv("TEST_DISK") ? 1 : is_dense ? 5 : SAMPLING_STRIDE);
}

static void put(int fd, const char *bytes, size_t length, uint64_t at)
{
    REQUIRE(pwrite(fd, bytes, length, (off_t)at) == (ssize_t)length, "cannot write");
}

/* All of the byte's bits, and then one of them. */
static void flip_each_byte(const char *path, int fd, const struct archived *file)
{
    for (uint64_t at = 0; at < file->length; at = next_place(file, at)) {
        const unsigned char masks[] = {0xff, (unsigned char)(1 << at % 8)};
        for (size_t i = 0; i < (getenv("TEST_DISK") ? COUNT_OF(masks) : 1); i++) {
            put(fd, &(char){(char)(file->bytes[at] ^ masks[i])}, 1, at);
            judge(path, "changed at", at);
        }
        put(fd, file->bytes + at, 1, at);
    }
}

static void cut_at_each_length(const char *path, int fd, const struct archived *file)
{
    REQUIRE(ftruncate(fd, 0) == 0, "%s", path);
    for (uint64_t length = 0, next; length < file->length; length = next) {
        judge(path, "cut to", length);
        next = min_u64(next_place(file, length), file->length);
        put(fd, file->bytes + length, next - length, length);
    }
}

static void remove_file(const char *path, int fd, const struct archived *file)
{
    (void)fd;
    REQUIRE(unlink(path) == 0, "%s", path);
    judge(path, "deleted, of length", file->length);
    archive_unpack(&files, root);
}

static void write_log(const char *script)
{
    struct error error;
    archive_unpack(&(struct buffer){0}, root);
    story_start(&story, storage_pwrite(), root);
    cr_assert_eq(story_tell(&story, script, &error), 0, "%s", error.text);
    cr_assert_eq(restore(&error), NEWEST, "%s", error.text);
    files.length = 0;
    archive_read_folder(root, &files);
}

static void harm_each_file(const char *what,
                           void (*harm)(const char *path, int fd, const struct archived *file))
{
    for (size_t i = 0; i < COUNT_OF(scripts); i++) {
        write_log(scripts[i]);
        struct archived file;
        for (size_t at = 0; archive_next(&files, &at, &file);) {
            char path[PATH_MAX];
            path_format(path, NULL, "%s/%s", root, file.path);
            int fd = file.is_folder ? -1 : open(path, O_WRONLY);
            REQUIRE(fd >= 0 || file.is_folder, "%s", path);
            if (fd >= 0) {
                harm(path, fd, &file);
                close(fd);
            }
        }
    }
    printf("%s: the newest epoch %" PRIu64 ", an older one with a message %" PRIu64
           ", refused %" PRIu64 ", anything else %" PRIu64 "\n",
           what, counts[NEWEST], counts[OLDER], counts[REFUSED], wrong);
    cr_assert(wrong == 0 && counts[NEWEST] && counts[OLDER] && counts[REFUSED]);
}

Test(damage, a_changed_byte_never_gives_wrong_bytes)
{
    harm_each_file("changed bytes", flip_each_byte);
}

Test(damage, a_file_that_is_cut_short_never_gives_wrong_bytes)
{
    harm_each_file("cut files", cut_at_each_length);
}

Test(damage, a_small_log_that_claims_terabytes_is_refused_before_memory_is_taken_for_them)
{
    char folder[PATH_MAX];
    struct error error;
    struct log *log;
    struct log_extent vast = fake_extent(9, UINT64_C(1) << 32);
    story_start(&story, storage_pwrite(), root);
    cr_assert_eq(story_tell(&story, "EOc", &error), 0, "%s", error.text);
    cr_assert_eq(writer_commit(story.writer, &(struct log_cut){0}, &vast, 1, &error), 0);
    writer_close(story.writer);

    cr_assert_eq(log_open(story_member_in(&story, root, folder), &log, &error), 0);
    cr_assert_eq(log_verify(log, NULL, NULL, &error), -EBADMSG);
    cr_assert(strstr(error.text, "more pages than the log holds"), "%s", error.text);
    log_close(log);
}

Test(damage, a_deleted_file_never_gives_wrong_bytes)
{
    harm_each_file("deleted files", remove_file);
}
