/* Stands before pthread_create, to give each thread the identity by which a replay matches it. */
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

#include "shim/driver/driver.h"
#include "shim/objects/threads.h"
#include "shim/runtime/call.h"

struct start {
    void *(*routine)(void *);
    void *argument;
    uint64_t identity;
};

static void *run(void *pointer)
{
    struct start start = *(struct start *)pointer;
    free(pointer);
    thread_adopt(start.identity);
    return start.routine(start.argument);
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved */
__attribute__((visibility("default"))) int pthread_create(pthread_t *thread,
                                                          const pthread_attr_t *attributes,
                                                          void *(*routine)(void *), void *argument)
{
    static __typeof__(pthread_create) *found;
    __typeof__(pthread_create) *create = __atomic_load_n(&found, __ATOMIC_RELAXED);
    if (!create) {
        create = (__typeof__(create))real_dlsym()(RTLD_NEXT, "pthread_create");
        __atomic_store_n(&found, create, __ATOMIC_RELAXED);
    }

    /* pkft and the driver start threads at other times in a replay, so those are not counted. */
    if (!runtime_should_intercept())
        return create(thread, attributes, routine, argument);

    struct start *start = malloc(sizeof *start);
    if (!start)
        return EAGAIN;
    *start = (struct start){routine, argument, thread_name_child((const void *)routine)};
    int failure = create(thread, attributes, run, start);
    if (failure)
        free(start);
    return failure;
}
