/* Says where a pointer points, in words that are the same in every run. */
#ifndef PKFT_TESTS_E2E_RUNTIME_PLACE_H
#define PKFT_TESTS_E2E_RUNTIME_PLACE_H

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#define EXPORTED __attribute__((visibility("default")))

struct place {
    char text[160];
};

/* "FILE:SYMBOL", with "?" for the symbol unless the pointer is exactly an export; or "nothing". */
static inline struct place place_of(const void *pointer)
{
    struct place place = {"nothing"};
    Dl_info info;
    if (pointer && dladdr(pointer, &info))
        snprintf(place.text, sizeof place.text, "%s:%s", basename(info.dli_fname),
                 info.dli_saddr == pointer ? info.dli_sname : "?");
    else if (pointer)
        snprintf(place.text, sizeof place.text, "elsewhere");
    return place;
}

#endif
