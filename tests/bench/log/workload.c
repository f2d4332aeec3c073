/* Drives the real pkft-logd with a made-up program, or reads its log back, and prints figures as
 * JSON. Like a GPU, the program costs the host next to nothing: it only stamps each page. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/buffer.h"
#include "common/clock.h"
#include "logger/folder.h"
#include "logger/process.h"
#include "logger/reader.h"
#include "tests/unit/logger/support.h"

static const char usage[] =
    "usage: workload timed|checked DIR PAGES EPOCHS RUNS RUN_PAGES KEEP TAPE_BYTES\n"
    "       workload read MEMBER\n"
    "The first epoch has all PAGES, and each of the other EPOCHS has RUNS runs at random places.\n"
    "`checked` gives true digests, and watches the disk.\n";

struct workload {
    uint64_t pages, epochs, runs, run_pages, keep, tape_bytes;
    bool is_checked;
    struct fake_program program;
    struct fingerprint *prints;
    uint64_t random, peak_disk_bytes, peak_files;
};

static struct error error;

static void require(bool condition)
{
    if (!condition) {
        fprintf(stderr, "workload: %s\n", error.text);
        exit(1);
    }
}

static uint64_t next_random(struct workload *load)
{
    return digest_mix(++load->random);
}

static void start(struct workload *load, const char *dir)
{
    struct channel_request request = {
        .magic = CHANNEL_MAGIC, .pid = (uint64_t)getpid(), .keep = load->keep, .name = "workload"};
    snprintf(request.dir, sizeof request.dir, "%s", dir);
    snprintf(request.start_directory, sizeof request.start_directory, "/");
    require(fake_launch(&load->program, &request, &error) == 0);
    fake_begin(&load->program);
    struct page_ring ring = channel_pages(load->program.header);
    for (uint64_t slot = 0; slot < ring.slots; slot++)
        fake_page_fill(next_random(load), page_ring_payload(ring, slot));
    load->prints = calloc(load->pages, sizeof *load->prints);
    require(load->prints);
    for (uint32_t page = 0; load->is_checked && page < load->pages; page++)
        digest_add(&load->program.cut.digest, 1, page, load->prints[page]);
}

static void await_daemon(const struct channel_header *header, uint64_t pause_ns)
{
    error = header->failure;
    require(load_acquire(&header->state) == DAEMON_SERVING);
    clock_sleep_ns(pause_ns);
}

static void send_page(struct workload *load, uint32_t page)
{
    struct fake_program *program = &load->program;
    struct page_ring ring = channel_pages(program->header);
    while (ring_room(ring.ring, ring.slots, program->page_position) == 0) {
        doorbell_ring(&program->header->to_daemon);
        await_daemon(program->header, 500 * MICROSECOND);
    }
    uint64_t *bytes = page_ring_payload(ring, program->page_position);
    *bytes = next_random(load);
    *page_ring_tag(ring, program->page_position) = (struct page_tag){1, page, PAGE_DATA};
    if (load->is_checked) {
        for (unsigned half = 0; half < 2; half++)
            program->cut.digest.half[half] -= digest_term(1, page, load->prints[page].half[half]);
        load->prints[page] = fingerprint_page(&program->info.key, bytes);
        digest_add(&program->cut.digest, 1, page, load->prints[page]);
    }
    ring_publish(ring.ring, ++program->page_position);
}

/* Spinning for a short commit keeps a timer's slack out of its figure. */
static void commit(struct workload *load)
{
    struct fake_program *program = &load->program;
    struct {
        struct channel_message message;
        struct channel_commit commit;
        struct log_extent extent;
    } all = {{CHANNEL_COMMIT, sizeof all - sizeof all.message},
             {program->page_position, program->cut},
             fake_extent(1, load->pages)};
    fake_send_bytes(program, &all, sizeof all);
    program->commits++;
    uint64_t spin_until = load->is_checked ? 0 : clock_now_ns() + 2 * MILLISECOND;
    while (load_acquire(&program->header->durable_commits) < program->commits)
        if (clock_now_ns() > spin_until)
            await_daemon(program->header, 100 * MICROSECOND);
}

struct folder_walk {
    const char *folder;
    bool evicts;
    uint64_t bytes, files;
};

static int walk_file(void *context, const char *name, struct error *failure)
{
    struct folder_walk *walk = context;
    char path[PATH_MAX];
    struct stat file;
    if (path_format(path, failure, "%s/%s", walk->folder, name) < 0 || stat(path, &file) < 0)
        return 0;
    walk->bytes += (uint64_t)file.st_size;
    walk->files++;
    int fd = walk->evicts ? open(path, O_RDONLY) : -1;
    if (fd >= 0) {
        posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
        close(fd);
    }
    return 0;
}

static void watch_disk(struct workload *load)
{
    struct folder_walk walk = {.folder = load->program.header->member_folder};
    require(folder_visit(walk.folder, walk_file, &walk, &error) == 0);
    load->peak_disk_bytes = max_u64(load->peak_disk_bytes, walk.bytes);
    load->peak_files = max_u64(load->peak_files, walk.files);
}

static uint64_t write_epoch(struct workload *load)
{
    static char tape[CHANNEL_MAX_TAPE_BYTES];
    uint64_t start_ns = clock_now_ns();
    for (uint64_t run = 0; run < load->runs; run++) {
        uint64_t first = next_random(load) % (load->pages / load->run_pages) * load->run_pages;
        for (uint64_t page = first; page < first + load->run_pages; page++)
            send_page(load, (uint32_t)page);
    }
    memcpy(tape, &load->random, sizeof load->random);
    fake_tape(&load->program, tape, min_u64(load->tape_bytes, sizeof tape));
    commit(load);
    return clock_now_ns() - start_ns;
}

/* The number after a label in one of the daemon's files in /proc; 0 if the kernel has none. */
static uint64_t daemon_figure(const struct workload *load, const char *file, const char *label)
{
    char path[64];
    struct buffer text = {0};
    snprintf(path, sizeof path, "/proc/%d/%s", load->program.daemon, file);
    const char *at = buffer_read_file(&text, path) == 0 ? strstr(text.bytes, label) : NULL;
    uint64_t figure = at ? strtoull(at + strlen(label), NULL, 10) : 0;
    buffer_release(&text);
    return figure;
}

static void print_figure(const char *name, uint64_t value)
{
    printf("\"%s\": %" PRIu64 ", ", name, value);
}

static void write_log(struct workload *load, const char *dir)
{
    uint64_t longest_commit_ns = 0;
    start(load, dir);
    uint64_t start_ns = clock_now_ns();
    for (uint32_t page = 0; page < load->pages; page++)
        send_page(load, page);
    commit(load);
    print_figure("first_epoch_ns", clock_now_ns() - start_ns);

    for (uint64_t epoch = 0; epoch < load->epochs; epoch++) {
        longest_commit_ns = max_u64(longest_commit_ns, write_epoch(load));
        if (load->is_checked)
            watch_disk(load);
        if (epoch == load->epochs / 2)
            print_figure("halfway_memory_bytes", daemon_figure(load, "status", "VmHWM:") * KIB);
    }
    print_figure("total_ns", clock_now_ns() - start_ns);
    print_figure("longest_commit_ns", longest_commit_ns);
    print_figure("peak_disk_bytes", load->peak_disk_bytes);
    print_figure("peak_files", load->peak_files);
    print_figure("peak_memory_bytes", daemon_figure(load, "status", "VmHWM:") * KIB);
    struct process_stat daemon = {0};
    process_read_stat(load->program.daemon, &daemon);
    print_figure("daemon_cpu_ns", daemon.cpu_ticks * SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
    printf("\"live_bytes\": %" PRIu64 "}\n", load->pages * PAGE_BYTES);
    fake_stop(&load->program, false);
    free(load->prints);
}

static int count_page(void *bytes, const struct log_page *page)
{
    *(uint64_t *)bytes += page->bytes ? PAGE_BYTES : 0;
    return 0;
}

/* From the disk, as after a reboot or on another host. */
static void read_log(const char *member_folder)
{
    struct log *log;
    const struct log_epoch *epoch;
    uint64_t bytes = 0;
    struct folder_walk walk = {.folder = member_folder, .evicts = true};
    require(folder_visit(member_folder, walk_file, &walk, &error) == 0);
    uint64_t start_ns = clock_now_ns();
    require(log_open(member_folder, &log, &error) == 0);
    require(log_choose_epoch(log, 0, &epoch, &error) == 0);
    require(log_read_pages(log, epoch, count_page, &bytes, &error) == 0);
    print_figure("total_ns", clock_now_ns() - start_ns);
    printf("\"live_bytes\": %" PRIu64 "}\n", bytes);
    log_close(log);
}

int main(int argc, char **argv)
{
    static struct workload load;
    uint64_t *const numbers[] = {&load.pages,     &load.epochs, &load.runs,
                                 &load.run_pages, &load.keep,   &load.tape_bytes};
    bool reads = argc == 3 && strcmp(argv[1], "read") == 0;
    if (!reads && argc != 3 + COUNT_OF(numbers))
        return fputs(usage, stderr), 64;
    for (int i = 3; i < argc; i++)
        *numbers[i - 3] = strtoull(argv[i], NULL, 10);
    load.is_checked = strcmp(argv[1], "checked") == 0;
    putchar('{');
    if (reads)
        read_log(argv[2]);
    else
        write_log(&load, argv[2]);
    return 0;
}
