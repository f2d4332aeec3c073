/* Builds paths and lists folders. */
#include "logger/folder.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SEGMENT_NAME_FORMAT "%06" PRIu64 "-%06" PRIu64 ".seg"

int path_error(struct error *error, int code, const char *verb, const char *path)
{
    error_set(error, code, "cannot %s %s: %s", verb, path, strerror(-code));
    return code;
}

int path_format(char path[PATH_MAX], struct error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(path, PATH_MAX, format, arguments);
    va_end(arguments);
    if (length >= PATH_MAX)
        return error_set(error, -ENAMETOOLONG, "a path is too long: %.200s...", path);
    return 0;
}

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

int folder_visit(const char *folder, folder_visitor *visit, void *context, struct error *error)
{
    struct dirent **entries;
    int count = scandir(folder, &entries, is_visible, versionsort);
    if (count < 0)
        return path_error(error, -errno, "read", folder);

    int status = 0;
    for (int i = 0; i < count; i++) {
        if (status == 0)
            status = visit(context, entries[i]->d_name, error);
        free(entries[i]);
    }
    free(entries);
    return status;
}

int segment_path(char path[PATH_MAX], const char *member_folder, struct segment_name name,
                 struct error *error)
{
    return path_format(path, error, "%s/" SEGMENT_NAME_FORMAT, member_folder, name.generation,
                       name.index);
}

static bool parse_segment_name(const char *text, struct segment_name *name)
{
    char *rest;
    name->generation = strtoull(text, &rest, 10);
    if (*rest != '-')
        return false;
    name->index = strtoull(rest + 1, NULL, 10);

    char canonical[64];
    snprintf(canonical, sizeof canonical, SEGMENT_NAME_FORMAT, name->generation, name->index);
    return name->generation && name->index && strcmp(text, canonical) == 0;
}

static int collect_segment(void *context, const char *text, struct error *error)
{
    struct segment_name name;
    if (parse_segment_name(text, &name) && ARRAY_PUSH((segment_names *)context, name) < 0)
        return path_error(error, -ENOMEM, "list", text);
    return 0;
}

int folder_list_segments(const char *member_folder, segment_names *names, struct error *error)
{
    return folder_visit(member_folder, collect_segment, names, error);
}
