/* Reads the launch file. */
#include "logger/launch.h"

#include <fcntl.h>
#include <unistd.h>

#include "logger/folder.h"
#include "logger/index.h"

bool launch_is_current(int fd, struct agreement *agreement)
{
    if (pread(fd, agreement, sizeof *agreement, 0) != sizeof *agreement || !agreement->history)
        return false;
    struct flock lock = {
        .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = (off_t)agreement->history, .l_len = 1};
    return fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

bool launch_includes(const struct log *log, const struct agreement *agreement)
{
    size_t count;
    const struct log_branch *branches = log_branches(log, &count);
    return count && branches[count - 1].info.history == agreement->history;
}

bool launch_awaits(const struct log *log, struct agreement *agreement)
{
    char path[PATH_MAX];
    if (path_format(path, NULL, "%s/../" LAUNCH_FILE, log->folder) < 0)
        return false;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return false;
    bool is_current = launch_is_current(fd, agreement);
    close(fd);
    return is_current && !launch_includes(log, agreement);
}
