/* The two routes by which a program asks for the driver's functions: dlsym and cuGetProcAddress.
 * The real one always answers first, so what exists, and every error, stays the driver's. */
#include <dlfcn.h>
#include <errno.h>
#include <link.h>

#include "shim/interpose/route.h"
#include "shim/interpose/thunks.h"

/* Runs before sanitizer runtimes are set up, so it calls nothing. "cudnnCreate" is no such name. */
__attribute__((no_sanitize("address", "thread", "undefined"))) static bool
is_driver_name(const char *name)
{
    return name && name[0] == 'c' && name[1] == 'u' && name[2] >= 'A' && name[2] <= 'Z';
}

/* The library that holds `code`, which keeps it loaded; NULL for the program itself. */
static void *library_of(const void *code)
{
    Dl_info info;
    struct link_map *map;
    if (!dladdr1(code, &info, (void **)&map, RTLD_DL_LINKMAP) || !*map->l_name)
        return NULL;
    void *library = dlopen(map->l_name, RTLD_LAZY | RTLD_NOLOAD);
    if (library)
        dlclose(library);
    return library;
}

/* It is jumped to, so its return address is the program's. The last look-up is the one that
 * answers, which leaves dlerror() as the program expects it. */
static void *find_in_library(void *handle, const char *name)
{
    const void *caller = __builtin_return_address(0);
    int saved_errno = errno;
    bool should_route = driver_attach() && !driver_contains(caller);
    void *callers_library = handle == RTLD_DEFAULT ? library_of(caller) : NULL;
    errno = saved_errno;

    enum row row = row_of_symbol(name);
    void *found = real_dlsym()(handle, name);
    /* The shim's export must not pose as a driver. The search goes on without it: through the rest
     * of the global scope, and for RTLD_DEFAULT through the caller's own libraries. */
    if (found == thunk_address(row)) {
        found = real_dlsym()(RTLD_NEXT, name);
        if (found && should_route)
            return thunk_address(row);
        if (!found && callers_library)
            found = real_dlsym()(callers_library, name);
    }
    return found && should_route && driver_contains(found) ? route_to(row, name, found) : found;
}

/* The search for these two handles depends on the caller, which only a jump to libc preserves. That
 * does not matter for RTLD_DEFAULT once the global scope has the name. */
static bool is_left_to_libc(void *handle, const char *name)
{
    int saved_errno = errno;
    bool is_left = handle == RTLD_NEXT || (handle == RTLD_DEFAULT && !real_dlsym()(handle, name));
    errno = saved_errno;
    return is_left;
}

__attribute__((no_sanitize("address", "thread", "undefined"))) dlsym_function
interpose_route_dlsym(void *handle, const char *name)
{
    return is_driver_name(name) && !is_left_to_libc(handle, name) ? find_in_library : real_dlsym();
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
    if (row != ROW_COUNT && row_info(row)->policy != POLICY_PASS &&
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
