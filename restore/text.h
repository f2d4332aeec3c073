/* Names, commands and reasons come from the program and may hold any byte. These functions make
 * them harmless on a terminal and valid in JSON. A failure is left in the buffer's `failed`. */
#ifndef PKFT_RESTORE_TEXT_H
#define PKFT_RESTORE_TEXT_H

#include "common/buffer.h"
#include "common/units.h"

/* Writes \xNN for each byte that is not UTF-8, or that would steer the terminal. */
void text_append_inert(struct buffer *out, const char *text);

/* Writes U+FFFD for each byte that is not UTF-8. */
void text_append_utf8(struct buffer *out, const char *text);

/* Inert, and quoted so that bash reads the same words back. */
void text_append_command(struct buffer *out, char *const *words);

/* The number of characters in valid UTF-8. */
size_t text_width(const char *text);

/* The end of valid UTF-8 that has at most `width` characters. */
const char *text_tail(const char *text, size_t width);

/* The time since a date; 0 for one that another host's clock put in the future. */
uint64_t age_ns(uint64_t wall_ns);
struct quantity_text format_age(uint64_t wall_ns);

/* One inert line on stderr, after the tool's name. Unlike message() it is never cut short, which
 * could hide the end of a command. */
void tell(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* One inert line on stdout. */
void print_line(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
