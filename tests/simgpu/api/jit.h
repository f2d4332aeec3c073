/* The options of the calls that compile or link. Only the logs mean anything to an interpreter. */
#ifndef PKFT_SIMGPU_JIT_H
#define PKFT_SIMGPU_JIT_H

#include "tests/simgpu/api/api.h"

struct jit_log {
    char *text;
    unsigned capacity;
    void **length; /* the program's option value, which is overwritten */
};

struct jit_logs {
    struct jit_log info, errors;
};

CUresult jit_read_options(unsigned count, const CUjit_option *names, void **values,
                          struct jit_logs *logs);
/* Logs `why` if the result is a failure. Returns the result. */
CUresult jit_conclude(const struct jit_logs *logs, CUresult result, const char *why);

#endif
