/* Works out the rate and the time left, and redraws the line in place. */
#include "common/progress.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "common/buffer.h"
#include "common/clock.h"
#include "common/units.h"
#include "common/util.h"

#define FIRST_DRAW_NS (250 * MILLISECOND)
#define REDRAW_NS (100 * MILLISECOND)
#define ERASE_REST "\033[K"

void progress_begin(struct progress *progress, const char *label, const char *things,
                    uint64_t total)
{
    int saved_errno = errno;
    uint64_t now_ns = clock_now_ns();
    *progress = (struct progress){.label = label,
                                  .things = things,
                                  .total = total,
                                  .start_ns = now_ns,
                                  .next_draw_ns = now_ns + FIRST_DRAW_NS,
                                  .on_terminal = isatty(STDERR_FILENO)};
    errno = saved_errno;
}

static uint64_t scale(uint64_t value, uint64_t times, uint64_t per)
{
    unsigned __int128 scaled = (unsigned __int128)value * times / max_u64(per, 1);
    return scaled > UINT64_MAX ? UINT64_MAX : (uint64_t)scaled;
}

static struct quantity_text format_amount(const struct progress *progress, uint64_t amount)
{
    if (!progress->things)
        return format_size(amount);
    struct quantity_text count;
    snprintf(count.text, sizeof count.text, "%" PRIu64, amount);
    return count;
}

void progress_describe(const struct progress *progress, uint64_t elapsed_ns, char *text,
                       size_t text_bytes)
{
    uint64_t done = min_u64(progress->done, progress->total);
    uint64_t left_s = divide_up(scale(progress->total - done, elapsed_ns, done), SECOND);
    snprintf(text, text_bytes, "%s: %" PRIu64 "%%, %s of %s%s%s, %s/s, %s left", progress->label,
             scale(done, 100, progress->total), format_amount(progress, done).text,
             format_amount(progress, progress->total).text, progress->things ? " " : "",
             progress->things ? progress->things : "",
             format_amount(progress, scale(done, SECOND, elapsed_ns)).text,
             done ? format_duration(scale(left_s, SECOND, 1)).text : "unknown time");
}

/* A line that wraps could not be redrawn. */
static int usable_columns(void)
{
    struct winsize size;
    bool is_known = ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0;
    return is_known ? size.ws_col - 1 : 79;
}

/* A job in the background must neither scribble on the prompt nor be stopped for writing. */
static bool is_in_background(void)
{
    pid_t foreground = tcgetpgrp(STDERR_FILENO);
    return foreground > 0 && foreground != getpgrp();
}

static void draw(const char *text)
{
    int saved_errno = errno;
    char line[256];
    snprintf(line, sizeof line, "\r%.*s" ERASE_REST, usable_columns(), text);
    if (!is_in_background())
        write_all(STDERR_FILENO, line, strlen(line));
    errno = saved_errno;
}

void progress_add(struct progress *progress, uint64_t amount)
{
    progress->done += amount;
    if (!progress->on_terminal)
        return;
    uint64_t now_ns = clock_now_ns();
    if (now_ns < progress->next_draw_ns)
        return;

    char text[200];
    progress_describe(progress, now_ns - progress->start_ns, text, sizeof text);
    draw(text);
    progress->drawn = true;
    progress->next_draw_ns = now_ns + REDRAW_NS;
}

void progress_end(struct progress *progress)
{
    if (progress->drawn)
        draw("");
    *progress = (struct progress){0};
}
