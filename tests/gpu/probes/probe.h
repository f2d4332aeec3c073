/* A probe asks the driver one question, in a process of its own and without pkft, and ends with a
 * verdict on what pkft assumes. */
#ifndef PKFT_TESTS_GPU_PROBES_PROBE_H
#define PKFT_TESTS_GPU_PROBES_PROBE_H

#include <cuda.h>
#include <stdbool.h>

enum stake {
    RELIED_ON,    /* pkft is wrong if the driver differs */
    FEARED,       /* pkft guards against it, so a driver that differs is kinder */
    FEARED_FAULT, /* the same, and a kernel faults on purpose */
};

struct probe {
    const char *name;
    enum stake stake;
    const char *assumption;
    void (*run)(void);
    struct probe *next;
};

void probe_register(struct probe *probe);

#define PROBE(area, name, stake, assumption)                                                       \
    static void probe_##name(void);                                                                \
    __attribute__((constructor)) static void register_##name(void)                                 \
    {                                                                                              \
        static struct probe probe = {#area "/" #name, stake, assumption, probe_##name, NULL};      \
        probe_register(&probe);                                                                    \
    }                                                                                              \
    static void probe_##name(void)

/* Each prints the verdict with what was seen, and ends the process. */
_Noreturn void conclude(bool holds, const char *format, ...) __attribute__((format(printf, 2, 3)));
_Noreturn void conclude_result(CUresult result, CUresult assumed);
_Noreturn void skip(const char *reason);

/* For the steps that lead up to the question: a failure leaves it unanswered. */
#define CHECK(call) check_result(call, #call)
#define ENSURE(condition) ((condition) ? (void)0 : give_up(#condition, "false"))
void check_result(CUresult result, const char *call);
_Noreturn void give_up(const char *step, const char *outcome);

const char *result_name(CUresult result);

#endif
