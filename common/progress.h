/* A line on stderr that shows how far long work has come, its rate and the time left. It appears
 * only if stderr is a terminal and the work has lasted a moment. It bypasses stdio and keeps errno,
 * so it is safe inside another program. One thread at a time may use a struct progress. */
#ifndef PKFT_COMMON_PROGRESS_H
#define PKFT_COMMON_PROGRESS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A zeroed one ignores every call but progress_begin(). */
struct progress {
    const char *label;
    const char *things; /* what is counted, such as "calls"; NULL for bytes */
    uint64_t done, total;
    uint64_t start_ns, next_draw_ns;
    bool on_terminal, drawn;
};

/* Both strings must outlive the work, and hold only printable ASCII. */
void progress_begin(struct progress *progress, const char *label, const char *things,
                    uint64_t total);

/* Costs at most a clock read between drawings. */
void progress_add(struct progress *progress, uint64_t amount);

/* Erases the line. Call it before any other output. */
void progress_end(struct progress *progress);

/* "verifying: 25%, 1 GiB of 4 GiB, 512 MiB/s, 6 s left" */
void progress_describe(const struct progress *progress, uint64_t elapsed_ns, char *text,
                       size_t text_bytes);

#endif
