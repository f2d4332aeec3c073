/* Thread identities, in thread-local storage. */
#include "shim/objects/threads.h"

#include <link.h>
#include <string.h>
#include <unistd.h>

#include "common/checksum.h"
#include "common/util.h"

enum {
    MAIN_THREAD = 1
};

static __thread uint64_t own_identity;
static __thread struct lineage {
    uint64_t library, children;
} lineages[16];

uint64_t thread_identity(void)
{
    /* A thread that libc started by itself has no name that lasts, but must not share one. */
    if (!own_identity)
        own_identity =
            gettid() == getpid() ? MAIN_THREAD : checksum_word((uint64_t)gettid(), 0) | 2;
    return own_identity;
}

struct search {
    uintptr_t code;
    uint64_t library;
};

static int name_library(struct dl_phdr_info *object, size_t size, void *argument)
{
    (void)size;
    struct search *search = argument;
    for (unsigned i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        if (segment->p_type != PT_LOAD ||
            search->code - object->dlpi_addr - segment->p_vaddr >= segment->p_memsz)
            continue;
        /* Up to the first dot, so that an upgraded library keeps its name. */
        const char *name = basename(object->dlpi_name);
        search->library = checksum(name, strcspn(name, "."), 0);
        return 1;
    }
    return 0;
}

uint64_t thread_name_child(const void *start_routine)
{
    struct search search = {.code = (uintptr_t)start_routine};
    dl_iterate_phdr(name_library, &search);

    struct lineage *lineage = lineages;
    while (lineage->children && lineage->library != search.library &&
           lineage < &lineages[COUNT_OF(lineages) - 1])
        lineage++;
    lineage->library = search.library;
    lineage->children++;
    return checksum(lineage, sizeof *lineage, thread_identity()) | 2;
}

void thread_adopt(uint64_t identity)
{
    own_identity = identity;
}
