/* Exports each function of absent.def as one that says so and fails, whatever its arguments. */
#include "tests/simgpu/api/absent.h"

#include <cuda.h>
#include <string.h>

#include "common/util.h"
#include "tests/simgpu/base/report.h"

static CUresult refuse(const char *name)
{
    report("%s is not implemented", name);
    return CUDA_ERROR_NOT_SUPPORTED;
}

#define ABSENT(name, abi, since)                                                                   \
    __attribute__((visibility("default"))) CUresult absent_##name(void) __asm__(#name #abi);       \
    CUresult absent_##name(void)                                                                   \
    {                                                                                              \
        return refuse(#name);                                                                      \
    }
#include "tests/simgpu/api/absent.def"
#undef ABSENT

static const struct {
    const char *name;
    void *address;
    int since;
} absentees[] = {
#define ABSENT(name, abi, since) {#name, absent_##name, since},
#include "tests/simgpu/api/absent.def" /* NOLINT(readability-duplicate-include) */
};

void *absent_find(const char *name, int version)
{
    for (size_t i = 0; i < COUNT_OF(absentees); i++)
        if (strcmp(absentees[i].name, name) == 0 && absentees[i].since <= version)
            return absentees[i].address;
    return NULL;
}
