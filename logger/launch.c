/* Reads the launch file. */
#include "logger/launch.h"

#include <fcntl.h>
#include <unistd.h>

static bool is_current(int fd, uint64_t history)
{
    struct flock lock = {
        .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = (off_t)history, .l_len = 1};
    return history && fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

/* If so, the launch is the one before, and its other ranks are still ending. */
static bool has_taken_part(const struct log *log, uint64_t history)
{
    size_t count;
    const struct log_branch *branches = log_branches(log, &count);
    return count && branches[count - 1].info.history == history;
}

bool launch_awaits(int fd, const struct log *log, struct agreement *agreement)
{
    return pread(fd, agreement, sizeof *agreement, 0) == sizeof *agreement &&
           is_current(fd, agreement->history) && !has_taken_part(log, agreement->history);
}
