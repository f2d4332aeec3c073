/* Finds the logs among the options, and fills them. */
#include "tests/simgpu/api/jit.h"

#include <stdio.h>
#include <string.h>

static void read_size(struct jit_log *log, void **value)
{
    log->capacity = (unsigned)(uintptr_t)*value;
    log->length = value;
}

CUresult jit_read_options(unsigned count, const CUjit_option *names, void **values,
                          struct jit_logs *logs)
{
    *logs = (struct jit_logs){0};
    TRY(valid_if(count == 0 || (names && values)));
    for (unsigned i = 0; i < count; i++) {
        TRY(valid_if(names[i] < CU_JIT_NUM_OPTIONS));
        if (names[i] == CU_JIT_INFO_LOG_BUFFER)
            logs->info.text = values[i];
        else if (names[i] == CU_JIT_ERROR_LOG_BUFFER)
            logs->errors.text = values[i];
        else if (names[i] == CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES)
            read_size(&logs->info, &values[i]);
        else if (names[i] == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES)
            read_size(&logs->errors, &values[i]);
    }
    return CUDA_SUCCESS;
}

static void fill(const struct jit_log *log, const char *text)
{
    if (!log->text || log->capacity == 0)
        return;
    snprintf(log->text, log->capacity, "%s", text);
    *log->length = (void *)strlen(log->text);
}

CUresult jit_conclude(const struct jit_logs *logs, CUresult result, const char *why)
{
    fill(&logs->info, "");
    fill(&logs->errors, result == CUDA_SUCCESS ? "" : why);
    return result;
}
