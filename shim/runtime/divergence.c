/* Puts the two sides of a divergence into words. */
#include "shim/runtime/divergence.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "common/message.h"
#include "common/units.h"
#include "shim/runtime/restore.h"

/* Mangled names can run to thousands of bytes. */
enum {
    MAX_NAME_BYTES = 300
};

struct side {
    char text[MAX_NAME_BYTES + 64];
};

static struct side describe(const char *name, size_t length, const struct tape_entry *entry)
{
    struct side side;
    int used =
        snprintf(side.text, sizeof side.text, "%.*s", (int)min_u64(length, MAX_NAME_BYTES), name);
    if (entry->address)
        snprintf(side.text + used, sizeof side.text - (size_t)used,
                 " of %" PRIu64 " bytes at %#" PRIx64, entry->size, entry->address);
    return side;
}

static struct side program_side(const struct call *call)
{
    struct buffer name = {0};
    label_format(&call->label, &name);
    struct side side = describe(name.bytes ?: "", name.length, &call->entry);
    buffer_release(&name);
    return side;
}

static struct side log_side(const struct taped *taped)
{
    const struct taped *name = player_fact(restore_player(), TAPE_LABEL, taped->entry.label);
    return name ? describe(name->payload, name->entry.payload_bytes, &taped->entry)
                : describe("another call", SIZE_MAX, &taped->entry);
}

void divergence_describe(const struct call *call, const char *what, struct error *description)
{
    error_set(description, 0,
              "at call %" PRIu64 " of %" PRIu64 " it calls %s, where the log has %s",
              call->taped->sequence, restore_player()->calls, program_side(call).text,
              log_side(call->taped).text);
    if (what)
        error_set(description, 0, "%s; the %s differ", description->text, what);
}

void diverge_with(const char *description)
{
    restore_fail(-EILSEQ, "the program has diverged from the log: %s", description);
}

void diverge(const struct call *call, const char *what)
{
    struct error description;
    divergence_describe(call, what, &description);
    diverge_with(description.text);
}

static struct {
    uint64_t count;
    struct error first;
} allowed;

void diverge_in_upload(const char *description)
{
    if (!restore_is_relaxed())
        diverge_with(description);
    if (__atomic_fetch_add(&allowed.count, 1, __ATOMIC_SEQ_CST) == 0)
        error_set(&allowed.first, 0, "%s", description);
}

void diverge_in_data(const struct call *call, const char *what)
{
    struct error description = {""};
    /* In an unseeded run every call may differ, and only the first is put into words. */
    if (__atomic_load_n(&allowed.count, __ATOMIC_SEQ_CST) == 0)
        divergence_describe(call, what, &description);
    diverge_in_upload(description.text);
}

void divergence_report_relaxed(void)
{
    uint64_t count = __atomic_load_n(&allowed.count, __ATOMIC_SEQ_CST);
    if (count == 0)
        message("relaxed: no call differed from the log");
    else
        message("relaxed: %" PRIu64 " of %" PRIu64
                " calls differed in their arguments or uploads; the first: %s",
                count, restore_player()->calls, allowed.first.text);
}

void diverge_by_waiting(const struct call *call)
{
    const struct taped *missing = player_first_unmatched(restore_player());
    struct error description;
    error_set(&description, 0,
              "%s has waited %s for call %" PRIu64 " of %" PRIu64 ", %s, which no thread has made",
              program_side(call).text, format_duration(restore_patience_ns()).text,
              missing->sequence, restore_player()->calls, log_side(missing).text);
    diverge_with(description.text);
}
