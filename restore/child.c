/* Forks, executes, and forwards signals. They are blocked and taken with sigwaitinfo(), so there is
 * no handler and no moment at which one could be lost.
 *
 * A second process, the keeper, stands between the tool and the command. It adopts the command's
 * orphans, so that they stay in its run, and ends them all if the tool is killed. */
#include "restore/child.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/util.h"
#include "logger/process.h"
#include "restore/text.h"

#define SWEEP_NS (10 * SECOND)

/* Shared by the tool, the keeper, and the command until its exec. */
struct outcome {
    int fork_failure, exec_failure; /* errnos */
    int wait_status;
    int stop_signal;
};

/* Batch schedulers announce a pre-emption with SIGUSR1 or SIGUSR2. */
static const int forwarded[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};

static struct {
    bool held;
    sigset_t awaited;
    /* As this process inherited them, and as every child gets them. */
    sigset_t first_mask;
    struct sigaction first_child_action;
} signals;

static void hold_signals(void)
{
    if (signals.held)
        return;
    sigemptyset(&signals.awaited);
    sigaddset(&signals.awaited, SIGCHLD);
    for (size_t i = 0; i < COUNT_OF(forwarded); i++)
        sigaddset(&signals.awaited, forwarded[i]);
    sigprocmask(SIG_BLOCK, &signals.awaited, &signals.first_mask);
    /* Where SIGCHLD is ignored, the kernel discards a child's status. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &signals.first_child_action);
    signals.held = true;
}

static _Noreturn void become(char *const *command, pid_t parent, struct outcome *outcome)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        raise(SIGKILL);
    sigaction(SIGCHLD, &signals.first_child_action, NULL);
    sigprocmask(SIG_SETMASK, &signals.first_mask, NULL);

    execvp(command[0], command);
    outcome->exec_failure = errno;
    _exit(errno == ENOENT ? SHELL_NOT_FOUND : SHELL_CANNOT_RUN);
}

/* The terminal signals its whole foreground group, so the child has these already. */
static bool came_from_keyboard(const siginfo_t *info)
{
    return info->si_code == SI_KERNEL && (info->si_signo == SIGINT || info->si_signo == SIGQUIT);
}

/* Orphans end here too, pkft-logd among them. */
static bool reap(pid_t child, int *wait_status)
{
    pid_t ended;
    while ((ended = waitpid(-1, wait_status, WNOHANG)) > 0 && ended != child)
        continue;
    return ended == child;
}

/* Gives the child's wait status. With a `parent`, gives -1 as soon as that has gone. */
static int wait_for(pid_t child, pid_t parent, struct outcome *outcome)
{
    while (!parent || getppid() == parent) {
        siginfo_t info;
        int wait_status = 0, number = sigwaitinfo(&signals.awaited, &info);
        if (number == SIGCHLD && reap(child, &wait_status))
            return wait_status;
        /* What is sent to the keeper by others is sent to the tool too, which passes it on. */
        if (number < 0 || number == SIGCHLD || (parent && info.si_pid != parent))
            continue;
        if (number != SIGUSR1 && number != SIGUSR2)
            outcome->stop_signal = number;
        if (!came_from_keyboard(&info))
            kill(child, number);
    }
    return -1;
}

/* pkft-logd is left to write what its program had sent. */
static size_t signal_descendants(int number)
{
    process_ids tree = {0};
    size_t killed = 0;
    process_list_tree(getpid(), &tree);
    for (size_t i = 1; i < tree.count; i++)
        killed += !process_runs(tree.items[i], "pkft-logd") && kill(tree.items[i], number) == 0;
    free(tree.items);
    return killed;
}

/* One that forks while it is being listed leaves a child for the next round. */
static void sweep(void)
{
    for (uint64_t start = clock_now_ns();
         signal_descendants(SIGKILL) && clock_now_ns() - start < SWEEP_NS;)
        clock_sleep_ns(10 * MILLISECOND);
}

/* A wrapper that a signal has ended leaves its programs behind, and they hold the run's locks. */
static void end_leftovers(const struct outcome *outcome)
{
    if (!WIFSIGNALED(outcome->wait_status))
        return;
    if (WTERMSIG(outcome->wait_status) == outcome->stop_signal)
        signal_descendants(outcome->stop_signal);
    else
        sweep();
}

static _Noreturn void keep(char *const *command, pid_t tool, struct outcome *outcome)
{
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    prctl(PR_SET_PDEATHSIG, SIGCHLD);
    pid_t keeper = getpid(), child = fork();
    if (child == 0)
        become(command, keeper, outcome);
    /* So that it outlives a kill of the job's process group, which some descendants have left. */
    setpgid(0, 0);
    if (child < 0)
        outcome->fork_failure = errno;
    else
        outcome->wait_status = wait_for(child, tool, outcome);
    if (getppid() != tool)
        sweep();
    else
        end_leftovers(outcome);
    _exit(0);
}

static void run_keeper(char *const *command, struct outcome *outcome)
{
    hold_signals();
    pid_t tool = getpid(), keeper = fork();
    if (keeper == 0)
        keep(command, tool, outcome);
    if (keeper < 0) {
        outcome->fork_failure = errno;
        return;
    }
    /* If the keeper is killed, the command goes with it. */
    int wait_status = wait_for(keeper, 0, outcome);
    if (wait_status != 0)
        outcome->wait_status = wait_status;
}

int child_run(char *const *command, struct child_end *end, struct error *error)
{
    struct outcome *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        return error_set(error, -EIO, "cannot start %s: %m", command[0]);
    run_keeper(command, shared);
    struct outcome outcome = *shared;
    munmap(shared, sizeof *shared);

    if (outcome.fork_failure)
        return error_set(error, -EIO, "cannot start %s: %s", command[0],
                         strerror(outcome.fork_failure));
    if (outcome.exec_failure)
        tell("cannot run %s: %s; check the command and PATH", command[0],
             strerror(outcome.exec_failure));
    int signal = WIFSIGNALED(outcome.wait_status) ? WTERMSIG(outcome.wait_status) : 0;
    *end = (struct child_end){
        .started = !outcome.exec_failure,
        .status = signal ? SHELL_SIGNALLED + signal : WEXITSTATUS(outcome.wait_status),
        .signal = signal,
        .stop_signal = outcome.stop_signal,
    };
    return 0;
}
