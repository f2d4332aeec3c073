/* The scratch installation, processes with captured output, and views into a log directory. */
#include "tests/unit/restore/harness.h"

#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/buffer.h"
#include "common/checksum.h"
#include "common/clock.h"

char scratch[PATH_MAX], log_dir[PATH_MAX], actor[PATH_MAX];
const char *prefix = "usr";

static ARRAY(char *) texts;
static ARRAY(json_t *) documents;

static char *kept(char *text)
{
    if (!text || ARRAY_PUSH(&texts, text) < 0)
        abort();
    return text;
}

char *formatted(const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return kept(length < 0 ? NULL : text);
}

static void install(const char *build, const char *from, const char *to)
{
    int source = open(formatted("%s/%s", build, from), O_RDONLY);
    int target = open(formatted("%s/%s", prefix, to), O_WRONLY | O_CREAT, 0755);
    cr_assert(source >= 0 && target >= 0, "cannot install %s", from);
    while (sendfile(target, source, NULL, GIB) > 0)
        continue;
    close(source);
    close(target);
}

static void forget_settings(void)
{
    for (size_t i = 0; environ[i];) {
        const char *entry = environ[i];
        if (strncmp(entry, "PKFT_", 5) == 0 || strncmp(entry, "CUDA_", 5) == 0 ||
            strncmp(entry, "SLURM_", 6) == 0 || strncmp(entry, "LD_PRELOAD=", 11) == 0)
            unsetenv(formatted("%.*s", (int)strcspn(entry, "="), entry));
        else
            i++;
    }
}

void harness_begin(void)
{
    const char *build = getenv("TEST_BUILDDIR");
    cr_assert_not_null(build, "run this through make check");
    forget_settings();
    /* The marker is preloaded ahead of the actor's own sanitizer runtime. */
    setenv("ASAN_OPTIONS", "abort_on_error=1:verify_asan_link_order=0", 1);
    umask(022);

    char created[PATH_MAX];
    scratch_create(created);
    cr_assert(realpath(created, scratch) && chdir(scratch) == 0);
    snprintf(log_dir, sizeof log_dir, "%s", formatted("%s/pkft-log", scratch));
    snprintf(actor, sizeof actor, "%s/tests/unit/restore/actor", build);
    mkdir(prefix, 0755);
    mkdir(formatted("%s/bin", prefix), 0755);
    mkdir(formatted("%s/lib", prefix), 0755);
    install(build, "bin/pkft-run", "bin/pkft-run");
    install(build, "bin/pkft-restore", "bin/pkft-restore");
    install(build, "bin/pkft-inspect", "bin/pkft-inspect");
    install(build, "bin/pkft-ctl", "bin/pkft-ctl");
    install(build, "tests/unit/restore/libmarker.so", "lib/libpkft.so");
}

void harness_end(void)
{
    scratch_remove(scratch);
    for (size_t i = 0; i < texts.count; i++)
        free(texts.items[i]);
    for (size_t i = 0; i < documents.count; i++)
        json_decref(documents.items[i]);
    free(texts.items);
    free(documents.items);
}

static int capture_file(void)
{
    int fd = memfd_create("output", MFD_CLOEXEC);
    cr_assert(fd >= 0 && fcntl(fd, F_SETFL, O_APPEND) == 0);
    return fd;
}

struct process start(char *const *words)
{
    const char *path =
        words[0][0] == '/' ? words[0] : formatted("%s/%s/bin/%s", scratch, prefix, words[0]);
    struct process process = {.out_fd = capture_file(), .err_fd = capture_file()};
    process.pid = fork();
    if (process.pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        /* A shell starts a background job, such as this test, with these ignored. */
        signal(SIGINT, SIG_DFL);
        signal(SIGHUP, SIG_DFL);
        dup2(process.out_fd, STDOUT_FILENO);
        dup2(process.err_fd, STDERR_FILENO);
        execv(path, words);
        abort();
    }
    cr_assert_gt(process.pid, 0);
    return process;
}

static const char *contents(int fd)
{
    struct buffer text = {0};
    buffer_read_file(&text, formatted("/proc/self/fd/%d", fd));
    return kept(text.bytes);
}

struct result finish(struct process process)
{
    int status;
    cr_assert_eq(waitpid(process.pid, &status, 0), process.pid);
    struct result result = {.status = WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status),
                            .out = contents(process.out_fd),
                            .err = contents(process.err_fd)};
    close(process.out_fd);
    close(process.err_fd);
    return result;
}

int await(int fd, const char *text)
{
    const char *found;
    while (!(found = strstr(contents(fd), text)))
        clock_sleep_ns(5 * MILLISECOND);
    return (int)strtol(found + strlen(text), NULL, 10);
}

const char *make_run(const char *name, unsigned epochs, char *const *command)
{
    char member[PATH_MAX];
    fake_run(log_dir, name, command, scratch, (char *[]){NULL}, epochs, member);
    return formatted("%s", member);
}

json_t *parsed(const char *text)
{
    json_error_t error;
    json_t *document = json_loads(text, JSON_REJECT_DUPLICATES, &error);
    cr_assert_not_null(document, "%s in:\n%s", error.text, text);
    cr_assert_eq(ARRAY_PUSH(&documents, document), 0);
    return document;
}

const char *at(json_t *document, const char *path)
{
    char *rest = formatted("%s", path);
    for (char *step; document && (step = strsep(&rest, "/"));)
        document = json_is_array(document) ? json_array_get(document, strtoul(step, NULL, 10))
                                           : json_object_get(document, step);
    return document ? kept(json_dumps(document, JSON_COMPACT | JSON_ENCODE_ANY)) : "absent";
}

const char *shown(const char *name, const char *path)
{
    struct result result = RUN("pkft-inspect", "show", "--json", "--name", (char *)name, log_dir);
    cr_assert_eq(result.status, 0, "%s", result.err);
    return at(parsed(result.out), path);
}

static struct {
    const char *largest;
    off_t largest_bytes;
    uint64_t signature;
} walked;

static int visit(const char *path, const struct stat *file, int type, struct FTW *place)
{
    (void)place;
    if (type == FTW_F && file->st_size > walked.largest_bytes) {
        walked.largest = formatted("%s", path);
        walked.largest_bytes = file->st_size;
    }
    uint64_t facts[] = {file->st_ino, (uint64_t)file->st_size, (uint64_t)file->st_ctim.tv_sec,
                        (uint64_t)file->st_ctim.tv_nsec};
    walked.signature += checksum(path, strlen(path), checksum(facts, sizeof facts, 0));
    return 0;
}

static void walk(const char *folder)
{
    memset(&walked, 0, sizeof walked);
    cr_assert_eq(nftw(folder, visit, 8, FTW_PHYS), 0);
}

const char *segment_of(const char *member)
{
    walk(member);
    return walked.largest;
}

uint64_t log_dir_signature(void)
{
    walk(log_dir);
    return walked.signature;
}

void flip_byte(const char *path, off_t offset)
{
    unsigned char byte = 0;
    int fd = open(path, O_RDWR);
    cr_assert_eq(pread(fd, &byte, 1, offset), 1);
    byte ^= 0xff;
    cr_assert_eq(pwrite(fd, &byte, 1, offset), 1);
    close(fd);
}
