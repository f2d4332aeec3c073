/* The names that NVIDIA's compiler and driver give to their own variables and functions. */
#include "ptxrewrite/symbols.h"

#include <string.h>

static bool starts_with(const char *name, const char *prefix)
{
    return strncmp(name, prefix, strlen(prefix)) == 0;
}

bool symbol_is_compiler_constant(const char *variable)
{
    return starts_with(variable, "$str") || starts_with(variable, "_$_str") ||
           starts_with(variable, "__cudart_") || starts_with(variable, "__unnamed_");
}

bool symbol_is_harmless_call(const char *function)
{
    return strcmp(function, "vprintf") == 0 || strcmp(function, "__assertfail") == 0;
}

const char *symbol_hidden_state(const char *function)
{
    if (strcmp(function, "malloc") == 0 || strcmp(function, "free") == 0 ||
        strstr(function, "aligned_device_malloc") ||
        starts_with(function, "__cuda_syscall_aligned_malloc"))
        return "on the device";
    if (starts_with(function, "cuda") || starts_with(function, "__cudaCDP") ||
        starts_with(function, "__cuda_syscall") || starts_with(function, "cnp"))
        return "in the device runtime";
    return NULL;
}
