/* Stands before _exit, which runs no exit handler, so that a supervising tool still hears of a
 * sticky error. Programs that have had one often leave this way, to avoid the driver's clean-up. */
#include <dlfcn.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "shim/driver/driver.h"
#include "shim/runtime/faults.h"

static void (*next_exit)(int status);

/* A look-up is not safe in a signal handler, or after vfork. */
__attribute__((constructor)) static void find_next_exit(void)
{
    next_exit = (void (*)(int))real_dlsym()(RTLD_NEXT, "_exit");
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's are reserved */
__attribute__((visibility("default"))) void _exit(int status)
{
    faults_check_at_exit();
    if (next_exit)
        next_exit(status);
    for (;;)
        syscall(SYS_exit_group, status);
}

__attribute__((visibility("default"))) void _Exit(int status)
{
    _exit(status);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
