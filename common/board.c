/* Maps the board. No descriptor stays open, since the program around a shim may close any. */
#include "common/board.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/buffer.h"
#include "common/checksum.h"

#define BOARD_MAGIC UINT64_C(0x3164726274666b70) /* "pkftbrd1" */
#define PENDING_FIELD "\nShdPnd:"

static uint64_t view_of_this_process(void)
{
    const char *list = getenv(VISIBLE_GPUS_VARIABLE);
    return list ? checksum(list, strlen(list), 0) : 0;
}

static struct board *map(const char *path)
{
    int fd = open(path, O_RDWR | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    void *board = mmap(NULL, sizeof(struct board), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
    return board == MAP_FAILED ? NULL : board;
}

struct board *board_export(const char *path)
{
    if (truncate(path, sizeof(struct board)) < 0 || setenv(BOARD_VARIABLE, path, 1) < 0)
        return NULL;
    struct board *board = map(path);
    if (board)
        *board = (struct board){.magic = BOARD_MAGIC,
                                .tool = strtoull(path + strlen("/proc/"), NULL, 10),
                                .view = view_of_this_process()};
    return board;
}

/* After the tool's end, or on another host, the path may be any file of another process. */
struct board *board_open(void)
{
    const char *path = getenv(BOARD_VARIABLE);
    struct stat file;
    if (!path || stat(path, &file) < 0 || !S_ISREG(file.st_mode) ||
        file.st_size != sizeof(struct board))
        return NULL;
    struct board *board = map(path);
    if (board && board->magic == BOARD_MAGIC)
        return board;
    board_close(board);
    return NULL;
}

void board_close(struct board *board)
{
    if (board)
        munmap(board, sizeof *board);
}

bool board_has_same_view(const struct board *board)
{
    return board->view == view_of_this_process();
}

static bool has_sigterm_pending(uint64_t pid)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%" PRIu64 "/status", pid);
    struct buffer status = {0};
    const char *field = buffer_read_file(&status, path) == 0 && buffer_append(&status, "", 1) == 0
                            ? strstr(status.bytes, PENDING_FIELD)
                            : NULL;
    uint64_t pending = field ? strtoull(field + strlen(PENDING_FIELD), NULL, 16) : 0;
    buffer_release(&status);
    return pending >> (SIGTERM - 1) & 1;
}

/* A scheduler may signal the whole job at once, and the program may be the quicker. In this order,
 * the signal is seen either before the tool takes it or after. */
bool board_is_stopping(const struct board *board)
{
    return has_sigterm_pending(board->tool) || BOARD_READ(board, is_stopping);
}
