/* Expands calls.def into the exported functions and into the table behind cuGetProcAddress. */
#include "tests/simgpu/api/driver.h"

#include <string.h>

#include "common/util.h"
#include "tests/simgpu/api/absent.h"

/* The parameters are types, and the arguments are names: neither can take parentheses.
 * NOLINTBEGIN(bugprone-macro-parentheses) */
#define TWELFTH(a, b, c, d, e, f, g, h, i, j, k, l, ...) l
#define BY_COUNT(m, ...)                                                                           \
    TWELFTH(__VA_ARGS__ __VA_OPT__(, ) m##11, m##10, m##9, m##8, m##7, m##6, m##5, m##4, m##3,     \
            m##2, m##1, m##0, )

#define PARAMETERS_0() void
#define PARAMETERS_1(type) type a1
#define PARAMETERS_2(type, ...) type a2, PARAMETERS_1(__VA_ARGS__)
#define PARAMETERS_3(type, ...) type a3, PARAMETERS_2(__VA_ARGS__)
#define PARAMETERS_4(type, ...) type a4, PARAMETERS_3(__VA_ARGS__)
#define PARAMETERS_5(type, ...) type a5, PARAMETERS_4(__VA_ARGS__)
#define PARAMETERS_6(type, ...) type a6, PARAMETERS_5(__VA_ARGS__)
#define PARAMETERS_7(type, ...) type a7, PARAMETERS_6(__VA_ARGS__)
#define PARAMETERS_8(type, ...) type a8, PARAMETERS_7(__VA_ARGS__)
#define PARAMETERS_9(type, ...) type a9, PARAMETERS_8(__VA_ARGS__)
#define PARAMETERS_10(type, ...) type a10, PARAMETERS_9(__VA_ARGS__)
#define PARAMETERS_11(type, ...) type a11, PARAMETERS_10(__VA_ARGS__)

#define ARGUMENTS_0
#define ARGUMENTS_1 a1
#define ARGUMENTS_2 a2, ARGUMENTS_1
#define ARGUMENTS_3 a3, ARGUMENTS_2
#define ARGUMENTS_4 a4, ARGUMENTS_3
#define ARGUMENTS_5 a5, ARGUMENTS_4
#define ARGUMENTS_6 a6, ARGUMENTS_5
#define ARGUMENTS_7 a7, ARGUMENTS_6
#define ARGUMENTS_8 a8, ARGUMENTS_7
#define ARGUMENTS_9 a9, ARGUMENTS_8
#define ARGUMENTS_10 a10, ARGUMENTS_9
#define ARGUMENTS_11 a11, ARGUMENTS_10

#define EXPORT(name, symbol, is_per_thread, needs, implementation, ...)                            \
    __attribute__((visibility("default"))) __typeof__(symbol) export_##symbol __asm__(#symbol);    \
    CUresult export_##symbol(BY_COUNT(PARAMETERS_, __VA_ARGS__)(__VA_ARGS__))                      \
    {                                                                                              \
        TRY(call_enter(#name, needs, is_per_thread));                                              \
        return call_leave(needs, implementation(BY_COUNT(ARGUMENTS_, __VA_ARGS__)));               \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

#define PTDS(name, abi, since, needs, ...)                                                         \
    CALL(name, abi, since, needs, __VA_ARGS__)                                                     \
    VARIANT(name, name##abi##_ptds, (since) > 7000 ? (since) : 7000, true, needs, __VA_ARGS__)
#define PTSZ(name, abi, since, needs, ...)                                                         \
    CALL(name, abi, since, needs, __VA_ARGS__)                                                     \
    VARIANT(name, name##abi##_ptsz, (since) > 7000 ? (since) : 7000, true, needs, __VA_ARGS__)
#define CALL(name, abi, since, needs, ...)                                                         \
    VARIANT(name, name##abi, since, false, needs, __VA_ARGS__)

#define VARIANT(name, symbol, since, is_per_thread, needs, ...)                                    \
    EXPORT(name, symbol, is_per_thread, NEEDS_##needs, __VA_ARGS__)
#include "tests/simgpu/api/calls.def"
#undef VARIANT

static const struct variant {
    const char *name;
    void *address;
    int since;
    bool is_per_thread;
} variants[] = {
#define VARIANT(name, symbol, since, is_per_thread, ...)                                           \
    {#name, export_##symbol, since, is_per_thread},
#include "tests/simgpu/api/calls.def" /* NOLINT(readability-duplicate-include) */
};

static bool is_preferred(const struct variant *variant, const struct variant *other)
{
    return !other || variant->since > other->since ||
           (variant->since == other->since && variant->is_per_thread);
}

CUresult api_look_up(const char *name, void **address, int version, cuuint64_t flags,
                     CUdriverProcAddressQueryResult *status)
{
    TRY(valid_if(name && address && version <= CUDA_VERSION &&
                 flags <= CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM));
    bool allows_per_thread = flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;

    CUdriverProcAddressQueryResult outcome = CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    const struct variant *best = NULL;
    for (const struct variant *each = variants; each < variants + COUNT_OF(variants); each++) {
        if (strcmp(each->name, name) != 0)
            continue;
        outcome = CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT;
        if (each->since <= version && (allows_per_thread || !each->is_per_thread) &&
            is_preferred(each, best))
            best = each;
    }
    *address = best ? best->address : absent_find(name, version);
    if (status)
        *status = *address ? CU_GET_PROC_ADDRESS_SUCCESS : outcome;
    return CUDA_SUCCESS;
}

/* With no status to give, the first form reports a miss as an error. */
CUresult api_look_up_v1(const char *name, void **address, int version, cuuint64_t flags)
{
    TRY(api_look_up(name, address, version, flags, NULL));
    return *address ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}
