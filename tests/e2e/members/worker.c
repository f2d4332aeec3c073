/* A Driver API program for scripts to combine. Each argument is one step, as WORD or WORD=VALUE. A
 * value that starts with '$' is read from that variable, so like commands can do unlike work. */
#include <cuda.h>
#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/util.h"

#define MUST(call) must((call) == 0, #call)

enum {
    WORDS = 32,
    ROUNDS = 4
};

static const char stir_ptx[] = ".version 8.0\n.target sm_80\n.address_size 64\n"
                               ".entry stir(.param .u64 words, .param .u32 seed) {\n"
                               "  .reg .u64 at; .reg .u32 i, s, v;\n"
                               "  ld.param.u64 at, [words]; ld.param.u32 s, [seed];\n"
                               "  mov.u32 i, %tid.x; mad.wide.u32 at, i, 4, at;\n"
                               "  ld.global.u32 v, [at]; mad.lo.u32 v, v, 1664525, s;\n"
                               "  st.global.u32 [at], v; ret;\n"
                               "}\n";

static char **rest; /* the steps after this one */
static volatile sig_atomic_t child_signals;

static void must(bool has_worked, const char *what)
{
    if (has_worked)
        return;
    fprintf(stderr, "worker: %s failed\n", what);
    exit(EXIT_FAILURE);
}

static int number(const char *value)
{
    return (int)strtol(value, NULL, 10);
}

static void open_gpu(void)
{
    CUcontext context;
    MUST(cuInit(0));
    MUST(cuDevicePrimaryCtxRetain(&context, 0));
    MUST(cuCtxSetCurrent(context));
}

/* Without a value, its calls are the first ones that `work` makes. */
static void probe(const char *bytes)
{
    size_t available, total;
    CUdeviceptr trial;
    open_gpu();
    MUST(cuMemGetInfo(&available, &total));
    if (number(bytes)) {
        MUST(cuMemAlloc(&trial, (size_t)number(bytes)));
        MUST(cuMemFree(trial));
    }
}

static void try_init(const char *value)
{
    (void)value;
    cuInit(0);
}

static void ask_before_init(const char *value)
{
    (void)value;
    size_t available, total;
    must(cuMemGetInfo(&available, &total) != CUDA_SUCCESS, "a call before cuInit");
}

static void stop_after(int round)
{
    const char *last = getenv("DIE_AFTER");
    if (last && number(last) == round)
        raise(SIGKILL);
}

static void work(const char *value)
{
    unsigned seed = (unsigned)number(value), word = 0;
    CUmodule module;
    CUfunction stir;
    CUdeviceptr words;
    probe("");
    MUST(cuModuleLoadData(&module, stir_ptx));
    MUST(cuModuleGetFunction(&stir, module, "stir"));
    MUST(cuMemAlloc(&words, WORDS * sizeof word));
    MUST(cuMemsetD32(words, 1, WORDS));
    for (int round = 0; round < ROUNDS; round++) {
        MUST(cuLaunchKernel(stir, 1, 1, 1, WORDS, 1, 1, 0, NULL, (void *[]){&words, &seed}, NULL));
        MUST(cuMemcpyDtoH(&word, words, sizeof word));
        stop_after(round);
    }
    printf("%u: %u\n", seed, word);
}

static void hold(const char *value)
{
    (void)value;
    while (getenv("TEST_HOLD"))
        pause();
}

static void touch(const char *path)
{
    FILE *file = *path ? fopen(path, "w") : NULL;
    if (file)
        fclose(file);
}

static void await_file(const char *path)
{
    while (*path && access(path, F_OK) < 0)
        usleep(5000);
}

static void become(const char *value)
{
    (void)value;
    execvp(rest[0], rest);
    must(false, "exec");
}

static void play(const char *step);

/* The child plays the step in the value, and leaves through exit(), handlers and all. */
static void fork_and_wait(const char *step)
{
    int status;
    pid_t child = fork();
    if (child == 0) {
        play(step);
        exit(EXIT_SUCCESS);
    }
    must(waitpid(child, &status, 0) == child && status == 0, "a child");
}

static void fork_and_go_on(const char *step)
{
    if (fork() != 0)
        return;
    play(step);
    exit(EXIT_SUCCESS);
}

static void count_child_signal(int signal_number)
{
    (void)signal_number;
    child_signals++;
}

static void count_children(const char *value)
{
    (void)value;
    signal(SIGCHLD, count_child_signal);
}

static void expect_no_child(const char *value)
{
    (void)value;
    must(waitpid(-1, NULL, WNOHANG | __WALL) < 0 && errno == ECHILD, "having no child");
    must(child_signals == 0, "having no SIGCHLD");
}

static void skip(const char *value)
{
    (void)value;
}

static const struct {
    const char *word;
    void (*play)(const char *value);
} steps[] = {
    {"work", work},
    {"probe", probe},
    {"init", try_init},
    {"early", ask_before_init},
    {"hold", hold},
    {"touch", touch},
    {"await", await_file},
    {"exec", become},
    {"fork", fork_and_wait},
    {"background", fork_and_go_on},
    {"count-children", count_children},
    {"no-child", expect_no_child},
    {"skip", skip},
};

static void play(const char *step)
{
    if (*step == '$')
        step = getenv(step + 1) ?: "skip";
    size_t length = strcspn(step, "=");
    const char *value = step + length + (step[length] == '=');
    if (*value == '$')
        value = getenv(value + 1) ?: "";
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        if (strlen(steps[i].word) == length && strncmp(step, steps[i].word, length) == 0) {
            steps[i].play(value);
            return;
        }
    }
    must(false, step);
}

int main(int argc, char **argv)
{
    setlinebuf(stdout);
    for (int i = 1; i < argc; i++) {
        rest = &argv[i + 1];
        play(argv[i]);
    }
    return EXIT_SUCCESS;
}
