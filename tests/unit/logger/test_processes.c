/* pkft-logd among real processes: programs that are killed, sandboxes, scripts, and a person. */
#include <criterion/criterion.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"
#include "logger/catalog.h"
#include "logger/folder.h"
#include "tests/unit/logger/sample.h"

enum {
    PAGES = 24
};

static struct error error;
static struct catalog catalog;

/* Counts that a forked program leaves behind, however it ends. */
static struct published {
    uint64_t begun, whole; /* epochs of this life: being sent, and fully published */
} * published;

static void setup(void)
{
    scratch_setup();
    /* Orphaned daemons become this process's children, so that it sees how each one ends. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    published =
        mmap(NULL, sizeof *published, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
}

static void teardown(void)
{
    catalog_release(&catalog);
    scratch_teardown();
}

TestSuite(processes, .init = setup, .fini = teardown, .timeout = 240);

static void wait_for_daemons(void)
{
    for (int status; wait(&status) > 0;)
        cr_assert_eq(status, 0, "a daemon ended with status %#x", status);
}

static void wait_for_killed(pid_t program)
{
    int status;
    cr_assert(waitpid(program, &status, 0) == program && status == SIGKILL);
    wait_for_daemons();
}

/* Runs in a child: from the epoch, or anew for 0. */
static void go_live(struct fake_program *program, const char *member, uint64_t epoch)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL); /* a test that fails must not leave it logging */
    if (epoch ? fake_resume(program, member, epoch, NULL) : fake_start(program, scratch, "", NULL))
        _exit(1);
    fake_begin(program);
    if (!epoch)
        fake_allocate(program, 1, PAGES);
}

/* Every page gets the count of epochs along the line, so that a mixed state shows. */
static void publish_epoch(struct fake_program *program)
{
    uint64_t seed = ++program->cut.calls;
    store_release(&published->begun, published->begun + 1);
    fake_tape(program, &seed, sizeof seed);
    for (uint32_t page = 0; page < PAGES; page++)
        program->extents.items->seeds[page] = seed;
    fake_send_commit(program, program->page_position + PAGES);
    for (uint32_t page = 0; page < PAGES; page++) {
        clock_sleep_ns(MICROSECOND);
        fake_write(program, 1, page, seed);
    }
    store_release(&published->whole, published->whole + 1);
}

static int check_seed(void *context, const struct log_page *page)
{
    return page->bytes && *(const uint64_t *)page->bytes == *(uint64_t *)context ? 0 : -EILSEQ;
}

static uint64_t check_newest_epoch(void)
{
    struct log *log = open_log(only_member(scratch));
    const struct log_epoch *epoch;
    assert_ok(log_choose_epoch(log, 0, &epoch, &error), error);
    uint64_t number = epoch->number;
    cr_assert_eq(epoch->total_tape_bytes, number * sizeof number);
    assert_ok(log_read_pages(log, epoch, check_seed, &number, &error), error);
    assert_ok(log_verify(log, NULL, NULL, &error), error);
    log_close(log);
    return number;
}

static void log_until_killed(const char *member, uint64_t epoch)
{
    struct fake_program program;
    go_live(&program, member, epoch);
    do
        publish_epoch(&program);
    while (fake_wait_durable(&program, NULL) == 0);
    _exit(1);
}

Test(processes, a_program_killed_at_any_moment_keeps_every_epoch_that_it_published)
{
    unsigned seed = (unsigned)clock_wall_ns();
    fprintf(stderr, "seed %u\n", seed);
    uint64_t epochs = 0;
    for (unsigned life = 0; life < 25; life++) {
        const char *member = epochs ? only_member(scratch) : NULL;
        *published = (struct published){0};
        pid_t program = fork();
        if (program == 0)
            log_until_killed(member, epochs);
        while (load_acquire(epochs ? &published->begun : &published->whole) == 0)
            clock_sleep_ns(100 * MICROSECOND);
        clock_sleep_ns((unsigned)rand_r(&seed) % 10000 * MICROSECOND);
        kill(program, SIGKILL);
        wait_for_killed(program);

        uint64_t added = check_newest_epoch() - epochs;
        cr_assert(added >= published->whole && added <= published->begun);
        epochs += added;
    }
}

Test(processes, a_live_log_can_be_followed)
{
    pid_t program = fork();
    if (program == 0)
        log_until_killed(NULL, 0);
    while (load_acquire(&published->begun) < 2)
        clock_sleep_ns(100 * MICROSECOND);
    for (uint64_t seen = 0, before = 0; seen < 30; before = seen)
        cr_assert_geq(seen = check_newest_epoch(), before);
    kill(program, SIGKILL);
    wait_for_killed(program);
}

/* The daemon is stopped, so all of the epoch is still in the rings when the program dies. */
static void die_with_an_epoch_in_the_rings(bool finished)
{
    struct fake_program program;
    go_live(&program, NULL, 0);
    kill(program.daemon, SIGSTOP);
    waitid(P_PID, (id_t)program.daemon, &(siginfo_t){0}, WSTOPPED);
    publish_epoch(&program);
    fake_send_bytes(&program, &(struct channel_message){CHANNEL_TAPE, 100}, 5);
    store_release(&program.header->finished, finished);
    raise(SIGKILL);
}

static void check_drained_after_death(pid_t program, enum member_state final_state)
{
    struct member_status status;
    int ending;
    cr_assert(waitpid(program, &ending, 0) == program && ending == SIGKILL);
    assert_ok(catalog_member_status(only_member(scratch), &status, &error), error);
    cr_assert_eq(status.state, MEMBER_RUNNING);
    kill(status.daemon_pid, SIGCONT);
    cr_assert(status.program_pid == program && !status.program_alive);

    wait_for_daemons();
    cr_assert_eq(check_newest_epoch(), 1);
    assert_ok(catalog_member_status(only_member(scratch), &status, &error), error);
    cr_assert_eq(status.state, final_state);
}

Test(processes, the_lock_is_held_until_a_dead_programs_rings_are_drained)
{
    pid_t program = fork();
    if (program == 0)
        die_with_an_epoch_in_the_rings(true);
    check_drained_after_death(program, MEMBER_FINISHED);
}

/* As a container's profile does, for this process and its children. */
static void forbid(unsigned call, unsigned code)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | code),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {COUNT_OF(rules), rules};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter))
        _exit(1);
}

Test(processes, works_without_io_uring_pidfds_or_rename_flags)
{
    static const unsigned uring_calls[][2] = {
        {SYS_io_uring_setup, EPERM}, {SYS_io_uring_setup, ENOSYS}, {SYS_io_uring_enter, EPERM}};
    if (prctl(PR_GET_SECCOMP) < 0)
        cr_skip_test("this kernel has no seccomp");
    for (size_t i = 0; i < COUNT_OF(uring_calls); i++) {
        pid_t program = fork();
        if (program == 0) {
            forbid(uring_calls[i][0], uring_calls[i][1]);
            forbid(SYS_pidfd_open, ENOSYS);
            forbid(SYS_renameat2, EINVAL);
            die_with_an_epoch_in_the_rings(false);
        }
        check_drained_after_death(program, MEMBER_UNFINISHED);
        scratch_teardown();
        scratch_setup();
    }
}

/* Runs the script in the scratch folder, and gives its exit code. In it, $GPU logs one epoch, $LOGD
 * is the daemon, and $SHIM names a libpkft.so that does not exist: only the name matters here. */
static int run_script(const char *script)
{
    char gpu[PATH_MAX], logd[PATH_MAX];
    path_format(gpu, NULL, "%s/tests/unit/logger/one_epoch", getenv("TEST_BUILDDIR"));
    fake_daemon_path(logd);
    setenv("GPU", gpu, 1);
    setenv("LOGD", logd, 1);
    setenv("SHIM", in_scratch("libpkft.so"), 1);
    setenv("PKFT_DIR", in_scratch("logs"), 1);

    struct buffer text = {0};
    buffer_printf(&text,
                  "unset RANK OMPI_COMM_WORLD_RANK PMI_RANK SLURM_PROCID\n"
                  "cd \"$1\" && exec 2>stderr </dev/null || exit\n%s",
                  script);
    pid_t shell;
    int status;
    char *arguments[] = {"bash", "-c", text.bytes, "bash", scratch, NULL};
    cr_assert_eq(posix_spawnp(&shell, "bash", NULL, NULL, arguments, environ), 0);
    cr_assert(waitpid(shell, &status, 0) == shell && WIFEXITED(status));
    buffer_release(&text);
    wait_for_daemons();
    assert_ok(catalog_read(in_scratch("logs"), &catalog, &error), error);
    return WEXITSTATUS(status);
}

static bool has_setting(const struct catalog_run *run, const char *assignment)
{
    for (char **setting = run->settings; *setting; setting++)
        if (strcmp(*setting, assignment) == 0)
            return true;
    return false;
}

Test(processes, gpu_processes_of_one_script_are_members_of_its_run)
{
    cr_assert_eq(run_script("mkdir sub\n"
                            "echo 'cd sub; CUDA_INNER=1 $GPU; $GPU & RANK=3 $GPU; wait' >job.sh\n"
                            "CUDA_OUTER=1 SECRET=1 LD_PRELOAD=other.so:$SHIM sh job.sh 'a b'\n"
                            "exit"),
                 0);
    cr_assert_eq(catalog.run_count, 1);
    const struct catalog_run *run = catalog.runs;
    char name[RUN_NAME_BYTES];
    catalog_default_name((char *[]){"sh", "job.sh", "a b", NULL}, scratch, environ, name);
    cr_assert_str_eq(run->name, name);
    cr_assert_str_eq(run->command[2], "a b");
    cr_assert_str_eq(run->working_directory, scratch);
    cr_assert(has_setting(run, "CUDA_OUTER=1"));
    cr_assert(!has_setting(run, "CUDA_INNER=1") && !has_setting(run, "SECRET=1"));
    cr_assert(run->member_count == 3 && run->state == MEMBER_FINISHED);
    cr_assert_str_eq(run->members[0].name, "one_epoch-1");
    cr_assert_str_eq(run->members[1].name, "one_epoch-2");
    cr_assert_str_eq(run->members[2].name, "rank-3");
}

Test(processes, the_same_command_twice_is_two_runs)
{
    cr_assert_eq(run_script("export LD_PRELOAD=$SHIM; $GPU; $GPU; exit"), 0);
    cr_assert_eq(catalog.run_count, 2);
    cr_assert_str_eq(catalog.runs[0].name, catalog.runs[1].name);
    cr_assert_str_eq(catalog.runs[1].command[0], getenv("GPU"));
}

Test(processes, a_stale_pwd_is_not_the_working_directory)
{
    cr_assert_eq(run_script("env PWD=/ LD_PRELOAD=$SHIM timeout 100 $GPU; exit"), 0);
    cr_assert_eq(catalog.run_count, 1);
    cr_assert_str_eq(catalog.runs->command[0], "timeout");
    cr_assert_str_eq(catalog.runs->working_directory, scratch);
}

Test(processes, a_supervisors_command_is_what_follows_its_dashes_and_it_alone_finishes_the_run)
{
    cr_assert_eq(run_script("cp $BASH pkft-run\n"
                            "LD_PRELOAD=$SHIM ./pkft-run -c '$GPU; exit' -- given -- words"),
                 0);
    cr_assert_eq(catalog.run_count, 1);
    char **command = catalog.runs->command;
    cr_assert(strcmp(command[0], "given") == 0 && strcmp(command[2], "words") == 0 && !command[3]);
    cr_assert(catalog.runs->members->status.state == MEMBER_FINISHED &&
              catalog.runs->state == MEMBER_UNFINISHED);
}

Test(processes, started_by_hand_the_daemon_explains_itself)
{
    cr_assert_eq(
        run_script("set -e\n"
                   "[[ $($LOGD --help) = Usage:* && $($LOGD --version) = pkft-logd\\ ?* ]]\n"
                   "$LOGD --now || [ $? = 64 ]\n"
                   "truncate -s 100M zeros; $LOGD <>zeros || [ $? = 64 ]\n"
                   "[ $(wc -l <stderr) = 2 ]; grep -q 'use pkft-run' stderr\n"
                   "$LOGD"),
        EXIT_USAGE);
}
