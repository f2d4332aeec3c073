/* Reads the manifest's lines of tab-separated fields, in which "-" is an empty one. */
#include "shim/kernels/manifest.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define FIRST_LINE "pkft-twin\t1"

static const char *next_field(char **line)
{
    const char *field = strsep(line, "\t");
    return field && strcmp(field, "-") != 0 ? field : NULL;
}

static bool is(const char *field, const char *word)
{
    return field && strcmp(field, word) == 0;
}

static int read_kernel(struct manifest *manifest, char *line)
{
    struct manifest_kernel kernel = {.name = next_field(&line)};
    bool is_tracked = is(next_field(&line), "tracked");
    kernel.parameters = next_field(&line);
    kernel.opaque = next_field(&line);
    kernel.unrestorable = next_field(&line);
    kernel.read = line ? next_field(&line) : kernel.parameters;
    if (!kernel.name || is_tracked != !kernel.opaque)
        return -EPROTO;
    return ARRAY_PUSH(&manifest->kernels, kernel);
}

static uint64_t next_number(char **line)
{
    return strtoull(next_field(line) ?: "0", NULL, 10);
}

/* The twin's text lies at `rest`. */
static int read_resumable(struct manifest_resumption *resumption, char *line, char **rest)
{
    resumption->layout.thread_bytes = next_number(&line);
    resumption->layout.block_bytes = next_number(&line);
    resumption->movable = next_field(&line);
    resumption->keeps_loaded_pointer = strchr(next_field(&line) ?: "", 'p');
    uint64_t length = next_number(&line);
    if (!*rest || !length || strnlen(*rest, length + 1) <= length)
        return -EPROTO;
    resumption->text = *rest;
    (*rest)[length] = '\0';
    *rest += length + 1;
    return 0;
}

static int read_variable(struct manifest *manifest, char *line)
{
    const char *name = next_field(&line), *flags = next_field(&line) ?: "";
    if (!name)
        return -EPROTO;
    return ARRAY_PUSH(&manifest->variables,
                      (struct manifest_variable){name, strchr(flags, 'u'), strchr(flags, 'r'),
                                                 strchr(flags, 'm')});
}

int manifest_parse(struct manifest *manifest, struct error *error)
{
    char *rest = manifest->text.bytes;
    int status = is(strsep(&rest, "\n"), FIRST_LINE) ? 0 : -EPROTO;

    while (status == 0) {
        char *line = strsep(&rest, "\n");
        const char *kind = next_field(&line);
        struct manifest_kernel *last =
            manifest->kernels.count ? &manifest->kernels.items[manifest->kernels.count - 1] : NULL;
        if (is(kind, "kernel")) {
            status = read_kernel(manifest, line);
        } else if (is(kind, "resumable") && last) {
            status = read_resumable(&last->resumption, line, &rest);
        } else if (is(kind, "unresumable") && last) {
            last->resumption.obstacle = line;
        } else if (is(kind, "variable")) {
            status = read_variable(manifest, line);
        } else if (is(kind, "identity") && line) {
            manifest->identity = strtoull(line, NULL, 16);
        } else if (is(kind, "error") && line) {
            return error_set(error, -ENOTSUP, "%s", line);
        } else if (is(kind, "ptx") && line && rest && strtoull(line, NULL, 10) == strlen(rest)) {
            manifest->twin = *rest ? rest : NULL;
            return 0;
        } else {
            status = -EPROTO;
        }
    }
    return status == -ENOMEM ? error_no_memory(error)
                             : error_set(error, -ENOTSUP, "pkft-ptx gave no complete answer");
}

void manifest_release(struct manifest *manifest)
{
    buffer_release(&manifest->text);
    free(manifest->kernels.items);
    free(manifest->variables.items);
    *manifest = (struct manifest){0};
}

const struct manifest_kernel *manifest_find_kernel(const struct manifest *manifest,
                                                   const char *name)
{
    for (size_t i = 0; i < manifest->kernels.count; i++)
        if (is(manifest->kernels.items[i].name, name))
            return &manifest->kernels.items[i];
    return NULL;
}
