/* A second process, the keeper, stands between the tool and the command. It adopts the command's
 * orphans, so that they stay in its run, and ends them all if the tool says so or is killed. */
#include "restore/child.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"
#include "logger/process.h"
#include "restore/signals.h"
#include "restore/text.h"

#define SWEEP_NS (10 * SECOND)

enum order {
    ORDER_STAY,
    ORDER_LEAVE,
    ORDER_KILL
};

/* Shared by the tool, the keeper, and the command until its exec. Each wakes the other with
 * SIGCHLD. */
struct outcome {
    int exec_failure; /* an errno */
    int wait_status;
    _Atomic bool has_ended;
    _Atomic enum order order;
};

static _Noreturn void become(char *const *command, pid_t parent, struct outcome *outcome)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        raise(SIGKILL);
    signals_let_go();

    execvp(command[0], command);
    outcome->exec_failure = errno;
    _exit(errno == ENOENT ? SHELL_NOT_FOUND : SHELL_CANNOT_RUN);
}

/* Orphans end here too, pkft-logd among them. */
static bool reap(pid_t child, int *wait_status)
{
    bool has_ended = false;
    int status;
    for (pid_t ended; (ended = waitpid(-1, &status, WNOHANG)) > 0;) {
        has_ended |= ended == child;
        if (ended == child)
            *wait_status = status;
    }
    return has_ended;
}

/* pkft-logd is left to write what its program had sent. Signal 0 only counts them. */
static size_t signal_descendants(pid_t keeper, int number)
{
    process_ids tree = {0};
    size_t killed = 0;
    process_list_tree(keeper, &tree);
    for (size_t i = 1; i < tree.count; i++)
        killed += !process_runs(tree.items[i], "pkft-logd") && kill(tree.items[i], number) == 0;
    free(tree.items);
    return killed;
}

/* One that forks while it is being listed leaves a child for the next round. */
static void sweep(void)
{
    for (uint64_t start = clock_now_ns();
         signal_descendants(getpid(), SIGKILL) && clock_now_ns() - start < SWEEP_NS;)
        clock_sleep_ns(10 * MILLISECOND);
}

/* A wrapper that a signal has ended leaves its programs behind, and they hold the run's locks. */
static void end_leftovers(int wait_status)
{
    if (!WIFSIGNALED(wait_status))
        return;
    if (signal_asks_to_stop(WTERMSIG(wait_status)))
        signal_descendants(getpid(), WTERMSIG(wait_status));
    else
        sweep();
}

static void serve(pid_t child, pid_t tool, struct outcome *outcome)
{
    while (getppid() == tool && outcome->order == ORDER_STAY) {
        siginfo_t info;
        int number = signals_take(60 * SECOND, NULL, &info);
        if (number == SIGCHLD && reap(child, &outcome->wait_status)) {
            end_leftovers(outcome->wait_status);
            outcome->has_ended = true;
            kill(tool, SIGCHLD);
        }
        /* What is sent to the keeper by others is sent to the tool too, which passes it on. */
        if (number && number != SIGCHLD && info.si_pid == tool && !outcome->has_ended)
            kill(child, number);
    }
}

static _Noreturn void keep(char *const *command, pid_t tool, struct outcome *outcome)
{
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    prctl(PR_SET_PDEATHSIG, SIGCHLD);
    pid_t keeper = getpid(), child = fork();
    if (child == 0)
        become(command, keeper, outcome);
    if (child < 0) {
        outcome->exec_failure = errno;
        _exit(SHELL_CANNOT_RUN);
    }
    /* So that it outlives a kill of the job's process group, which some descendants have left. */
    setpgid(0, 0);
    serve(child, tool, outcome);
    if (outcome->order != ORDER_LEAVE)
        sweep();
    _exit(0);
}

int child_start(struct child *child, char *const *command, struct error *error)
{
    struct outcome *outcome =
        mmap(NULL, sizeof *outcome, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (outcome == MAP_FAILED)
        return error_set(error, -EIO, "cannot start %s: %m", command[0]);
    pid_t tool = getpid(), keeper = signals_hold() == 0 ? fork() : -1;
    if (keeper == 0)
        keep(command, tool, outcome);
    *child = (struct child){.keeper = keeper, .program = command[0], .outcome = outcome};
    if (keeper > 0)
        return 0;
    error_set(error, -EIO, "cannot start %s: %m", command[0]);
    munmap(outcome, sizeof *outcome);
    return -EIO;
}

void child_signal(const struct child *child, int number)
{
    if (child->keeper)
        kill(child->keeper, number);
}

bool child_has_ended(struct child *child, struct child_end *end)
{
    const struct outcome *outcome = child->outcome;
    int wait_status = 0;
    /* If the keeper is killed, the command goes with it. */
    if (reap(child->keeper, &wait_status))
        child->keeper = 0;
    else if (!outcome->has_ended)
        return false;
    if (outcome->has_ended)
        wait_status = outcome->wait_status;

    if (outcome->exec_failure)
        tell("cannot run %s: %s; check the command and PATH", child->program,
             strerror(outcome->exec_failure));
    int signal = WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : 0;
    *end = (struct child_end){
        .started = !outcome->exec_failure,
        .status = signal ? SHELL_SIGNALLED + signal : WEXITSTATUS(wait_status),
        .signal = signal,
    };
    return true;
}

bool child_has_survivors(const struct child *child)
{
    return child->keeper && signal_descendants(child->keeper, 0) > 0;
}

void child_release(struct child *child, bool kills)
{
    child->outcome->order = kills ? ORDER_KILL : ORDER_LEAVE;
    child_signal(child, SIGCHLD);
    if (child->keeper)
        waitpid(child->keeper, NULL, 0);
    munmap(child->outcome, sizeof *child->outcome);
}

int child_fatal_signal(const struct child_end *end)
{
    bool is_passed_on = end->status > SHELL_SIGNALLED && end->status <= SHELL_SIGNALLED + SIGSYS;
    return end->signal ?: is_passed_on ? end->status - SHELL_SIGNALLED : 0;
}
