/* The image goes to the helper in a memfd, and its answer comes back through a pipe. */
#include "shim/kernels/rewriter.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/install.h"
#include "common/spawn.h"
#include "shim/driver/wait.h"
#include "shim/memory/layout.h"

static pid_t start(char *program, struct twin_target target, int input, int output)
{
    char arch[16], cards[24], bits[8];
    snprintf(arch, sizeof arch, "%u", target.compute_capability);
    snprintf(cards, sizeof cards, "%#" PRIx64, target.cards ?: CARDS_START);
    snprintf(bits, sizeof bits, "%d", CARD_BITS);
    char *argv[] = {program,       "twin",    "--arch",
                    arch,          "--cards", cards,
                    "--card-bits", bits,      target.cards ? NULL : "--no-marks",
                    NULL};
    return spawn_detached(argv, input, output);
}

static int collect(int pipe_end, pid_t helper, struct buffer *text)
{
    uint64_t deadline = clock_now_ns() + STUCK_NS;
    fcntl(pipe_end, F_SETFL, O_NONBLOCK);
    int status;
    while ((status = buffer_read_fd(text, pipe_end)) == -EAGAIN) {
        if (clock_now_ns() > deadline) {
            kill(helper, SIGKILL); /* it still holds the pipe, so the pid is still its own */
            return -ETIMEDOUT;
        }
        poll(&(struct pollfd){.fd = pipe_end, .events = POLLIN}, 1, 1000);
    }
    return status;
}

static int exchange(char *program, int input, struct twin_target target, struct buffer *text)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -errno;
    pid_t helper = start(program, target, input, ends[1]);
    close(ends[1]);
    int status = helper < 0 ? helper : collect(ends[0], helper, text);
    close(ends[0]);
    return status;
}

int rewriter_run(const struct image *image, struct twin_target target, struct manifest *manifest,
                 struct error *error)
{
    static char program[PATH_MAX];
    int status = *program ? 0 : install_find_program("pkft-ptx", program, error);
    if (status < 0) {
        *program = '\0';
        return status;
    }

    int input = spawn_create_input("pkft-image", image->length);
    status = input < 0 ? input : write_all(input, image->bytes, image->length);
    if (status == 0) {
        lseek(input, 0, SEEK_SET);
        status = exchange(program, input, target, &manifest->text);
    }
    if (input >= 0)
        close(input);
    if (status < 0)
        return error_set(error, status, "cannot run %s: %s", program, strerror(-status));
    return manifest_parse(manifest, error);
}
