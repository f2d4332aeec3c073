/* The first rank of a launch finds the common step, and writes it into the launch file with a new
 * history. The others take both from there, so it does not matter how far the first has gone since.
 * If all that were in the launch have ended, the next rank begins another, and comes to the same
 * step, since steps of different histories are never common. */
#include "shim/regions/ranks.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/message.h"
#include "common/units.h"
#include "common/util.h"
#include "logger/folder.h"
#include "shim/driver/wait.h"
#include "shim/pkft.h"
#include "shim/regions/steps.h"

#define TURN_BYTE 0
#define MAX_HISTORY (UINT64_C(1) << 62)

/* A batch script has SLURM_PROCID and SLURM_NTASKS too, but only srun sets the step's count. */
static const struct {
    const char *number, *count;
} launchers[] = {
    {"RANK", "WORLD_SIZE"},
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
    {"PMI_RANK", "PMI_SIZE"},
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
};

int rank_read(struct rank *rank, struct error *error)
{
    *rank = (struct rank){0, 1};
    for (size_t i = 0; i < COUNT_OF(launchers); i++) {
        const char *count = getenv(launchers[i].count);
        if (parse_count(getenv(launchers[i].number) ?: "", &rank->number) < 0)
            continue;
        if (count && *count &&
            (parse_count(count, &rank->count) < 0 || rank->number >= rank->count))
            return error_set(error, -EINVAL, "%s is %" PRIu64 ", but %s is \"%s\"",
                             launchers[i].number, rank->number, launchers[i].count, count);
        break;
    }
    return 0;
}

static int lock_byte(int fd, short type, uint64_t byte)
{
    struct flock lock = {.l_type = type, .l_whence = SEEK_SET, .l_start = (off_t)byte, .l_len = 1};
    return fcntl(fd, F_OFD_SETLK, &lock) == 0 ? 0 : errno == EACCES ? -EAGAIN : -errno;
}

static int take_turn(int fd)
{
    struct patience patience = patience_for(STUCK_NS);
    int status;
    while ((status = lock_byte(fd, F_WRLCK, TURN_BYTE)) == -EAGAIN)
        if (!patience_pause(&patience))
            return -ETIMEDOUT;
    return status;
}

static int draw_up(struct agreement *agreement, const struct log *log, uint64_t ranks,
                   struct error *error)
{
    const struct log_epoch *common;
    int status = steps_find_common(log, ranks, &common, error);
    if (status < 0 && status != -ENOENT)
        return status;
    agreement->step = status == 0 ? common->cut.step : PKFT_NEWEST;
    if (getentropy(&agreement->history, sizeof agreement->history) < 0)
        return error_set(error, -errno, "no random numbers to tell launches apart: %m");
    agreement->history = agreement->history % MAX_HISTORY + 1;
    return 0;
}

/* A process that opens the run again is itself in the launch before. */
static int agree(struct agreement *agreement, int fd, const char *path, const struct log *log,
                 uint64_t ranks, bool is_reopening, struct error *error)
{
    if (launch_is_current(fd, agreement)) {
        if (!launch_includes(log, agreement))
            return 0;
        if (!is_reopening)
            message("this rank starts again while others still run; no later step will be common, "
                    "or leave the log, until they have started again too");
    }
    int status = draw_up(agreement, log, ranks, error);
    if (status < 0)
        return status;
    status = write_all(fd, agreement, sizeof *agreement);
    return status < 0 ? path_error(error, status, "write", path) : 0;
}

/* A mapping keeps the lock without a descriptor, which would be the program's to close. */
static int show_presence(struct presence *presence, int fd, uint64_t history)
{
    int status = lock_byte(fd, F_RDLCK, history);
    if (status < 0)
        return status;
    void *mapping = mmap(NULL, PAGE_BYTES, PROT_NONE, MAP_SHARED, fd, 0);
    if (mapping == MAP_FAILED)
        return -errno;
    madvise(mapping, PAGE_BYTES, MADV_DONTFORK);
    if (presence->mapping)
        munmap(presence->mapping, PAGE_BYTES);
    presence->mapping = mapping;
    return 0;
}

int launch_join(struct presence *presence, const char *member_folder, const struct log *log,
                uint64_t ranks, struct agreement *agreement, struct error *error)
{
    char path[PATH_MAX];
    int status = path_format(path, error, "%s/../" LAUNCH_FILE, member_folder);
    if (status < 0)
        return status;
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0600);
    if (fd < 0)
        return path_error(error, -errno, "open", path);

    int locked = take_turn(fd);
    status = locked ?: agree(agreement, fd, path, log, ranks, presence->mapping != NULL, error);
    locked = status == 0 ? show_presence(presence, fd, agreement->history) : locked;
    lock_byte(fd, F_UNLCK, TURN_BYTE);
    close(fd);
    return locked < 0 ? path_error(error, locked, "lock", path) : status;
}
