/* The list and its strings are one block, which is never freed. */
#include "common/frozen_environment.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char **frozen;

int environment_freeze(void)
{
    char **live = environ;
    size_t count = 0, bytes = 0;
    while (live && live[count])
        bytes += strlen(live[count++]) + 1;
    char **copy = calloc(1, (count + 1) * sizeof *copy + bytes);
    if (!copy)
        return -ENOMEM;

    char *text = (char *)&copy[count + 1];
    for (size_t i = 0; i < count; i++) {
        copy[i] = text;
        text = mempcpy(text, live[i], strlen(live[i]) + 1);
    }
    frozen = copy;
    return 0;
}

char **frozen_environ(void)
{
    return frozen ?: environ;
}

const char *frozen_getenv(const char *name)
{
    size_t length = strlen(name);
    for (char **entry = frozen_environ(); entry && *entry; entry++)
        if (strncmp(*entry, name, length) == 0 && (*entry)[length] == '=')
            return *entry + length + 1;
    return NULL;
}
