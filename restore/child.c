/* Forks, executes, and forwards signals. They are blocked and taken with sigwaitinfo(), so there is
 * no handler and no moment at which one could be lost. */
#include "restore/child.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/buffer.h"
#include "common/util.h"
#include "restore/text.h"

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

static _Noreturn void become(char *const *command, pid_t parent, int failure_pipe)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        raise(SIGKILL);
    sigaction(SIGCHLD, &signals.first_child_action, NULL);
    sigprocmask(SIG_SETMASK, &signals.first_mask, NULL);

    execvp(command[0], command);
    int failure = errno;
    write_all(failure_pipe, &failure, sizeof failure);
    _exit(failure == ENOENT ? SHELL_NOT_FOUND : SHELL_CANNOT_RUN);
}

/* The terminal signals its whole foreground group, so the child has these already. */
static bool came_from_keyboard(const siginfo_t *info)
{
    return info->si_code == SI_KERNEL && (info->si_signo == SIGINT || info->si_signo == SIGQUIT);
}

/* The first process of a container inherits orphans too, pkft-logd among them. */
static bool reap(pid_t child, int *wait_status)
{
    pid_t ended;
    while ((ended = waitpid(-1, wait_status, WNOHANG)) > 0 && ended != child)
        continue;
    return ended == child;
}

static void wait_for(pid_t child, struct child_end *end)
{
    int wait_status = 0;
    for (;;) {
        siginfo_t info;
        int number = sigwaitinfo(&signals.awaited, &info);
        if (number == SIGCHLD && reap(child, &wait_status))
            break;
        if (number < 0 || number == SIGCHLD)
            continue;
        if (number != SIGUSR1 && number != SIGUSR2)
            end->stop_signal = number;
        if (!came_from_keyboard(&info))
            kill(child, number);
    }
    end->signal = WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : 0;
    end->status = end->signal ? SHELL_SIGNALLED + end->signal : WEXITSTATUS(wait_status);
}

int child_run(char *const *command, struct child_end *end, struct error *error)
{
    int failure_pipe[2];
    if (pipe2(failure_pipe, O_CLOEXEC | O_NONBLOCK) < 0)
        return error_set(error, -EIO, "cannot start %s: %m", command[0]);

    hold_signals();
    pid_t parent = getpid();
    pid_t child = fork();
    if (child == 0)
        become(command, parent, failure_pipe[1]);
    int status = child < 0 ? error_set(error, -EIO, "cannot start %s: %m", command[0]) : 0;
    if (status == 0) {
        *end = (struct child_end){0};
        wait_for(child, end);
        int failure;
        end->started = read(failure_pipe[0], &failure, sizeof failure) != sizeof failure;
        if (!end->started)
            tell("cannot run %s: %s; check the command and PATH", command[0], strerror(failure));
    }
    close(failure_pipe[0]);
    close(failure_pipe[1]);
    return status;
}
