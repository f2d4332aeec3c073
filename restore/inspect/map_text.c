/* Draws in shades where the locale has them, and in colour on a terminal. */
#include "restore/inspect/map_text.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "common/util.h"
#include "restore/text.h"

enum {
    ROWS = 48,
    NAME_COLUMNS = 18,
    SIZE_COLUMNS = 9,
    MARGIN = NAME_COLUMNS + 1 + SIZE_COLUMNS + 1,
    WIDEST_CELL = 4,
    DEFAULT_WIDTH = 100,
    NARROWEST_MAP = 20,
};

static const struct shade {
    double below; /* the share */
    const char *meaning, *plain, *block;
    unsigned colour; /* of 256 */
} shades[] = {
    {0.001, "under 0.1%", ".", "\u00b7", 179}, {0.01, "under 1%", ":", "\u2591", 214},
    {0.1, "under 10%", "+", "\u2592", 208},    {0.5, "under half", "#", "\u2593", 202},
    {1, "more", "@", "\u2588", 160},
};

struct pen {
    bool has_blocks, has_colour;
    size_t cell_width;
};

void map_text_limit(struct heat_limits *limits)
{
    struct winsize size;
    bool is_known = ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0;
    limits->rows = ROWS;
    limits->columns =
        max_u64(is_known ? size.ws_col : DEFAULT_WIDTH, MARGIN + 2 + NARROWEST_MAP) - MARGIN - 2;
}

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static struct pen choose_pen(const struct heat *heat, const struct heat_limits *limits)
{
    const char *locale = variable("LC_ALL") ?: variable("LC_CTYPE") ?: variable("LANG") ?: "";
    return (struct pen){.has_blocks = strcasestr(locale, "utf-8") || strcasestr(locale, "utf8"),
                        .has_colour = isatty(STDOUT_FILENO) && !variable("NO_COLOR") &&
                                      strcmp(variable("TERM") ?: "dumb", "dumb") != 0,
                        .cell_width = min_u64(WIDEST_CELL, limits->columns / heat->columns)};
}

static void print_shade(const struct pen *pen, const struct shade *shade, size_t width)
{
    if (pen->has_colour)
        printf("\033[38;5;%um", shade->colour);
    for (size_t i = 0; i < width; i++)
        fputs(pen->has_blocks ? shade->block : shade->plain, stdout);
    if (pen->has_colour)
        fputs("\033[m", stdout);
}

static void print_cell(const struct pen *pen, double share)
{
    const struct shade *shade = shades;
    while (share >= shade->below && shade < &shades[COUNT_OF(shades) - 1])
        shade++;
    if (share > 0)
        print_shade(pen, shade, pen->cell_width);
    else
        printf("%*s", (int)pen->cell_width, "");
}

/* Names such as layers.12.keys differ at their ends. */
static int print_name(const struct heat_row *row)
{
    struct buffer name = {0};
    if (row->first_page)
        buffer_printf(&name, "  +%s", format_size(row->first_page * PAGE_BYTES).text);
    else
        text_append_inert(&name, row->name);
    if (name.failed) {
        buffer_release(&name);
        return -ENOMEM;
    }
    const char *cut = text_width(name.bytes) > NAME_COLUMNS ? ".." : "";
    const char *tail = text_tail(name.bytes, NAME_COLUMNS - strlen(cut));
    printf("%s%s%*s", cut, tail, (int)(NAME_COLUMNS - strlen(cut) - text_width(tail)), "");
    buffer_release(&name);
    return 0;
}

/* Each number starts over its column. */
static void print_axis(const struct heat *heat, const struct pen *pen)
{
    printf("%-*s %*s  ", NAME_COLUMNS, "MEMORY", SIZE_COLUMNS, "SIZE");
    for (size_t column = 0, at = 0; column < heat->columns; column++) {
        size_t start = column * pen->cell_width;
        char number[24];
        size_t length =
            (size_t)snprintf(number, sizeof number, "%" PRIu64,
                             heat->epochs.items[column * heat->epochs_per_column]->number);
        if (column > 0 && (start < at + 3 || start + length > heat->columns * pen->cell_width))
            continue;
        printf("%*s%s", (int)(start - at), "", number);
        at = start + length;
    }
    putchar('\n');
}

static void print_legend(const struct heat *heat, const struct pen *pen)
{
    printf("\nEpochs go across, %zu to a column. Of a row's pages, an epoch logs:\n",
           heat->epochs_per_column);
    for (size_t i = 0; i < COUNT_OF(shades); i++) {
        fputs("  ", stdout);
        print_shade(pen, &shades[i], 1);
        printf(" %s", shades[i].meaning);
    }
    putchar('\n');
}

int map_text_print(const struct heat *heat, const struct heat_limits *limits)
{
    struct pen pen = choose_pen(heat, limits);
    print_axis(heat, &pen);
    for (size_t row = 0; row < heat->rows.count; row++) {
        if (print_name(&heat->rows.items[row]) < 0)
            return -ENOMEM;
        printf(" %*s |", SIZE_COLUMNS, format_size(heat->rows.items[row].pages * PAGE_BYTES).text);
        for (size_t column = 0; column < heat->columns; column++)
            print_cell(&pen, heat_share(heat, row, column));
        puts("|");
    }
    print_legend(heat, &pen);
    return 0;
}
