/* Measures a table's columns and prints it. */
#include "restore/inspect/table.h"

#include <assert.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/util.h"
#include "restore/text.h"

struct layout {
    size_t count;
    size_t widths[TABLE_MAX_COLUMNS];
    bool to_right[TABLE_MAX_COLUMNS];
    const char *indent;
};

void table_add(struct table *table, const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0) {
        table->cells.failed = true;
        return;
    }
    text_append_inert(&table->cells, text);
    buffer_append(&table->cells, "", 1);
    free(text);
}

static struct layout measure(const struct table *table, const char *indent)
{
    struct layout layout = {.indent = indent};
    for (size_t i = 0; table->headings[i]; i++, layout.count++) {
        assert(i < TABLE_MAX_COLUMNS);
        layout.to_right[i] = table->headings[i][0] == '>';
        layout.widths[i] = strlen(table->headings[i] + layout.to_right[i]);
    }
    assert(layout.count > 0);
    for (size_t at = 0, i = 0; at < table->cells.length; i = (i + 1) % layout.count) {
        layout.widths[i] = max_u64(layout.widths[i], text_width(table->cells.bytes + at));
        at += strlen(table->cells.bytes + at) + 1;
    }
    return layout;
}

static void print_cell(const struct layout *layout, size_t column, const char *text)
{
    int padding = (int)(layout->widths[column] - text_width(text));
    bool is_last = column + 1 == layout->count;
    int before = layout->to_right[column] ? padding : 0;
    printf("%s%*s%s%*s%s", column == 0 ? layout->indent : "  ", before, "", text,
           is_last ? 0 : padding - before, "", is_last ? "\n" : "");
}

static void print_rows(const struct table *table, const struct layout *layout)
{
    for (size_t i = 0; i < layout->count; i++)
        print_cell(layout, i, table->headings[i] + layout->to_right[i]);
    for (size_t at = 0, i = 0; at < table->cells.length; i = (i + 1) % layout->count) {
        print_cell(layout, i, table->cells.bytes + at);
        at += strlen(table->cells.bytes + at) + 1;
    }
}

int table_print(struct table *table, const char *indent)
{
    int status = table->cells.failed ? -ENOMEM : 0;
    if (status == 0) {
        struct layout layout = measure(table, indent);
        print_rows(table, &layout);
    }
    buffer_release(&table->cells);
    return status;
}
