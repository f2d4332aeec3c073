/* Text from an image, made safe to put in a line of output. */
#ifndef PKFT_PTXREWRITE_FIELDS_H
#define PKFT_PTXREWRITE_FIELDS_H

#include <string.h>

#include "common/buffer.h"

/* Control characters become '?'. */
static inline void append_field(struct buffer *out, const char *text)
{
    size_t start = out->length;
    buffer_append(out, text, strlen(text));
    for (size_t i = start; i < out->length; i++)
        if ((unsigned char)out->bytes[i] < ' ' || out->bytes[i] == '\x7f')
            out->bytes[i] = '?';
}

#endif
