/* Progress: what its line says, and that only a terminal gets it. */
#include <criterion/criterion.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/progress.h"
#include "common/util.h"

TestSuite(progress, .timeout = 60);

static const char *described(struct progress progress, uint64_t elapsed_ns)
{
    static char text[200];
    progress_describe(&progress, elapsed_ns, text, sizeof text);
    return text;
}

Test(progress, it_gives_the_rate_and_the_time_left)
{
    cr_expect_str_eq(
        described((struct progress){.label = "verifying", .done = GIB, .total = 4 * GIB},
                  2 * SECOND),
        "verifying: 25%, 1 GiB of 4 GiB, 512 MiB/s, 6 s left");
    cr_expect_str_eq(
        described((struct progress){.label = "replaying", .things = "calls", .total = 9}, 0),
        "replaying: 0%, 0 of 9 calls, 0/s, unknown time left");
}

/* All that reaches stderr from work that has lasted long enough, and then a dollar sign. */
static const char *shown_through(int reader, int writer)
{
    static char text[512];
    int saved = dup(STDERR_FILENO);
    dup2(writer, STDERR_FILENO);
    struct progress progress;
    progress_begin(&progress, "dumping", NULL, 10);
    progress.next_draw_ns = 0;
    progress_add(&progress, 5);
    progress_end(&progress);
    dup2(saved, STDERR_FILENO);

    cr_assert_eq(write(writer, "$", 1), 1);
    memset(text, 0, sizeof text);
    for (size_t length = 0; !strchr(text, '$'); length++)
        cr_assert_eq(read(reader, text + length, 1), 1);
    return text;
}

Test(progress, only_a_terminal_gets_it_and_it_is_erased)
{
    int ends[2];
    cr_assert_eq(pipe(ends), 0);
    cr_expect_str_eq(shown_through(ends[0], ends[1]), "$");

    int terminal = posix_openpt(O_RDWR | O_NOCTTY);
    if (terminal < 0 || unlockpt(terminal) < 0)
        cr_skip_test("this machine has no pseudo-terminals");
    const char *text = shown_through(terminal, open(ptsname(terminal), O_WRONLY | O_NOCTTY));
    cr_expect(strstr(text, "\rdumping: 50%, 5 B of 10 B, ") && strstr(text, "left\033[K\r\033[K$"),
              "%s", text);
}
