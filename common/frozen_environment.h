/* A copy of the environment, for code that lives in another's process. That program may call setenv
 * at any moment, which frees the list that getenv walks, and it cannot know of pkft's threads. */
#ifndef PKFT_COMMON_FROZEN_ENVIRONMENT_H
#define PKFT_COMMON_FROZEN_ENVIRONMENT_H

/* Once, on a thread of the program's, before any of pkft's has started. 0 or -ENOMEM. */
int environment_freeze(void);

/* Like `environ` and getenv, which they read until the copy is taken. */
char **frozen_environ(void);
const char *frozen_getenv(const char *name);

#endif
