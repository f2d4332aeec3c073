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
#include <sys/random.h>

enum {
    NAME_BYTES = 64
};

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

int draw_random_id(uint64_t *id, struct error *error)
{
    if (getrandom(id, sizeof *id, 0) < 0)
        return error_set(error, -errno, "cannot draw a random id: %s", strerror(errno));
    *id |= 1;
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

static void format_name(struct segment_name name, char text[NAME_BYTES])
{
    if (name.generation == BASE_GENERATION)
        snprintf(text, NAME_BYTES, "%06" PRIu64 ".base", name.index);
    else if (name.generation == PACK_GENERATION)
        snprintf(text, NAME_BYTES, "%016" PRIx64 ".pack", name.index);
    else
        snprintf(text, NAME_BYTES, "%06" PRIu64 "-%06" PRIu64 ".seg", name.generation, name.index);
}

int segment_path(char path[PATH_MAX], const char *member_folder, struct segment_name name,
                 struct error *error)
{
    char text[NAME_BYTES];
    format_name(name, text);
    return path_format(path, error, "%s/%s", member_folder, text);
}

static bool parse_name(const char *text, struct segment_name *name)
{
    char *rest;
    uint64_t first = strtoull(text, &rest, 10);
    if (strstr(text, ".pack"))
        *name = (struct segment_name){PACK_GENERATION, strtoull(text, NULL, 16)};
    else if (*rest == '-')
        *name = (struct segment_name){first, strtoull(rest + 1, NULL, 10)};
    else
        *name = (struct segment_name){BASE_GENERATION, first};

    char canonical[NAME_BYTES];
    format_name(*name, canonical);
    return name->index && strcmp(text, canonical) == 0;
}

static int collect_name(void *context, const char *text, struct error *error)
{
    struct listing *listing = context;
    struct segment_name name;
    if (!parse_name(text, &name))
        return 0;
    if (name.generation == BASE_GENERATION && name.index > listing->base)
        listing->base = name.index;
    bool is_of_branch = name.generation != BASE_GENERATION && name.generation != PACK_GENERATION;
    segment_names *names = is_of_branch ? &listing->segments : &listing->others;
    return ARRAY_PUSH(names, name) < 0 ? path_error(error, -ENOMEM, "list", text) : 0;
}

int folder_list(const char *member_folder, struct listing *listing, struct error *error)
{
    *listing = (struct listing){0};
    return folder_visit(member_folder, collect_name, listing, error);
}

void listing_release(struct listing *listing)
{
    free(listing->segments.items);
    free(listing->others.items);
    *listing = (struct listing){0};
}

struct segment_name listing_last_segment(const struct listing *listing)
{
    size_t count = listing->segments.count;
    return count ? listing->segments.items[count - 1] : (struct segment_name){0, 0};
}

int folder_list_segments(const char *member_folder, segment_names *names, struct error *error)
{
    struct listing listing;
    int status = folder_list(member_folder, &listing, error);
    *names = listing.segments;
    free(listing.others.items);
    return status;
}
