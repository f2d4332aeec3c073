/* Escaping and quoting. It decodes UTF-8 itself, so the result does not depend on the locale. */
#include "restore/text.h"

#include <errno.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "common/util.h"

#define UNQUOTED "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789%+,-./:=@_"
#define NOT_UTF8 UINT32_MAX

struct character {
    uint32_t code;
    size_t length;
};

static bool is_continuation(char byte)
{
    return ((unsigned char)byte & 0xc0) == 0x80;
}

static struct character decode(const char *text)
{
    static const uint32_t smallest[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    const struct character invalid = {NOT_UTF8, 1};
    unsigned char lead = (unsigned char)*text;
    if (lead < 0x80)
        return (struct character){lead, 1};
    if (lead < 0xc0 || lead >= 0xf8)
        return invalid;

    size_t length = 2 + (lead >= 0xe0) + (lead >= 0xf0);
    uint32_t code = lead & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if (!is_continuation(text[i]))
            return invalid;
        code = code << 6 | (text[i] & 0x3f);
    }
    bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
    if (code < smallest[length] || code > 0x10ffff || is_surrogate)
        return invalid;
    return (struct character){code, length};
}

static bool is_inert(uint32_t code)
{
    bool is_control = code < 0x20 || (code >= 0x7f && code < 0xa0);
    /* Unicode's line separators and direction overrides rearrange the text around them. */
    bool rearranges = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    return code != NOT_UTF8 && !is_control && !rearranges;
}

/* Puts a backslash before each character of `special` too. */
static void append_escaped(struct buffer *out, const char *text, const char *special)
{
    buffer_append(out, "", 0);
    while (*text) {
        struct character next = decode(text);
        if (strchr(special, *text))
            buffer_printf(out, "\\%c", *text);
        else if (is_inert(next.code))
            buffer_append(out, text, next.length);
        else
            for (size_t i = 0; i < next.length; i++)
                buffer_printf(out, "\\x%02x", (unsigned char)text[i]);
        text += next.length;
    }
}

void text_append_inert(struct buffer *out, const char *text)
{
    append_escaped(out, text, "");
}

void text_append_utf8(struct buffer *out, const char *text)
{
    buffer_append(out, "", 0);
    while (*text) {
        struct character next = decode(text);
        if (next.code == NOT_UTF8)
            buffer_printf(out, "\xef\xbf\xbd");
        else
            buffer_append(out, text, next.length);
        text += next.length;
    }
}

static bool fits_single_quotes(const char *word)
{
    for (; *word; word += decode(word).length)
        if (*word == '\'' || !is_inert(decode(word).code))
            return false;
    return true;
}

static void append_word(struct buffer *out, const char *word)
{
    if (*word && word[strspn(word, UNQUOTED)] == '\0') {
        buffer_printf(out, "%s", word);
    } else if (fits_single_quotes(word)) {
        buffer_printf(out, "'%s'", word);
    } else {
        buffer_printf(out, "$'");
        append_escaped(out, word, "'\\");
        buffer_printf(out, "'");
    }
}

void text_append_command(struct buffer *out, char *const *words)
{
    buffer_append(out, "", 0);
    for (size_t i = 0; words[i]; i++) {
        if (i > 0)
            buffer_printf(out, " ");
        append_word(out, words[i]);
    }
}

size_t text_width(const char *text)
{
    size_t width = 0;
    for (; *text; text++)
        width += !is_continuation(*text);
    return width;
}

const char *text_tail(const char *text, size_t width)
{
    for (size_t left = text_width(text); left > width; left--)
        text += decode(text).length;
    return text;
}

uint64_t age_ns(uint64_t wall_ns)
{
    return max_u64(clock_wall_ns(), wall_ns) - wall_ns;
}

struct quantity_text format_age(uint64_t wall_ns)
{
    return format_duration(age_ns(wall_ns));
}

static void write_line(FILE *stream, const char *speaker, const char *format, va_list arguments)
{
    char *text;
    struct buffer line = {0};
    bool formatted = vasprintf(&text, format, arguments) >= 0;
    if (formatted) {
        text_append_inert(&line, text);
        free(text);
    }
    fprintf(stream, "%s%s%s\n", speaker, *speaker ? ": " : "",
            formatted && !line.failed ? line.bytes : "out of memory");
    buffer_release(&line);
}

void tell(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_line(stderr, program_invocation_short_name, format, arguments);
    va_end(arguments);
}

void print_line(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_line(stdout, "", format, arguments);
    va_end(arguments);
}
