/* Waits on a signalfd, which shows that a signal has come without taking it. */
#include "restore/signals.h"

#include <errno.h>
#include <poll.h>
#include <sys/signalfd.h>

#include "common/clock.h"
#include "common/util.h"

/* Batch schedulers announce a pre-emption with SIGUSR1 or SIGUSR2. */
static const int forwarded[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};

static struct {
    int fd;
    sigset_t awaited;
    sigset_t first_mask;
    struct sigaction first_child_action;
} signals = {.fd = -1};

int signals_hold(void)
{
    if (signals.fd >= 0)
        return 0;
    sigemptyset(&signals.awaited);
    sigaddset(&signals.awaited, SIGCHLD);
    for (size_t i = 0; i < COUNT_OF(forwarded); i++)
        sigaddset(&signals.awaited, forwarded[i]);
    signals.fd = signalfd(-1, &signals.awaited, SFD_CLOEXEC);
    if (signals.fd < 0)
        return -errno;
    sigprocmask(SIG_BLOCK, &signals.awaited, &signals.first_mask);
    /* Where SIGCHLD is ignored, the kernel discards a child's status. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &signals.first_child_action);
    return 0;
}

void signals_let_go(void)
{
    sigaction(SIGCHLD, &signals.first_child_action, NULL);
    sigprocmask(SIG_SETMASK, &signals.first_mask, NULL);
}

int signals_take(uint64_t timeout_ns, struct board *board, siginfo_t *info)
{
    struct timespec timeout = clock_timespec(timeout_ns);
    ppoll(&(struct pollfd){.fd = signals.fd, .events = POLLIN}, 1, &timeout, NULL);

    sigset_t pending;
    sigpending(&pending);
    sigandset(&pending, &pending, &signals.awaited);
    if (board && sigismember(&pending, SIGTERM))
        BOARD_WRITE(board, is_stopping, 1);
    int number = sigtimedwait(&pending, info, &(struct timespec){0});
    return number < 0 ? 0 : number;
}

bool signal_asks_to_stop(int number)
{
    return number == SIGHUP || number == SIGINT || number == SIGQUIT || number == SIGTERM;
}

/* SIGKILL is how the kernel ends a process when memory runs out. */
bool signal_means_crash(int number)
{
    return number == SIGKILL || number == SIGSEGV || number == SIGBUS || number == SIGABRT ||
           number == SIGILL || number == SIGFPE || number == SIGTRAP || number == SIGSYS;
}
