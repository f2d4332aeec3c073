/* Reassembles messages, which may arrive in any number of pieces. */
#include "logger/inbox.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#define MAX_TEXT_BYTES MIB
#define MAX_EXTENTS (UINT64_C(1) << 21)

/* A body is `fixed` bytes and then up to `max_items` items. */
static const struct message_form {
    uint64_t fixed, item_bytes, max_items;
    bool items_are_text;
} forms[] = {
    [CHANNEL_BEGIN] = {sizeof(struct log_branch_info), 1, 0, false},
    [CHANNEL_TAPE] = {0, 1, CHANNEL_MAX_TAPE_BYTES, false},
    [CHANNEL_COMMIT] = {sizeof(struct channel_commit), sizeof(struct log_extent), MAX_EXTENTS,
                        false},
    [CHANNEL_NOTE] = {sizeof(uint64_t), 1, MAX_TEXT_BYTES, true},
    [CHANNEL_REVOKE] = {sizeof(uint64_t), 1, MAX_TEXT_BYTES, true},
    [CHANNEL_REGIONS] = {0, sizeof(struct log_region), CHANNEL_MAX_REGIONS, false},
    [CHANNEL_BLOB] = {0, 1, CHANNEL_MAX_BLOB_BYTES, false},
    [CHANNEL_RELEASE] = {sizeof(uint64_t), 1, 0, false},
};

static int check_header(struct channel_message message, struct error *error)
{
    if (message.type == 0 || message.type >= COUNT_OF(forms))
        return error_set(error, -EPROTO, "a message has the unknown type %" PRIu32, message.type);
    const struct message_form *form = &forms[message.type];
    uint64_t rest = message.length - form->fixed;
    if (message.length < form->fixed || rest % form->item_bytes ||
        rest / form->item_bytes > form->max_items)
        return error_set(error, -EPROTO, "a message of type %" PRIu32 " has %" PRIu32 " bytes",
                         message.type, message.length);
    return 0;
}

static int receive_body(struct inbox *inbox, struct error *error)
{
    size_t length = inbox->message.length;
    if (ARRAY_RESERVE(&inbox->body, length + 1) < 0)
        return error_set(error, -ENOMEM, "no memory for a message of %zu bytes", length);
    inbox->body.count += byte_ring_read(&inbox->ring, inbox->body.items + inbox->body.count,
                                        length - inbox->body.count);
    if (inbox->body.count < length)
        return 0;

    inbox->body.items[length] = '\0';
    const struct message_form *form = &forms[inbox->message.type];
    if (form->items_are_text && strlen(inbox->body.items + form->fixed) != length - form->fixed)
        return error_set(error, -EPROTO, "a message's text holds a NUL");
    return 1;
}

int inbox_receive(struct inbox *inbox, struct error *error)
{
    if (ring_available(inbox->ring.ring, inbox->ring.position) > inbox->ring.capacity)
        return error_set(error, -EPROTO, "the message ring holds more than it can");
    inbox->header_bytes +=
        byte_ring_read(&inbox->ring, (char *)&inbox->message + inbox->header_bytes,
                       sizeof inbox->message - inbox->header_bytes);
    if (inbox->header_bytes < sizeof inbox->message)
        return 0;
    int status = check_header(inbox->message, error);
    return status < 0 ? status : receive_body(inbox, error);
}

void inbox_drop(struct inbox *inbox)
{
    inbox->header_bytes = inbox->body.count = 0;
}
