/* Reads a process's files in /proc. */
#include "logger/process.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/buffer.h"

/* As proc(5) numbers them. */
enum stat_field {
    FIELD_STATE = 3,
    FIELD_PARENT = 4,
    FIELD_THREADS = 20,
    FIELD_START = 22,
};

static int read_proc_file(pid_t pid, const char *file, struct buffer *content)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, file);
    return buffer_read_file(content, path);
}

static int parse_stat(const char *text, struct process_stat *stat)
{
    /* The second field is the command in parentheses, and may itself hold anything. */
    const char *fields[FIELD_START + 1];
    const char *at = strrchr(text, ')');
    for (int field = FIELD_STATE; field <= FIELD_START; field++) {
        at = at ? strchr(at, ' ') : NULL;
        if (!at)
            return -ESRCH;
        fields[field] = ++at;
    }
    stat->parent = (pid_t)strtol(fields[FIELD_PARENT], NULL, 10);
    stat->start_ticks = strtoull(fields[FIELD_START], NULL, 10);
    /* A process whose first thread has left shows as a zombie while the others run on. */
    stat->ended = (*fields[FIELD_STATE] == 'Z' || *fields[FIELD_STATE] == 'X') &&
                  strtol(fields[FIELD_THREADS], NULL, 10) <= 1;
    return 0;
}

int process_read_stat(pid_t pid, struct process_stat *stat)
{
    struct buffer content = {0};
    int status = read_proc_file(pid, "stat", &content);
    if (status == 0)
        status = parse_stat(content.bytes, stat);
    buffer_release(&content);
    return status;
}

bool process_is_alive(pid_t pid)
{
    struct process_stat stat;
    if (process_read_stat(pid, &stat) == 0)
        return !stat.ended;
    return pid > 0 && (kill(pid, 0) == 0 || errno == EPERM);
}

char **process_read_strings(pid_t pid, const char *file)
{
    struct buffer content = {0};
    int status = read_proc_file(pid, file, &content);
    char **strings = status == 0 ? strings_split(content.bytes, content.length, "") : NULL;
    buffer_release(&content);
    if (!strings)
        errno = status < 0 ? -status : ENOMEM;
    return strings;
}

char **strings_split(const char *bytes, size_t length, const char *prefix)
{
    size_t slots = 2; /* for a last string with no NUL, and for the NULL */
    for (size_t i = 0; i < length; i++)
        slots += bytes[i] == '\0';
    char **strings = calloc(slots + length / sizeof *strings + 1, sizeof *strings);
    if (!strings)
        return NULL;

    char *copy = memcpy(strings + slots, bytes, length);
    size_t count = 0, prefix_length = strlen(prefix);
    for (char *string = copy; string < copy + length; string += strlen(string) + 1)
        if (strncmp(string, prefix, prefix_length) == 0)
            strings[count++] = string + prefix_length;
    return strings;
}

const char *strings_value(char *const *assignments, const char *name)
{
    size_t length = strlen(name);
    for (; assignments && *assignments; assignments++)
        if (strncmp(*assignments, name, length) == 0 && (*assignments)[length] == '=')
            return *assignments + length + 1;
    return "";
}
