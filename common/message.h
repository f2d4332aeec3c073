/* One line on stderr. It bypasses stdio and keeps errno, so it is safe inside another program. */
#ifndef PKFT_COMMON_MESSAGE_H
#define PKFT_COMMON_MESSAGE_H

/* Names the speaker; the default is "pkft". The string must outlive its use. */
void message_set_program(const char *name);

/* Prints "PROGRAM: text\n" in one write. Control characters in the text become '?'. */
void message(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
