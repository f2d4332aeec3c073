/* Writes beside the file and renames. The file is private, as the log that it comes from is. */
#include "restore/inspect/output.h"

#include <errno.h>
#include <libgen.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static int cannot_write(const char *path, struct error *error)
{
    return error_set(error, -EIO, "cannot write %s: %m; choose another place", path);
}

/* Like realpath(), for a file that need not exist. */
static bool resolve(const char *path, char resolved[PATH_MAX])
{
    if (realpath(path, resolved))
        return true;
    char copy[PATH_MAX], folder[PATH_MAX];
    const char *slash = strrchr(path, '/');
    snprintf(copy, sizeof copy, "%s", path);
    return errno == ENOENT && realpath(dirname(copy), folder) &&
           snprintf(resolved, PATH_MAX, "%s/%s", folder, slash ? slash + 1 : path) < PATH_MAX;
}

static bool lies_within(const char *path, const char *folder)
{
    char resolved[PATH_MAX];
    return realpath(folder, resolved) && strncmp(path, resolved, strlen(resolved)) == 0 &&
           path[strlen(resolved)] == '/';
}

static int open_temporary(struct output *output, struct error *error)
{
    snprintf(output->temporary, sizeof output->temporary, "%s.XXXXXX", output->path);
    int fd = mkstemp(output->temporary);
    output->stream = fd < 0 ? NULL : fdopen(fd, "w");
    if (output->stream)
        return 0;
    int status = cannot_write(output->path, error);
    if (fd >= 0) {
        close(fd);
        unlink(output->temporary);
    }
    return status;
}

int output_open(struct output *output, const char *path, const char *run_folder,
                struct error *error)
{
    *output = (struct output){.stream = stdout, .path = "standard output"};
    if (!path || strcmp(path, "-") == 0)
        return 0;

    struct stat file;
    if (stat(path, &file) == 0 && !S_ISREG(file.st_mode)) {
        snprintf(output->path, sizeof output->path, "%s", path);
        output->stream = fopen(path, "w");
        return output->stream ? 0 : cannot_write(path, error);
    }
    if (!resolve(path, output->path))
        return cannot_write(path, error);
    if (lies_within(output->path, run_folder))
        return error_set(error, -EINVAL, "%s is inside the log; choose a place outside %s", path,
                         run_folder);
    return open_temporary(output, error);
}

int output_check(const struct output *output, struct error *error)
{
    return ferror(output->stream) ? cannot_write(output->path, error) : 0;
}

int output_close(struct output *output, int status, struct error *error)
{
    fflush(output->stream);
    if (status == 0)
        status = output_check(output, error);
    if (output->stream != stdout && fclose(output->stream) != 0 && status == 0)
        status = cannot_write(output->path, error);
    if (!*output->temporary)
        return status;
    if (status == 0 && rename(output->temporary, output->path) < 0)
        status = cannot_write(output->path, error);
    if (status < 0)
        unlink(output->temporary);
    return status;
}
