/* The fake program, and the runs that tests write without one. */
#include "tests/unit/logger/support.h"

#include <errno.h>
#include <ftw.h>
#include <inttypes.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/buffer.h"
#include "common/clock.h"
#include "logger/enrol.h"
#include "logger/folder.h"
#include "logger/reader.h"
#include "logger/run_name.h"
#include "logger/writer.h"

#define PATIENCE_NS (30 * SECOND)
#define FAKE_BASE_ADDRESS UINT64_C(0x200000000000)

static void require(bool condition, const char *what)
{
    if (condition)
        return;
    fprintf(stderr, "test support: %s\n", what);
    abort();
}

void scratch_create(char path[PATH_MAX])
{
    const char *parent = getenv("TMPDIR");
    char made[PATH_MAX];
    snprintf(made, sizeof made, "%s/pkft-test-XXXXXX", parent && *parent ? parent : "/tmp");
    require(mkdtemp(made) && realpath(made, path), "cannot create a scratch folder");
}

static int remove_entry(const char *path, const struct stat *file, int kind, struct FTW *walk)
{
    (void)file;
    (void)kind;
    (void)walk;
    return remove(path);
}

void scratch_remove(const char *path)
{
    require(nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS) == 0, "cannot remove a folder");
}

/* The first word is the seed, which is how a resume learns it again. */
void fake_page_fill(uint64_t seed, void *page)
{
    uint64_t words[PAGE_BYTES / 8] = {seed};
    for (size_t i = 1; seed && i < COUNT_OF(words); i++)
        words[i] = digest_mix(words[i - 1] + i);
    memcpy(page, words, sizeof words);
}

void fake_branch_info(struct log_branch_info *info, uint64_t key_seed)
{
    *info = (struct log_branch_info){.mode = LOG_MODE_REPLAY,
                                     .tape_version = 1,
                                     .fingerprint_version = FINGERPRINT_VERSION,
                                     .compute_capability = 80,
                                     .device_name = "Fake GPU"};
    fake_page_fill(2 * key_seed + 1, info->key.words[0]);
    fake_page_fill(2 * key_seed + 2, info->key.words[1]);
}

void fake_digest_add(struct digest *digest, const struct fingerprint_key *key, uint64_t extent,
                     uint32_t page, uint64_t seed)
{
    char bytes[PAGE_BYTES];
    fake_page_fill(seed, bytes);
    digest_add(digest, extent, page, fingerprint_page(key, bytes));
}

struct log_extent fake_extent(uint64_t id, uint64_t pages)
{
    return (struct log_extent){id, FAKE_BASE_ADDRESS + id * GIB, pages * PAGE_BYTES,
                               EXTENT_ALLOCATION, 0};
}

static int map_channel(struct fake_program *program)
{
    int fd = memfd_create("channel", MFD_CLOEXEC);
    require(fd >= 0 && ftruncate(fd, (off_t)channel_bytes()) == 0, "cannot create a channel");
    program->header = mmap(NULL, channel_bytes(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    require(program->header != MAP_FAILED, "cannot map a channel");
    madvise(program->header, channel_bytes(), MADV_DONTFORK);
    program->messages = channel_messages(program->header);

    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&program->header->daemon_alive, &attributes);
    return fd;
}

void fake_daemon_path(char path[PATH_MAX])
{
    const char *build = getenv("TEST_BUILDDIR");
    snprintf(path, PATH_MAX, "%s/bin/pkft-logd", build ? build : ".");
}

static void spawn_daemon(struct fake_program *program, int channel)
{
    char path[PATH_MAX];
    fake_daemon_path(path);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, channel, STDIN_FILENO);
    posix_spawn_file_actions_addclose(&actions, STDOUT_FILENO);
    posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
    int failure =
        posix_spawn(&program->daemon, path, &actions, NULL, (char *[]){path, NULL}, environ);
    require(failure == 0, "cannot start pkft-logd; is TEST_BUILDDIR set?");
    posix_spawn_file_actions_destroy(&actions);
}

static int daemon_failure(const struct fake_program *program, struct error *error)
{
    const struct channel_header *header = program->header;
    if (load_acquire(&header->state) != DAEMON_FAILED)
        return 0;
    return error_set(error, (int)header->failure_code, "%s", header->failure.text);
}

/* Returns whether the daemon may still do what the caller is waiting for. */
static bool wait_a_little(const struct fake_program *program, uint64_t start_ns)
{
    require(clock_now_ns() - start_ns < PATIENCE_NS, "pkft-logd does not answer");
    clock_sleep_ns(100 * MICROSECOND);
    return daemon_failure(program, NULL) == 0;
}

int fake_launch(struct fake_program *program, const struct channel_request *request,
                struct error *error)
{
    *program = (struct fake_program){0};
    fake_branch_info(&program->info, 0);
    int channel = map_channel(program);
    program->header->request = *request;
    spawn_daemon(program, channel);
    close(channel);

    for (uint64_t start = clock_now_ns(); load_acquire(&program->header->state) == DAEMON_STARTING;)
        wait_a_little(program, start);
    int status = daemon_failure(program, error);
    if (status < 0)
        fake_stop(program, false);
    return status;
}

int fake_start(struct fake_program *program, const char *dir, const char *name, struct error *error)
{
    struct channel_request request = {.magic = CHANNEL_MAGIC, .pid = (uint64_t)getpid()};
    snprintf(request.dir, sizeof request.dir, "%s", dir);
    snprintf(request.name, sizeof request.name, "%s", name);
    require(getcwd(request.start_directory, PATH_MAX), "cannot name the working directory");
    return fake_launch(program, &request, error);
}

static void model_extent(struct fake_program *program, struct log_extent extent)
{
    struct fake_extent added = {extent,
                                calloc(divide_up(extent.length, PAGE_BYTES) + 1, sizeof(uint64_t))};
    require(added.seeds && ARRAY_PUSH(&program->extents, added) == 0, "out of memory");
}

static int learn_page(void *context, const struct log_page *page)
{
    struct fake_program *program = context;
    if (page->bytes)
        memcpy(&program->extents.items[page->extent_index].seeds[page->page], page->bytes,
               sizeof(uint64_t));
    return 0;
}

static void learn_epoch(struct fake_program *program, const char *member_folder, uint64_t number)
{
    struct error error;
    struct log *log;
    const struct log_epoch *epoch;
    struct log_extent *extents;
    require(log_open(member_folder, &log, &error) == 0, error.text);
    require(log_choose_epoch(log, number, &epoch, &error) == 0, error.text);
    require(log_read_extents(log, epoch, &extents, &error) == 0, error.text);
    for (size_t i = 0; i < epoch->extent_count; i++)
        model_extent(program, extents[i]);
    require(log_read_pages(log, epoch, learn_page, program, &error) == 0, error.text);
    program->info = epoch->branch->info;
    program->cut = epoch->cut;
    free(extents);
    log_close(log);
}

int fake_resume(struct fake_program *program, const char *member_folder, uint64_t epoch,
                struct error *error)
{
    struct channel_request request = {
        .magic = CHANNEL_MAGIC, .pid = (uint64_t)getpid(), .resume_epoch = epoch};
    snprintf(request.resume_member, sizeof request.resume_member, "%s", member_folder);
    int status = fake_launch(program, &request, error);
    if (status == 0)
        learn_epoch(program, member_folder, epoch);
    return status;
}

void fake_send_bytes(struct fake_program *program, const void *bytes, size_t length)
{
    uint64_t start = clock_now_ns();
    size_t done = 0;
    do {
        done += byte_ring_write(&program->messages, (const char *)bytes + done, length - done);
        doorbell_ring(&program->header->to_daemon);
    } while (done < length && wait_a_little(program, start));
}

void fake_send(struct fake_program *program, uint32_t type, const void *bytes, size_t length)
{
    struct channel_message message = {type, (uint32_t)length};
    fake_send_bytes(program, &message, sizeof message);
    if (length)
        fake_send_bytes(program, bytes, length);
}

/* Like the device, it rings no doorbell for the page itself. */
void fake_send_page(struct fake_program *program, struct page_tag tag, uint64_t seed)
{
    struct page_ring pages = channel_pages(program->header);
    for (uint64_t start = clock_now_ns();
         ring_room(pages.ring, pages.slots, program->page_position) == 0;)
        if (!wait_a_little(program, start))
            return;
    *page_ring_tag(pages, program->page_position) = tag;
    if (tag.content == PAGE_DATA)
        fake_page_fill(seed, page_ring_payload(pages, program->page_position));
    ring_publish(pages.ring, ++program->page_position);
}

static void send_buffer(struct fake_program *program, uint32_t type, struct buffer *body)
{
    require(!body->failed, "out of memory");
    fake_send(program, type, body->bytes, body->length);
    buffer_release(body);
}

static void send_text(struct fake_program *program, uint32_t type, uint64_t word, const char *text)
{
    struct buffer body = {0};
    buffer_append(&body, &word, sizeof word);
    buffer_printf(&body, "%s", text);
    send_buffer(program, type, &body);
}

static struct digest model_digest(const struct fake_program *program)
{
    struct digest digest = {{0, 0}};
    for (size_t i = 0; i < program->extents.count; i++) {
        const struct fake_extent *modelled = &program->extents.items[i];
        for (uint32_t page = 0; page < divide_up(modelled->extent.length, PAGE_BYTES); page++)
            fake_digest_add(&digest, &program->info.key, modelled->extent.id, page,
                            modelled->seeds[page]);
    }
    return digest;
}

void fake_send_commit(struct fake_program *program, uint64_t page_position)
{
    struct channel_commit commit = {page_position, program->cut};
    commit.cut.digest = model_digest(program);
    commit.cut.attempt = ++program->commits;
    struct buffer body = {0};
    buffer_append(&body, &commit, sizeof commit);
    for (size_t i = 0; i < program->extents.count; i++)
        buffer_append(&body, &program->extents.items[i].extent, sizeof(struct log_extent));
    send_buffer(program, CHANNEL_COMMIT, &body);
}

int fake_wait_durable(struct fake_program *program, struct error *error)
{
    for (uint64_t start = clock_now_ns();
         load_acquire(&program->header->durable_commits) < program->commits;)
        if (!wait_a_little(program, start))
            return daemon_failure(program, error);
    return 0;
}

int fake_wait_failure(struct fake_program *program, struct error *error)
{
    doorbell_ring(&program->header->to_daemon);
    for (uint64_t start = clock_now_ns(); wait_a_little(program, start);)
        continue;
    return daemon_failure(program, error);
}

void fake_begin(struct fake_program *program)
{
    fake_send(program, CHANNEL_BEGIN, &program->info, sizeof program->info);
}

static struct fake_extent *find_extent(struct fake_program *program, uint64_t id)
{
    for (size_t i = 0; i < program->extents.count; i++)
        if (program->extents.items[i].extent.id == id)
            return &program->extents.items[i];
    require(false, "no such extent");
    return NULL;
}

void fake_allocate(struct fake_program *program, uint64_t id, uint64_t pages)
{
    model_extent(program, fake_extent(id, pages));
    for (uint32_t page = 0; page < pages; page++)
        fake_send_page(program, (struct page_tag){id, page, PAGE_ZERO}, 0);
}

void fake_free(struct fake_program *program, uint64_t id)
{
    struct fake_extent *freed = find_extent(program, id);
    free(freed->seeds);
    size_t after = --program->extents.count - (size_t)(freed - program->extents.items);
    memmove(freed, freed + 1, after * sizeof *freed);
}

void fake_write(struct fake_program *program, uint64_t id, uint32_t page, uint64_t seed)
{
    struct fake_extent *modelled = find_extent(program, id);
    require(page < divide_up(modelled->extent.length, PAGE_BYTES), "no such page");
    modelled->seeds[page] = seed;
    fake_send_page(program, (struct page_tag){id, page, seed ? PAGE_DATA : PAGE_ZERO}, seed);
}

void fake_tape(struct fake_program *program, const void *bytes, size_t length)
{
    for (size_t done = 0; done < length; done += CHANNEL_MAX_TAPE_BYTES)
        fake_send(program, CHANNEL_TAPE, (const char *)bytes + done,
                  min_u64(length - done, CHANNEL_MAX_TAPE_BYTES));
}

void fake_note(struct fake_program *program, enum note_kind kind, const char *text)
{
    send_text(program, CHANNEL_NOTE, kind, text);
}

void fake_revoke(struct fake_program *program, uint64_t count, const char *reason)
{
    send_text(program, CHANNEL_REVOKE, count, reason);
}

int fake_commit(struct fake_program *program, struct error *error)
{
    fake_send_commit(program, program->page_position);
    return fake_wait_durable(program, error);
}

void fake_stop(struct fake_program *program, bool finished)
{
    store_release(&program->header->finished, finished);
    munmap(program->header, channel_bytes());
    int status = 0;
    for (uint64_t start = clock_now_ns(); waitpid(program->daemon, &status, WNOHANG) == 0;) {
        require(clock_now_ns() - start < PATIENCE_NS, "pkft-logd does not end");
        clock_sleep_ns(100 * MICROSECOND);
    }
    require(!WIFSIGNALED(status) || WTERMSIG(status) == SIGKILL, "pkft-logd crashed");

    for (size_t i = 0; i < program->extents.count; i++)
        free(program->extents.items[i].seeds);
    free(program->extents.items);
    *program = (struct fake_program){0};
}

static int write_fake_epoch(struct writer *writer, const struct fingerprint_key *key,
                            uint64_t number, struct error *error)
{
    struct log_extent extent = fake_extent(1, 4);
    struct log_cut cut = {.attempt = number, .calls = number, .launches = number};
    char bytes[PAGE_BYTES];
    fake_page_fill(number, bytes);
    int status = writer_add_tape(writer, "tape", 4, error);
    for (uint32_t page = 0; status == 0 && page < 4; page++) {
        fake_digest_add(&cut.digest, key, extent.id, page, page ? 0 : number);
        if (page == 0 || number == 1)
            status = writer_add_page(writer, extent.id, page, page ? NULL : bytes, error);
    }
    return status < 0 ? status : writer_commit(writer, &cut, &extent, 1, error);
}

void fake_run(const char *dir, const char *name, char *const *command,
              const char *working_directory, char *const *environment, unsigned epochs,
              char member_folder[PATH_MAX])
{
    struct error error;
    char leader[64], label[LABEL_BYTES];
    snprintf(leader, sizeof leader, "%d %" PRIu64, getpid(), clock_now_ns());
    command_label(command, label);
    struct run_record run = {clock_wall_ns(), leader, (char *)working_directory, (char **)command,
                             .environment = (char **)environment};
    struct enrolment enrolment = {.dir = dir, .run_name = name, .run = &run, .member_name = label};
    require(enrol_member(storage_pwrite(), &enrolment, member_folder, &error) == 0, error.text);

    struct writer *writer;
    struct writer_options options = {.storage = storage_pwrite(),
                                     .member_folder = member_folder,
                                     .segment_bytes = WRITER_SEGMENT_BYTES};
    struct log_branch_info info;
    fake_branch_info(&info, 0);
    require(writer_open(&options, &writer, &error) == 0, error.text);
    require(writer_begin(writer, &info, &error) == 0, error.text);
    for (uint64_t number = 1; number <= epochs; number++)
        require(write_fake_epoch(writer, &info.key, number, &error) == 0, error.text);
    writer_close(writer);
}
