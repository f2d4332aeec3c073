/* Finds libcuda and its entry points. No lock is taken: this may run inside the dynamic loader's
 * own, and threads that race store the same values. */
#include "shim/driver/driver.h"

#include <dlfcn.h>
#include <errno.h>

#define DRIVER_LIBRARY "libcuda.so.1"

union driver driver;

static bool attached;
static void *driver_base;

static const char *const symbols[ROW_COUNT] = {
#define ROW(symbol, version) #symbol,
#include "shim/driver/table.def"
};

const char *row_symbol(enum row row)
{
    return symbols[row];
}

/* Sanitizer runtimes call dlsym before their shadow memory exists. */
__attribute__((no_sanitize("address", "thread", "undefined"))) dlsym_function real_dlsym(void)
{
    static dlsym_function found;
    dlsym_function function = __atomic_load_n(&found, __ATOMIC_RELAXED);
    if (!function) {
        function = (dlsym_function)dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
        __atomic_store_n(&found, function, __ATOMIC_RELAXED);
    }
    return function;
}

static CUresult missing_entry_point(void)
{
    return CUDA_ERROR_NOT_FOUND;
}

static void *base_of(const void *code)
{
    Dl_info info;
    return dladdr(code, &info) ? info.dli_fbase : NULL;
}

static void resolve(void *library)
{
    for (unsigned row = 0; row < ROW_COUNT; row++) {
        void *found = library ? real_dlsym()(library, symbols[row]) : NULL;
        driver.rows[row] = found ? (entry_point)found : (entry_point)missing_entry_point;
    }
    driver_base = base_of((const void *)driver.cuInit);
    /* Publishes the table; pairs with the acquire in open_driver(). */
    __atomic_store_n(&attached, library != NULL, __ATOMIC_RELEASE);
}

static bool open_driver(int flags)
{
    if (__atomic_load_n(&attached, __ATOMIC_ACQUIRE))
        return true;

    int saved_errno = errno;
    void *library = dlopen(DRIVER_LIBRARY, RTLD_LAZY | flags);
    if (library || !(flags & RTLD_NOLOAD))
        resolve(library);
    dlerror(); /* the program must not find our failed look-ups */
    errno = saved_errno;
    return library != NULL;
}

bool driver_attach(void)
{
    return open_driver(RTLD_NOLOAD);
}

void driver_load(void)
{
    open_driver(0);
}

bool driver_contains(const void *code)
{
    return base_of(code) == driver_base;
}

int driver_check(CUresult result, const char *function, struct error *error)
{
    if (result == CUDA_SUCCESS)
        return 0;

    const char *name = NULL;
    if (driver.cuGetErrorName(result, &name) != CUDA_SUCCESS)
        name = "an unknown error";
    return error_set(error, result == CUDA_ERROR_OUT_OF_MEMORY ? -ENOMEM : -ENODEV,
                     "%s gave %s (%d)", function, name, (int)result);
}
