/* Writes the name of every kernel that CUPTI sees run to the file TEST_KERNELS, a line each, and
 * its own trouble in lines that start with '!'. The driver loads it by CUDA_INJECTION64_PATH. */
#include <dlfcn.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/util.h"

/* The little that is needed of CUPTI's interface, since not every toolkit has its headers. */
enum {
    CONCURRENT_KERNEL = 10,
    FLUSH_FORCED = 1,
    RECORD_ALIGNMENT = 8
};

struct kernel_record {
    uint32_t kind;
    char unused[100];
    const char *name;
};

#if __has_include(<cupti_activity.h>)
#include <cupti_activity.h>
_Static_assert((int)CONCURRENT_KERNEL == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL &&
                   (int)FLUSH_FORCED == CUPTI_ACTIVITY_FLAG_FLUSH_FORCED &&
                   offsetof(struct kernel_record, name) == offsetof(CUpti_ActivityKernel10, name),
               "the declarations above match CUPTI's own");
#endif

typedef void buffer_request(uint8_t **buffer, size_t *bytes, size_t *most_records);
typedef void buffer_return(void *context, uint32_t stream, uint8_t *buffer, size_t bytes,
                           size_t used);

static struct {
    int (*register_callbacks)(buffer_request *request, buffer_return *complete);
    int (*enable)(int kind);
    int (*next_record)(uint8_t *buffer, size_t used, struct kernel_record **record);
    int (*dropped_records)(void *context, uint32_t stream, size_t *count);
    int (*flush)(uint32_t flags);
} cupti;

static FILE *names;

static void give_buffer(uint8_t **buffer, size_t *bytes, size_t *most_records)
{
    *buffer = aligned_alloc(RECORD_ALIGNMENT, MIB);
    *bytes = *buffer ? MIB : 0;
    *most_records = 0;
}

static void take_buffer(void *context, uint32_t stream, uint8_t *buffer, size_t bytes, size_t used)
{
    (void)bytes;
    for (struct kernel_record *record = NULL; cupti.next_record(buffer, used, &record) == 0;)
        if (record->kind == CONCURRENT_KERNEL)
            fprintf(names, "%s\n", record->name ?: "(unnamed)");

    size_t dropped = 0;
    if (cupti.dropped_records(context, stream, &dropped) == 0 && dropped)
        fprintf(names, "! CUPTI dropped %zu records\n", dropped);
    fflush(names);
    free(buffer);
}

static void flush(void)
{
    cupti.flush(FLUSH_FORCED);
}

static const char *start(void)
{
    /* PyTorch brings a CUPTI of its own, and a process can have only one. */
    void *library = dlopen("libcupti.so.13", RTLD_LAZY | RTLD_NOLOAD)
                        ?: dlopen(getenv("TEST_CUPTI") ?: "libcupti.so.13", RTLD_LAZY);
    if (!library)
        return dlerror();

    cupti.register_callbacks = dlsym(library, "cuptiActivityRegisterCallbacks");
    cupti.enable = dlsym(library, "cuptiActivityEnable");
    cupti.next_record = dlsym(library, "cuptiActivityGetNextRecord");
    cupti.dropped_records = dlsym(library, "cuptiActivityGetNumDroppedRecords");
    cupti.flush = dlsym(library, "cuptiActivityFlushAll");
    if (!cupti.register_callbacks || !cupti.enable || !cupti.next_record ||
        !cupti.dropped_records || !cupti.flush)
        return "CUPTI lacks its activity functions";

    static char text[64];
    int result =
        cupti.register_callbacks(give_buffer, take_buffer) ?: cupti.enable(CONCURRENT_KERNEL);
    snprintf(text, sizeof text, "CUPTI refused with error %d", result);
    if (result != 0)
        return text;
    return atexit(flush) == 0 ? NULL : "out of memory";
}

__attribute__((visibility("default"))) int InitializeInjection(void);

/* The program runs on whatever happens here. */
int InitializeInjection(void)
{
    const char *path = getenv("TEST_KERNELS");
    if (names || !path || !(names = fopen(path, "we")))
        return 1;
    const char *trouble = start();
    if (trouble)
        fprintf(names, "! %s\n", trouble);
    fflush(names);
    return 1;
}
