/* LD_PRELOAD, the PKFT_ variables and the working directory of the program to be started. */
#include "restore/environment.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/array.h"
#include "common/buffer.h"
#include "common/install.h"
#include "common/prefix.h"
#include "common/settings.h"
#include "logger/catalog.h"

#define LIBRARY "libpkft.so"
#define PRELOAD_SEPARATORS " :"

static ARRAY(int) named_files;

int environment_reset(void)
{
    static ARRAY(char *) first;
    static bool has_first;
    int status = 0;
    for (char **each = environ; !has_first && status == 0 && *each; each++)
        status = ARRAY_PUSH(&first, *each);
    has_first = true;
    clearenv();
    for (size_t i = 0; status == 0 && i < first.count; i++)
        status = putenv(first.items[i]) == 0 || errno != ENOMEM ? 0 : -ENOMEM;
    while (named_files.count)
        close(named_files.items[--named_files.count]);
    return status;
}

static int set(const char *name, const char *value)
{
    return setenv(name, value, 1) < 0 ? -ENOMEM : 0;
}

/* A name that works in any descendant, even one that has closed its inherited files. /proc may
 * belong to another pid namespace, so it is asked for our number. */
static int name_open_file(int fd, char path[PATH_MAX], struct error *error)
{
    char pid[16] = "";
    if (readlink("/proc/self", pid, sizeof pid - 1) < 0)
        return error_set(error, -ENOTSUP, "cannot read /proc/self: %m; pkft needs /proc mounted");
    snprintf(path, PATH_MAX, "/proc/%s/fd/%d", pid, fd);
    return ARRAY_PUSH(&named_files, fd) < 0 ? error_no_memory(error) : 0;
}

static int create_named_file(const char *name, char path[PATH_MAX], struct error *error)
{
    int fd = memfd_create(name, MFD_CLOEXEC);
    return fd < 0 ? error_set(error, -EIO, "cannot create the file %s in memory: %m", name)
                  : name_open_file(fd, path, error);
}

/* The loader splits LD_PRELOAD at spaces and colons and expands words after '$', with no way to
 * quote them. A folder with such a name is reached through an open file instead. */
static int find_preloadable(struct buffer *entry, struct error *error)
{
    char path[PATH_MAX];
    int status = install_find_library(LIBRARY, path, error);
    if (status < 0)
        return status;
    if (!strpbrk(path, PRELOAD_SEPARATORS "$"))
        return buffer_printf(entry, "%s", path);

    char *slash = strrchr(path, '/');
    *slash = '\0';
    int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return error_set(error, -ENOTSUP, "cannot open %s: %m; reinstall pkft", path);
    char folder[PATH_MAX];
    status = name_open_file(fd, folder, error);
    return status < 0 ? status : buffer_printf(entry, "%s/%s", folder, slash + 1);
}

/* AddressSanitizer refuses to run unless it is the first library. */
static bool must_come_first(const char *file)
{
    return starts_with(file, "libasan.") || starts_with(file, "libclang_rt.asan");
}

/* Any other copy of the shim is dropped, since two would each log the program. */
static int preload(const char *shim)
{
    const char *inherited = getenv("LD_PRELOAD");
    char *entries = strdup(inherited ? inherited : "");
    if (!entries)
        return -ENOMEM;

    struct buffer list = {0}, after = {0};
    for (char *rest = entries, *entry; (entry = strsep(&rest, PRELOAD_SEPARATORS));) {
        if (must_come_first(basename(entry)))
            buffer_printf(&list, "%s:", entry);
        else if (*entry && !starts_with(basename(entry), LIBRARY))
            buffer_printf(&after, ":%s", entry);
    }
    buffer_printf(&list, "%s", shim);
    buffer_append(&list, after.bytes, after.length);
    int status = list.failed || after.failed ? -ENOMEM : set("LD_PRELOAD", list.bytes);
    buffer_release(&list);
    buffer_release(&after);
    free(entries);
    return status;
}

int environment_protect(const char *absolute_dir, const char *name, struct error *error)
{
    struct buffer shim = {0};
    int status = find_preloadable(&shim, error);
    if (status == 0)
        status = preload(shim.bytes);
    if (status == 0)
        status = set("PKFT_DIR", absolute_dir);
    if (status == 0)
        status = set("PKFT_NAME", name);
    unsetenv(RESUME_VARIABLE);
    buffer_release(&shim);
    return status;
}

static int set_unless_set(const char *assignment)
{
    const char *equals = strchr(assignment, '=');
    if (!equals || !catalog_records_setting(assignment))
        return 0;
    char *name = strndup(assignment, (size_t)(equals - assignment));
    int status = name && setenv(name, equals + 1, 0) == 0 ? 0 : -ENOMEM;
    free(name);
    return status;
}

int environment_apply_recorded(char *const *settings, struct error *error)
{
    for (; *settings; settings++)
        if (set_unless_set(*settings) < 0)
            return -ENOMEM;

    struct settings outcome;
    if (settings_read(&outcome, error) < 0)
        return error_set(error, -EINVAL, "the recorded %s, by setting the variable yourself",
                         error->text);
    return 0;
}

int environment_request_resume(const struct resume_request *request,
                               const struct resume_offer *offers, struct error *error)
{
    char path[PATH_MAX];
    int status = create_named_file("pkft-resume", path, error);
    if (status < 0)
        return status;
    status = resume_export(path, request, offers);
    return status < 0 ? error_set(error, -EIO, "cannot write %s: %s", path, strerror(-status)) : 0;
}

int environment_offer_board(struct board **board, struct error *error)
{
    char path[PATH_MAX];
    int status = create_named_file("pkft-board", path, error);
    if (status < 0)
        return status;
    *board = board_export(path);
    return *board ? 0 : error_set(error, -EIO, "cannot map %s: %m", path);
}

int environment_enter(const char *directory, struct error *error)
{
    if (chdir(directory) < 0)
        return error_set(error, -ENOTSUP,
                         "cannot enter the recorded working directory %s: %m; make it again, or "
                         "give a command after \"--\" to run it here",
                         directory);
    return set("PWD", directory);
}
