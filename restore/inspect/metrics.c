/* One table of gauges, and the escaping of their labels. */
#include "restore/inspect/metrics.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "common/clock.h"
#include "common/util.h"
#include "restore/text.h"

enum gauge {
    PROTECTED,
    FINISHED,
    DISK_BYTES,
    EPOCH,
    STEP,
    AGE,
    TIMESTAMP,
    EPOCH_BYTES,
    STALL,
    STALL_SHARE,
    WRITE_RATE,
    PROTECTED_BYTES,
    TAPE_BYTES,
    REPLAY_TIME,
    GAUGE_COUNT
};

static const struct {
    const char *name, *help;
} gauges[GAUGE_COUNT] = {
    [PROTECTED] = {"pkft_protected", "1 if the member is protected now."},
    [FINISHED] = {"pkft_finished", "1 if the member has finished, and needs no protection."},
    [DISK_BYTES] = {"pkft_log_bytes", "The size of the member's log."},
    [EPOCH] = {"pkft_epoch", "The number of the last durable epoch."},
    [STEP] = {"pkft_step", "The program's step at that epoch, in regions mode."},
    [AGE] = {"pkft_epoch_age_seconds", "The age of the last durable epoch."},
    [TIMESTAMP] = {"pkft_epoch_timestamp_seconds", "When the last durable epoch was committed."},
    [EPOCH_BYTES] = {"pkft_epoch_bytes", "What the last durable epoch takes in the log."},
    [STALL] = {"pkft_epoch_stall_seconds", "How long the last durable epoch held the program."},
    [STALL_SHARE] = {"pkft_stall_ratio",
                     "The share of the time for which recent epochs held the program."},
    [WRITE_RATE] = {"pkft_logged_bytes_per_second", "What recent epochs added to the log."},
    [PROTECTED_BYTES] = {"pkft_protected_bytes", "The GPU memory in the last durable epoch."},
    [TAPE_BYTES] = {"pkft_tape_bytes", "The size of the tape, in replay mode."},
    [REPLAY_TIME] = {"pkft_replay_estimate_seconds",
                     "A high estimate of a restore's replay, in replay mode."},
};

static double seconds(uint64_t ns)
{
    return (double)ns / SECOND;
}

/* NAN where the gauge does not apply. */
static double measure(const struct health *health, enum gauge gauge)
{
    const struct log_epoch *epoch = health->durable;
    double values[GAUGE_COUNT] = {
        [PROTECTED] = health->is_protected,
        [FINISHED] = health->has_finished,
        [DISK_BYTES] = health->member ? (double)health->member->disk_bytes : 0,
    };
    if (!epoch || !health->member)
        return gauge < EPOCH ? values[gauge] : NAN;
    values[EPOCH] = (double)epoch->number;
    values[STEP] = has_step(epoch) ? (double)epoch->cut.step : NAN;
    values[AGE] = seconds(health->age_ns);
    values[TIMESTAMP] = seconds(epoch->wall_ns);
    values[EPOCH_BYTES] = (double)epoch->logged_bytes;
    values[STALL] = seconds(epoch->cut.stall_ns);
    values[STALL_SHARE] = health->stall_share;
    values[WRITE_RATE] = health->bytes_per_second;
    values[PROTECTED_BYTES] = (double)epoch->protected_bytes;
    values[TAPE_BYTES] = has_step(epoch) ? NAN : (double)epoch->total_tape_bytes;
    values[REPLAY_TIME] = has_step(epoch) ? NAN : seconds(health->member->replay_ns);
    return values[gauge];
}

/* The value is what the terminal shows: valid UTF-8, with no line break. */
static void append_label(struct buffer *out, const char *before, const char *value)
{
    struct buffer inert = {0};
    text_append_inert(&inert, value);
    out->failed |= inert.failed;
    buffer_printf(out, "%s=\"", before);
    for (size_t i = 0; i < inert.length; i++)
        buffer_printf(out, "%s%c", strchr("\\\"", inert.bytes[i]) ? "\\" : "", inert.bytes[i]);
    buffer_printf(out, "\"");
    buffer_release(&inert);
}

static void append_sample(struct buffer *out, const struct health *health, enum gauge gauge)
{
    double value = measure(health, gauge);
    if (isnan(value))
        return;
    buffer_printf(out, "%s", gauges[gauge].name);
    append_label(out, "{name", health->run->run->name);
    append_label(out, ",run", run_id(health->run->run));
    append_label(out, ",member", health->member ? health->member->member->name : "");
    buffer_printf(out, "} %.15g\n", value);
}

int metrics_print(const healths *all)
{
    struct buffer out = {0};
    for (enum gauge gauge = 0; gauge < GAUGE_COUNT; gauge++) {
        const char *name = gauges[gauge].name;
        buffer_printf(&out, "# HELP %s %s\n# TYPE %s gauge\n", name, gauges[gauge].help, name);
        for (size_t i = 0; i < all->count; i++)
            append_sample(&out, &all->items[i], gauge);
    }
    int status = out.failed ? -ENOMEM : 0;
    if (status == 0)
        fputs(out.bytes, stdout);
    buffer_release(&out);
    return status;
}
