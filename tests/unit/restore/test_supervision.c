/* How the end of a restored program becomes the tool's status and the run's state, and how signals
 * reach the program. */
#include <poll.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/unit/restore/harness.h"

static void begin_with_a_run(void)
{
    harness_begin();
    make_run("job", 2, WORDS("/no/such/program"));
}

TestSuite(supervision, .init = begin_with_a_run, .fini = harness_end, .timeout = 60);

Test(supervision, every_end_but_a_live_success_leaves_the_log_untouched)
{
    static const struct {
        char *steps[2];
        int status;
        const char *words;
    } cases[] = {
        {{"exit=0"}, 76, "without using CUDA"},
        {{"exit=1"}, 69, "status 1 before it reached a CUDA driver"},
        {{"signal=9"}, 137, "signal 9"},
        {{"reach=replaying", "exit=0"}, 76, "status 0 before the cut"},
        {{"reach=replaying", "exit=5"}, 76, "status 5 before the cut"},
        {{"reach=replaying", "signal=15"}, 143, "signal 15"},
        {{"fail=76", "exit=76"}, 76, ""},
        {{"fail=65", "exit=0"}, 65, ""}, /* a wrapper script hid the status */
        {{"fail=69", "signal=9"}, 69, ""},
        {{"reach=live", "exit=5"}, 5, ""},
        {{"reach=live", "exit=127"}, 127, ""},
        {{"reach=live", "signal=9"}, 137, "job.1 is unfinished"},
    };
    uint64_t before = log_dir_signature();
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        EXPECT_END(RUN("pkft-restore", "--", actor, cases[i].steps[0], cases[i].steps[1]),
                   cases[i].status, cases[i].words);
    cr_expect_eq(log_dir_signature(), before);
}

Test(supervision, a_live_program_that_exits_with_0_finishes_the_run)
{
    EXPECT_END(RUN("pkft-restore", "--", actor, "log=1"), 0, "resuming run job.1");
    cr_expect_str_eq(shown("job", "state"), "\"finished\"");
    EXPECT_END(RUN("pkft-restore"), 66, "has finished");
}

Test(supervision, a_second_crash_resumes_from_the_new_branch)
{
    EXPECT_END(RUN("pkft-restore", "--", actor, "log=3", "signal=9"), 137, "from epoch 2");
    EXPECT_END(RUN("pkft-restore", "--", actor, "log=0"), 0, "from epoch 5");
}

Test(supervision, a_command_that_cannot_be_run_gives_127_or_126)
{
    EXPECT_END(RUN("pkft-restore"), 127, "cannot run /no/such/program");
    EXPECT_END(RUN("pkft-restore", "--", scratch), 126, "cannot run");
}

static struct result signalled(int number, char *const *words)
{
    struct process tool = start(words);
    await(tool.out_fd, "waiting ");
    kill(tool.pid, number);
    return finish(tool);
}

Test(supervision, signals_are_forwarded)
{
    static const int numbers[] = {SIGHUP, SIGINT, SIGTERM, SIGUSR1, SIGUSR2};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        EXPECT_END(signalled(numbers[i], WORDS("pkft-restore", "--", actor, "reach=live", "hang")),
                   128 + numbers[i], "unfinished");
}

Test(supervision, leaving_on_request_during_the_replay_is_neither_divergence_nor_success)
{
    struct result result = signalled(
        SIGTERM, WORDS("pkft-restore", "--", actor, "reach=replaying", "trap=15", "hang"));
    cr_expect_eq(result.status, 143);
    cr_expect_str_eq(shown("job", "state"), "\"unfinished\"");
}

Test(supervision, the_program_does_not_outlive_a_killed_tool)
{
    struct process tool = start(WORDS("pkft-restore", "--", actor, "hang"));
    pid_t program = await(tool.out_fd, "waiting ");
    struct pollfd end = {.fd = (int)syscall(SYS_pidfd_open, program, 0), .events = POLLIN};
    cr_assert_geq(end.fd, 0);
    kill(tool.pid, SIGKILL);
    cr_expect_eq(finish(tool).status, -SIGKILL);
    cr_expect_eq(poll(&end, 1, 30000), 1);
}

Test(supervision, the_status_survives_a_caller_that_ignores_sigchld)
{
    EXPECT_END(RUN("/usr/bin/env", "--ignore-signal=CHLD", "usr/bin/pkft-restore", "--", actor,
                   "reach=live", "exit=5"),
               5, "resuming");
}

Test(supervision, the_tool_ends_only_after_the_daemon)
{
    struct process tool =
        start(WORDS("pkft-restore", "--", actor, "log=0", "stall", "show=daemon", "signal=9"));
    pid_t daemon = await(tool.out_fd, "daemon ");
    await(tool.err_fd, "waiting for pkft-logd");
    kill(daemon, SIGCONT);
    EXPECT_END(finish(tool), 137, "unfinished");
    cr_expect_str_eq(shown("job", "members/0/restore_epoch"), "3");
}
