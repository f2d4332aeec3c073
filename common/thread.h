/* Starts a detached thread that takes none of the process's signals. */
#ifndef PKFT_COMMON_THREAD_H
#define PKFT_COMMON_THREAD_H

/* 0 or a negative errno. `name`, of at most 15 bytes, shows in debuggers and in ps. */
int thread_start_quiet(void *(*run)(void *), void *argument, const char *name);

#endif
