/* Hands entries to the daemon's outbox. */
#include "shim/tape/recorder.h"

#include <string.h>

#include "common/checksum.h"

uint64_t label_id(const struct label *label)
{
    uint64_t id = checksum(label->function, label->function_length, 0);
    return (label->subject ? checksum(label->subject, strlen(label->subject), id) : id) | 1;
}

int label_format(const struct label *label, struct buffer *text)
{
    int status = buffer_append(text, label->function, label->function_length);
    return label->subject ? buffer_printf(text, " (%s)", label->subject) : status;
}

void recorder_write(const struct recorder *recorder, const struct tape_entry *entry,
                    const void *payload)
{
    daemon_send_tape(recorder->daemon, entry, sizeof *entry, payload, entry->payload_bytes);
}

void recorder_write_bare(const struct recorder *recorder, const struct tape_entry *entries,
                         size_t count)
{
    daemon_send_tape(recorder->daemon, entries, count * sizeof *entries, NULL, 0);
}

/* Without its text a call still replays, and only a message about it is poorer. */
static void write_label(struct recorder *recorder, uint64_t id, const struct label *label)
{
    struct buffer text = {0};
    if (label_format(label, &text) == 0 && map_put(&recorder->labels, id, recorder) == 0)
        recorder_write(
            recorder,
            &(struct tape_entry){.type = TAPE_LABEL, .label = id, .payload_bytes = text.length},
            text.bytes);
    buffer_release(&text);
}

void recorder_write_call(struct recorder *recorder, const struct tape_entry *entry,
                         const struct label *label, const void *payload)
{
    if (!map_get(&recorder->labels, entry->label))
        write_label(recorder, entry->label, label);
    recorder_write(recorder, entry, payload);
}
