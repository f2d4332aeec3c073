/* Starts a helper from inside another program, which must not notice: no SIGCHLD, no child for its
 * wait() to find, no fork handlers, no copy of its address space and none of its open files. */
#ifndef PKFT_COMMON_SPAWN_H
#define PKFT_COMMON_SPAWN_H

#include <stdint.h>
#include <sys/types.h>

/* Runs argv[0], an absolute path, in a session of its own, with `input` and `output` (-1 for
 * /dev/null) as stdin and stdout and without LD_PRELOAD. Returns its pid or a negative errno. */
pid_t spawn_detached(char *const argv[], int input, int output);

/* A memfd of that size for a helper's input, or a negative errno. Beyond the program's limit on
 * file sizes it gives -EFBIG, where writing would kill the program with SIGXFSZ. */
int spawn_create_input(const char *name, uint64_t bytes);

#endif
