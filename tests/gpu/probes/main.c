/* Lists the probes, describes the GPU, or runs one probe. It prints lines of tab-separated fields
 * for the kit's runner. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/error.h"
#include "tests/gpu/probes/rig.h"

static struct probe *probes, **last_link = &probes;

void probe_register(struct probe *probe)
{
    *last_link = probe;
    last_link = &probe->next;
}

/* The driver's exit handlers might wait for a kernel, or for a thread that is stuck in a call. */
static _Noreturn void leave(int status)
{
    release_holds();
    fflush(stdout);
    _exit(status);
}

void conclude(bool holds, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    printf("%s\t", holds ? "holds" : "differs");
    vprintf(format, arguments);
    putchar('\n');
    va_end(arguments);
    leave(EXIT_SUCCESS);
}

void conclude_result(CUresult result, CUresult assumed)
{
    conclude(result == assumed, "it gave %s", result_name(result));
}

void skip(const char *reason)
{
    printf("skipped\t%s\n", reason);
    leave(EXIT_SUCCESS);
}

void give_up(const char *step, const char *outcome)
{
    printf("error\t%s gave %s\n", step, outcome);
    leave(EXIT_FAILURE);
}

void check_result(CUresult result, const char *call)
{
    if (result != CUDA_SUCCESS)
        give_up(call, result_name(result));
}

const char *result_name(CUresult result)
{
    const char *name = NULL;
    if (result == CUDA_ERROR_DEINITIALIZED)
        return "CUDA_ERROR_DEINITIALIZED"; /* too late to ask */
    return cuGetErrorName(result, &name) == CUDA_SUCCESS ? name : "an unknown error";
}

static void list(void)
{
    static const char *const stakes[] = {
        [RELIED_ON] = "relied on", [FEARED] = "feared", [FEARED_FAULT] = "fault"};
    for (const struct probe *probe = probes; probe; probe = probe->next)
        printf("%s\t%s\t%s\n", probe->name, stakes[probe->stake], probe->assumption);
}

static void describe(void)
{
    char name[256];
    int count, version;
    CHECK(cuInit(0));
    CHECK(cuDeviceGetCount(&count));
    CHECK(cuDriverGetVersion(&version));
    CHECK(cuDeviceGetName(name, sizeof name, 0));
    printf("device\t%s\ndevices\t%d\ndriver\t%d.%d\n", name, count, version / 1000,
           version % 1000 / 10);
    printf("capability\t%d.%d\n", attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR),
           attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR));
    printf("compute_mode\t%d\n", attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_MODE));
}

static void run(const struct probe *probe)
{
    int has_mps = 0;
    if (probe->stake == FEARED_FAULT) {
        CHECK(cuInit(0));
        cuDeviceGetAttribute(&has_mps, CU_DEVICE_ATTRIBUTE_MPS_ENABLED, 0);
    }
    if (has_mps)
        skip("under MPS a fault would reach other people's programs");
    probe->run();
}

int main(int argc, char **argv)
{
    const char *word = argc == 2 ? argv[1] : "";
    const struct probe *probe = probes;
    while (probe && strcmp(probe->name, word) != 0)
        probe = probe->next;

    if (probe) {
        run(probe);
    } else if (strcmp(word, "--list") == 0) {
        list();
    } else if (strcmp(word, "--describe") == 0) {
        describe();
    } else {
        fprintf(stderr, "usage: probe --list | --describe | NAME\n");
        return EXIT_USAGE;
    }
    return EXIT_SUCCESS;
}
