/* Locates installed files relative to the running code. */
#include "common/install.h"

#include <errno.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The kernel's name for the mapping is absolute. The loader's may be relative to a working
 * directory that the program has left. */
static bool find_own_folder(char folder[PATH_MAX])
{
    FILE *maps = fopen("/proc/self/maps", "re");
    if (!maps)
        return false;

    uintptr_t own = (uintptr_t)find_own_folder;
    char *line = NULL;
    size_t capacity = 0;
    bool found = false;
    while (!found && getline(&line, &capacity, maps) > 0) {
        char *rest;
        uintptr_t start = strtoumax(line, &rest, 16);
        uintptr_t end = strtoumax(rest + 1, &rest, 16);
        const char *path = strchr(rest, '/');
        found = path && start <= own && own < end;
        if (found)
            snprintf(folder, PATH_MAX, "%.*s", (int)(strrchr(path, '/') - path), path);
    }
    free(line);
    fclose(maps);
    return found;
}

static bool exists_in(const char *folder, const char *subfolder, const char *name,
                      char path[PATH_MAX])
{
    char candidate[PATH_MAX];
    int length = snprintf(candidate, sizeof candidate, "%s/%s/%s", folder, subfolder, name);
    return length < PATH_MAX && access(candidate, F_OK) == 0 && realpath(candidate, path);
}

static int find(const char *sibling, const char *configured, const char *name, char path[PATH_MAX],
                struct error *error)
{
    char own[PATH_MAX] = "";
    if (find_own_folder(own) && exists_in(own, sibling, name, path))
        return 0;
    if (exists_in(configured, ".", name, path))
        return 0;
    return error_set(error, -ENOTSUP, "%s is in neither %s/%s nor %s; reinstall pkft", name, own,
                     sibling, configured);
}

int install_find_program(const char *name, char path[PATH_MAX], struct error *error)
{
    return find("../bin", PKFT_BINDIR, name, path, error);
}

int install_find_library(const char *name, char path[PATH_MAX], struct error *error)
{
    return find("../lib", PKFT_LIBDIR, name, path, error);
}
