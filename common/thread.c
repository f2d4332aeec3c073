/* A new thread inherits its creator's signal mask, so the mask is filled around its creation. */
#include "common/thread.h"

#include <pthread.h>
#include <signal.h>

int thread_start_quiet(void *(*run)(void *), void *argument, const char *name)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    int failure = pthread_create(&thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (failure)
        return -failure;
    pthread_setname_np(thread, name);
    pthread_detach(thread);
    return 0;
}
