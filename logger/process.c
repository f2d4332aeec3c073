/* Reads a process's files in /proc. */
#include "logger/process.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/buffer.h"
#include "common/checksum.h"
#include "logger/folder.h"

/* As proc(5) numbers them. */
enum stat_field {
    FIELD_STATE = 3,
    FIELD_PARENT = 4,
    FIELD_USER_TIME = 14,
    FIELD_SYSTEM_TIME = 15,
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
    stat->cpu_ticks =
        strtoull(fields[FIELD_USER_TIME], NULL, 10) + strtoull(fields[FIELD_SYSTEM_TIME], NULL, 10);
    stat->is_busy = *fields[FIELD_STATE] == 'R' || *fields[FIELD_STATE] == 'D';
    stat->is_stopped = *fields[FIELD_STATE] == 'T' || *fields[FIELD_STATE] == 't';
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

struct child {
    pid_t pid, parent;
};

typedef ARRAY(struct child) children;

static int add_child(void *all, const char *name, struct error *error)
{
    (void)error;
    struct process_stat stat;
    pid_t pid = (pid_t)strtol(name, NULL, 10);
    if (pid <= 0 || process_read_stat(pid, &stat) != 0 || stat.ended)
        return 0;
    return ARRAY_PUSH((children *)all, (struct child){pid, stat.parent});
}

int process_list_tree(pid_t root, process_ids *tree)
{
    children all = {0};
    int status = folder_visit("/proc", add_child, &all, NULL);
    if (status == 0)
        status = ARRAY_PUSH(tree, root);
    for (size_t next = 0; status == 0 && next < tree->count; next++)
        for (size_t i = 0; status == 0 && i < all.count; i++)
            if (all.items[i].parent == tree->items[next] && all.items[i].pid != root)
                status = ARRAY_PUSH(tree, all.items[i].pid);
    free(all.items);
    return status;
}

void process_read_link(pid_t pid, const char *link, char target[PATH_MAX])
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, link);
    ssize_t length = readlink(path, target, PATH_MAX - 1);
    target[length < 0 ? 0 : length] = '\0';
}

bool process_runs(pid_t pid, const char *program)
{
    char path[PATH_MAX];
    process_read_link(pid, "exe", path);
    /* After an upgrade, " (deleted)" follows the name. */
    char *name = basename(path);
    name[strcspn(name, " ")] = '\0';
    return strcmp(name, program) == 0;
}

char *process_name_uniquely(pid_t pid)
{
    struct buffer boot = {0}, name = {0};
    struct process_stat stat = {0};
    char namespace[PATH_MAX];
    buffer_read_file(&boot, "/proc/sys/kernel/random/boot_id");
    process_read_stat(pid, &stat);
    process_read_link(getpid(), "ns/pid", namespace);
    buffer_printf(&name, "%.36s %s %d %" PRIu64, boot.length ? boot.bytes : "", namespace, pid,
                  stat.start_ticks);
    buffer_release(&boot);
    return name.bytes;
}

/* The auxiliary vector holds addresses, which differ even when a program execs its own command. */
uint64_t process_read_image(pid_t pid)
{
    struct buffer content = {0};
    uint64_t image = 0;
    if (read_proc_file(pid, "cmdline", &content) == 0 && content.length) {
        read_proc_file(pid, "auxv", &content);
        image = checksum(content.bytes, content.length, 0) | 1;
    }
    buffer_release(&content);
    return image;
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
