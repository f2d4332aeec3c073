/* Preloaded ahead of the shim, it prints what dlsym gives for each name like the driver's. That
 * shows what a library is handed while it loads. */
#include <unistd.h>

#include "tests/e2e/runtime/place.h"

typedef void *(*dlsym_function)(void *handle, const char *name);

/* Sanitizer runtimes call it before their shadow memory exists.
 * NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved */
EXPORTED __attribute__((no_sanitize("address", "undefined"))) void *dlsym(void *handle,
                                                                          const char *name)
{
    dlsym_function from_libc = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
    dlsym_function next = from_libc(RTLD_NEXT, "dlsym");
    void *found = next(handle, name);
    if (name[0] == 'c' && name[1] == 'u' && name[2] >= 'A' && name[2] <= 'Z')
        dprintf(STDOUT_FILENO, "witnessed %s %s\n", name, place_of(found).text);
    return found;
}
