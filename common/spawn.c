/* Two vfork-like clones. The first child has no exit signal and never execs (which would give it
 * one); it starts the helper and exits, so the helper is an orphan. Both children share the
 * caller's memory and thread-local storage, so they make raw system calls only. */
#include "common/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/array.h"
#include "common/frozen_environment.h"
#include "common/prefix.h"

#define IN_CHILD __attribute__((no_sanitize("address", "thread", "undefined")))

enum {
    STACK_BYTES = 32 << 10,
    FILES_TO_CLOSE = 4096
};

struct launch {
    char *const *argv;
    char **environment;
    int input, output;
    pid_t pid;
    int failure;
    _Alignas(16) char stacks[2][STACK_BYTES];
};

/* A copy above the standard three, which may be closed in the program or be `fd` itself. */
IN_CHILD static long lift(int fd)
{
    long source = fd >= 0 ? fd : syscall(SYS_openat, AT_FDCWD, "/dev/null", O_RDWR);
    return syscall(SYS_fcntl, source, F_DUPFD, 3);
}

IN_CHILD static int become_helper(void *argument)
{
    struct launch *launch = argument;
    long files[3] = {lift(launch->input), lift(launch->output), lift(-1)};
    for (int fd = 0; fd < 3; fd++)
        syscall(SYS_dup2, files[fd], fd);
    if (syscall(SYS_close_range, 3, ~0U, 0) < 0)
        for (int fd = 3; fd < FILES_TO_CLOSE; fd++)
            syscall(SYS_close, fd);
    syscall(SYS_setsid);

    /* It has left the program's group, so a new signal cannot run one of the program's handlers. */
    unsigned long no_signals = 0;
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &no_signals, NULL, sizeof no_signals);
    syscall(SYS_execve, launch->argv[0], launch->argv, launch->environment);
    launch->failure = errno;
    return 127;
}

IN_CHILD static int start_helper(void *argument)
{
    struct launch *launch = argument;
    launch->pid = clone(become_helper, launch->stacks[1] + STACK_BYTES,
                        CLONE_VM | CLONE_VFORK | SIGCHLD, launch);
    if (launch->pid < 0)
        launch->failure = errno;
    return 0;
}

static char **environment_without_preload(void)
{
    ARRAY(char *) kept = {0};
    int status = 0;
    for (char **entry = frozen_environ(); entry && *entry && status == 0; entry++)
        if (!starts_with(*entry, "LD_PRELOAD="))
            status = ARRAY_PUSH(&kept, *entry);
    if (status < 0 || ARRAY_PUSH(&kept, NULL) < 0) {
        free(kept.items);
        return NULL;
    }
    return kept.items;
}

static pid_t run(struct launch *launch)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pid_t starter =
        clone(start_helper, launch->stacks[0] + STACK_BYTES, CLONE_VM | CLONE_VFORK, launch);
    if (starter < 0)
        launch->failure = errno;
    else
        waitpid(starter, NULL, __WCLONE);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return launch->failure ? -launch->failure : launch->pid;
}

pid_t spawn_detached(char *const argv[], int input, int output)
{
    struct launch *launch = calloc(1, sizeof *launch);
    if (!launch)
        return -ENOMEM;
    launch->argv = argv;
    launch->input = input;
    launch->output = output;
    launch->environment = environment_without_preload();

    pid_t pid = launch->environment ? run(launch) : -ENOMEM;
    free(launch->environment);
    free(launch);
    return pid;
}

int spawn_create_input(const char *name, uint64_t bytes)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && bytes > limit.rlim_cur)
        return -EFBIG;
    int fd = memfd_create(name, MFD_CLOEXEC);
    if (fd >= 0 && ftruncate(fd, (off_t)bytes) == 0)
        return fd;

    int status = -errno;
    if (fd >= 0)
        close(fd);
    return status;
}
