/* Each rank reads from the pipe that has its number, and writes to the next rank's. */
#include "ring.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    PATIENCE_MS = 300000,
    RETRY_MS = 5
};

struct message {
    uint64_t step, value;
};

void ring_find_place(struct ring *ring)
{
    static const char *const variables[][2] = {{"RANK", "WORLD_SIZE"},
                                               {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
                                               {"PMI_RANK", "PMI_SIZE"},
                                               {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"}};
    *ring = (struct ring){.size = 1, .from_previous = -1, .to_next = -1};
    for (size_t i = 0; i < sizeof variables / sizeof *variables; i++) {
        const char *rank = getenv(variables[i][0]), *size = getenv(variables[i][1]);
        if (rank && size && strtoul(rank, NULL, 10) < strtoul(size, NULL, 10)) {
            ring->rank = (unsigned)strtoul(rank, NULL, 10);
            ring->size = (unsigned)strtoul(size, NULL, 10);
            return;
        }
    }
}

/* A pipe cannot be opened for writing before its reader has it open. */
static int open_pipe(const char *folder, unsigned rank, int access)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/pipe-%u", folder, rank);
    if (mkfifo(path, 0600) == 0 || errno == EEXIST)
        for (int waited_ms = 0; waited_ms < PATIENCE_MS; waited_ms += RETRY_MS) {
            int fd = open(path, access | O_NONBLOCK | O_CLOEXEC);
            if (fd >= 0)
                return fd;
            if (errno != ENXIO)
                break;
            poll(NULL, 0, RETRY_MS);
        }
    fprintf(stderr, "ranks: cannot meet rank %u at %s: %s\n", rank, path, strerror(errno));
    return -1;
}

bool ring_connect(struct ring *ring, const char *folder)
{
    signal(SIGPIPE, SIG_IGN);
    ring->from_previous = open_pipe(folder, ring->rank, O_RDONLY);
    if (ring->from_previous >= 0)
        ring->to_next = open_pipe(folder, (ring->rank + 1) % ring->size, O_WRONLY);
    return ring->to_next >= 0;
}

/* A message is far smaller than PIPE_BUF, so it goes and comes whole. */
static bool pass_on(const struct ring *ring, struct message *message)
{
    struct pollfd incoming = {.fd = ring->from_previous, .events = POLLIN};
    return write(ring->to_next, message, sizeof *message) == sizeof *message &&
           poll(&incoming, 1, PATIENCE_MS) == 1 &&
           read(ring->from_previous, message, sizeof *message) == sizeof *message;
}

bool ring_sum(const struct ring *ring, uint64_t step, uint64_t *value)
{
    struct message message = {step, *value};
    for (unsigned hop = 1; hop < ring->size; hop++) {
        if (!pass_on(ring, &message)) {
            fprintf(stderr, "ranks: rank %u has lost a neighbour\n", ring->rank);
            return false;
        }
        if (message.step != step) {
            fprintf(stderr, "ranks: rank %u is at step %" PRIu64 ", and another at %" PRIu64 "\n",
                    ring->rank, step, message.step);
            return false;
        }
        *value += message.value;
    }
    return true;
}
