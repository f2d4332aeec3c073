/* Looks the driver's functions up and calls them, by the steps on its command line, and prints what
 * it got. The tests compare that with and without the shim. The steps are listed at the end. */
#include <assert.h>
#include <cudaTypedefs.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/util.h"
#include "tests/e2e/runtime/callers.h"
#include "tests/e2e/runtime/logging_driver.h"
#include "tests/e2e/runtime/neighbour.h"

/* Unbuffered, like the driver's lines between which they stand. */
#define SAY(...) dprintf(STDOUT_FILENO, __VA_ARGS__)

/* What a program that was linked before glibc 2.34 calls. */
void *old_dlsym(void *handle, const char *name);
__asm__(".symver old_dlsym, dlsym@GLIBC_2.2.5");

/* Present where the probe is linked with NVIDIA's runtime. */
__attribute__((weak, visibility("default"))) int cudaGetDeviceCount(int *count);

enum {
    MOST_ARGUMENTS = 16,
    SCRATCH_BYTES = MOST_ARGUMENTS * PAGE_BYTES
};
static char *const scratch = (char *)0x10000000;

static void *handle, *found;
static __typeof__(find_from_here) *finder;

const void *probe_argument(unsigned place, bool is_pointer)
{
    static uint64_t words[16]; /* room for the largest structure that is passed by value */
    assert(place < MOST_ARGUMENTS);
    words[0] = is_pointer ? (uintptr_t)scratch + place * PAGE_BYTES : place + 1;
    return words;
}

static void call_as(const char *symbol, void *function)
{
    const struct caller *caller = callers;
    while (caller->symbol && strcmp(caller->symbol, symbol) != 0)
        caller++;
    assert(caller->symbol && function);
    memset(scratch, 0, SCRATCH_BYTES);
    SAY("calling %s\n", symbol);
    errno = EDOM;
    int result = caller->call(function);
    SAY("returned %d %s\n", result, errno == EDOM ? "errno-kept" : "errno-changed");
}

static void step_open(char **words)
{
    handle = dlopen(words[0], RTLD_NOW | (strcmp(words[1], "global") == 0 ? RTLD_GLOBAL : 0));
    if (!handle) {
        fprintf(stderr, "%s\n", dlerror());
        exit(1);
    }
}

static void step_handle(char **words)
{
    handle = strcmp(words[0], "next") == 0      ? RTLD_NEXT
             : strcmp(words[0], "default") == 0 ? RTLD_DEFAULT
                                                : dlopen(NULL, RTLD_NOW);
}

static void step_from(char **words)
{
    (void)words;
    finder = dlsym(handle, "find_from_here");
    assert(finder);
}

static void report_found(const char *name)
{
    bool is_errno_kept = errno == EDOM;
    const char *error = dlerror();
    const char *verdict = !error ? "clean" : strstr(error, name) ? "error" : "foreign-error";
    SAY("found %s %s %s %s\n", name, place_of(found).text, verdict,
        is_errno_kept ? "errno-kept" : "errno-changed");
}

static void step_find(char **words)
{
    errno = EDOM;
    if (finder)
        finder(handle, words[0], &found);
    else
        found = dlsym(handle, words[0]);
    report_found(words[0]);
}

static void step_find_old(char **words)
{
    errno = EDOM;
    found = old_dlsym(handle, words[0]);
    report_found(words[0]);
}

static void step_ask(char **words)
{
    static PFN_cuGetProcAddress_v12000 second;
    static PFN_cuGetProcAddress_v11030 first;
    if (!second) {
        second = dlsym(handle, "cuGetProcAddress_v2");
        second("cuGetProcAddress", (void **)&first, 11030, 0, NULL);
    }

    int version = (int)strtol(words[2], NULL, 10);
    cuuint64_t flags = strtoul(words[3], NULL, 10);
    CUdriverProcAddressQueryResult status = 0;
    found = NULL;
    CUresult result = *words[0] == '1' ? first(words[1], &found, version, flags)
                                       : second(words[1], &found, version, flags, &status);
    SAY("asked %s %d %d %s\n", words[1], result, status, place_of(found).text);
}

static void step_call(char **words)
{
    call_as(words[0], found);
}

/* Each child meets the shim as if this were the program's first call. */
static void step_call_in_child(char **words)
{
    pid_t child = fork();
    if (child == 0) {
        call_as(words[0], found);
        _exit(0);
    }
    int status = -1;
    waitpid(child, &status, 0);
    if (status != 0)
        SAY("crashed %s\n", words[0]);
}

static void step_start(char **words)
{
    static void *output;
    int (*function)(void *) = dlsym(handle, words[0]);
    assert(function);
    SAY("started %s %d\n", words[0], function(&output));
}

static void step_start_runtime(char **words)
{
    (void)words;
    int count;
    int (*function)(int *) = cudaGetDeviceCount;
    assert(function);
    SAY("started runtime %d\n", function(&count));
}

static const struct receipt *receipt_number(size_t nth)
{
    void *driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
    assert(driver);
    __typeof__(logging_receipt) *get = dlsym(driver, "logging_receipt");
    return get(nth);
}

static void step_call_received(char **words)
{
    (void)words;
    size_t count = 0;
    for (const struct receipt *each; (each = receipt_number(count)); count++)
        SAY("received '%s' %d %d %s %s\n", each->name, each->version, (int)each->flags,
            each->answer ?: "nothing", place_of(each->received).text);
    for (size_t i = 0; i < count; i++)
        if (receipt_number(i)->answer)
            call_as(receipt_number(i)->answer, receipt_number(i)->received);
}

static void step_mark(char **words)
{
    SAY("mark %s\n", words[0]);
    dprintf(STDERR_FILENO, "mark %s\n", words[0]);
}

static const struct step {
    const char *name;
    int words;
    void (*take)(char **words);
} steps[] = {
    {"open", 2, step_open},                   /* FILE local|global: sets the handle */
    {"handle", 1, step_handle},               /* next|default|program */
    {"from", 0, step_from},                   /* the handle's library makes the later finds */
    {"find", 1, step_find},                   /* SYMBOL, by dlsym */
    {"find-old", 1, step_find_old},           /* SYMBOL */
    {"ask", 4, step_ask},                     /* 1|2 NAME VERSION FLAGS, by that cuGetProcAddress */
    {"call", 1, step_call},                   /* SYMBOL: calls the last result as if it were that */
    {"call-in-child", 1, step_call_in_child}, /* SYMBOL */
    {"start", 1, step_start},                 /* SYMBOL of the handle, which takes one output */
    {"start-runtime", 0, step_start_runtime},
    {"call-received", 0, step_call_received}, /* all that cuGetProcAddress has given to anyone */
    {"mark", 1, step_mark},                   /* WORD, on both outputs */
};

int main(int count, char **words)
{
    void *mapped = mmap(scratch, SCRATCH_BYTES, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    assert(mapped == scratch);
    for (int at = 1; at < count;) {
        const struct step *step = steps;
        while (step < steps + COUNT_OF(steps) && strcmp(step->name, words[at]) != 0)
            step++;
        if (step == steps + COUNT_OF(steps) || at + step->words >= count) {
            fprintf(stderr, "probe: \"%s\" is no step, or lacks its words\n", words[at]);
            return 2;
        }
        step->take(words + at + 1);
        at += 1 + step->words;
    }
    return 0;
}
