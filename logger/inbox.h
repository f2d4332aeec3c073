/* Puts the shim's messages together from the byte ring, in private memory, and checks their form.
 */
#ifndef PKFT_LOGGER_INBOX_H
#define PKFT_LOGGER_INBOX_H

#include <stdbool.h>

#include "common/array.h"
#include "logger/channel.h"

/* Its user sets `ring`, zeroes the rest, and frees body.items. */
struct inbox {
    struct byte_ring ring;
    struct channel_message message;
    size_t header_bytes; /* received so far, like body.count */
    ARRAY(char) body;    /* of a whole message, followed by a NUL */
};

/* Reads what has arrived, without waiting. Returns 1 if a whole message is there, which it stays
 * until inbox_drop(); 0 if not; or -EPROTO. */
int inbox_receive(struct inbox *inbox, struct error *error);
void inbox_drop(struct inbox *inbox);

#endif
