/* The two routes by which a program asks for the driver's functions: dlsym and cuGetProcAddress.
 * The real one always answers first, so what exists, and every error, stays the driver's. */
#include <dlfcn.h>
#include <errno.h>

#include "shim/interpose/route.h"
#include "shim/interpose/thunks.h"

/* Runs before sanitizer runtimes are set up, so it calls nothing. "cudnnCreate" is no such name. */
__attribute__((no_sanitize("address", "undefined"))) static bool is_driver_name(const char *name)
{
    return name && name[0] == 'c' && name[1] == 'u' && name[2] >= 'A' && name[2] <= 'Z';
}

/* It is jumped to, so its return address is the program's. The last look-up is the program's own,
 * which leaves dlerror() as the program expects it. */
static void *find_in_library(void *handle, const char *name)
{
    int saved_errno = errno;
    bool has_driver = driver_attach();
    bool is_from_driver = has_driver && driver_contains(__builtin_return_address(0));
    errno = saved_errno;

    void *found = real_dlsym()(handle, name);
    enum row row = row_of_symbol(name);
    if (found == thunk_address(row) && !has_driver)
        return real_dlsym()(RTLD_NEXT, name); /* the shim's export must not pose as a driver */
    if (!found || !has_driver || is_from_driver || !driver_contains(found))
        return found;
    return route_to(row, name, found);
}

/* The search for these two handles depends on the caller, and meets the shim's exports by itself.
 */
static bool is_left_to_libc(void *handle)
{
    int saved_errno = errno;
    bool is_left = handle == RTLD_NEXT || (handle == RTLD_DEFAULT && driver_attach());
    errno = saved_errno;
    return is_left;
}

__attribute__((no_sanitize("address", "undefined"))) dlsym_function
interpose_route_dlsym(void *handle, const char *name)
{
    return is_driver_name(name) && !is_left_to_libc(handle) ? find_in_library : real_dlsym();
}

/* A newer driver may have a newer variant, which it would not give for the table's version. */
static bool is_known_variant(const char *name, const void *real, int version, cuuint64_t flags)
{
    void *known = NULL;
    return version / 10 <= TABLE_CUDA_VERSION / 10 ||
           (driver.cuGetProcAddress_v2(name, &known, TABLE_CUDA_VERSION, flags, NULL) ==
                CUDA_SUCCESS &&
            known == real);
}

static CUresult substitute(CUresult result, const char *name, void **found, int version,
                           cuuint64_t flags)
{
    if (result != CUDA_SUCCESS || !name || !found || !*found)
        return result;
    enum row row =
        row_of_request(name, version, flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
    if (row != ROW_COUNT && row_info(row).policy != POLICY_PASS &&
        !is_known_variant(name, *found, version, flags))
        row = ROW_COUNT;
    *found = route_to(row, name, *found);
    return result;
}

CUresult wrap_find_entry_point_v1(const char *name, void **found, int version, cuuint64_t flags)
{
    return substitute(driver.cuGetProcAddress(name, found, version, flags), name, found, version,
                      flags);
}

CUresult wrap_find_entry_point(const char *name, void **found, int version, cuuint64_t flags,
                               CUdriverProcAddressQueryResult *status)
{
    return substitute(driver.cuGetProcAddress_v2(name, found, version, flags, status), name, found,
                      version, flags);
}
