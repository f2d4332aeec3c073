/* Quantities as people type and read them. Case and spaces around the number and its unit are
 * ignored. The parsers return 0 or -EINVAL. */
#ifndef PKFT_COMMON_UNITS_H
#define PKFT_COMMON_UNITS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Unlike toupper(), it is the same in every locale. */
static inline int ascii_upper(char letter)
{
    return letter >= 'a' && letter <= 'z' ? letter - 'a' + 'A' : letter;
}

/* The part of the text between the blanks at its ends. */
const char *trim_blanks(const char *text, size_t *length);
bool spells_word(const char *text, const char *word);

/* "4096", "64K", "1.5 GiB", "2gb", "1,5Gi". Every unit is a power of 1024. */
int parse_size(const char *text, uint64_t *bytes);
/* "250ms", "1.5 s", "10min", "1h30m". The unit is required. */
int parse_duration(const char *text, uint64_t *ns);
/* "2%", in millionths. */
int parse_share(const char *text, uint64_t *millionths);
/* "10safepoints", and "10launches". */
int parse_safepoints(const char *text, uint64_t *count);
int parse_launches(const char *text, uint64_t *count);
/* A whole decimal number. */
int parse_count(const char *text, uint64_t *count);

struct quantity_text {
    char text[24];
};

/* "512 B", "1.5 MiB"; "250 ms", "1.5 s". */
struct quantity_text format_size(uint64_t bytes);
struct quantity_text format_duration(uint64_t ns);

#endif
