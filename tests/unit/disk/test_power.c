/* Every epoch that was reported durable survives each fault of the disk and each loss of power.
 * TEST_DISK=full tries every combination; otherwise each operation meets only some. */
#include <criterion/criterion.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/unit/disk/archive.h"
#include "tests/unit/disk/trial.h"
#include "tests/unit/logger/support.h"

/* Three branches, the second from an older epoch; compactions that refer to files and that copy
 * them; a revocation; and a prune. story.h has the letters. */
static const char *script = "EOccckcrxobckxpOcxF";

static struct sweep sweep;
static struct trial trial;
static struct error error;
static bool is_full;

static void start_sweep(void)
{
    const char *seed = getenv("TEST_SEED");
    is_full = getenv("TEST_DISK") != NULL;
    sweep = (struct sweep){
        .real = storage_pwrite(), .seeds = 1, .seed = (seed ? strtoull(seed, NULL, 10) : 1) << 32};
    archive_make_scratch(sweep.scratch);
}

static void end_sweep(void)
{
    sweep.real->release(sweep.real);
    scratch_remove(sweep.scratch);
}

TestSuite(power, .init = start_sweep, .fini = end_sweep, .timeout = 3600);

static void use_io_uring(void)
{
    struct storage *uring = storage_open_uring();
    if (!uring)
        cr_skip_test("io_uring is not available here");
    sweep.real = uring;
    /* All but large writes are the same calls as with pwrite. One of these is a compaction's. */
    script = "EOfbckxObx";
}

static void use_direct_io(void)
{
    if (!is_full)
        cr_skip_test("`make check-disk` runs it");
    use_io_uring();
    script = "EOhx";
    is_full = false; /* each outcome has megabytes */
}

static void conclude(const char *what, uint64_t count)
{
    printf("%s, %s: %" PRIu64 "; cuts %" PRIu64 ", outcomes %" PRIu64 ", recoveries %" PRIu64
           ", broken promises %" PRIu64 "\n",
           sweep.real == storage_pwrite() ? "pwrite" : "io_uring", what, count, sweep.cuts,
           sweep.outcomes, sweep.recoveries, sweep.broken);
    cr_assert_eq(sweep.broken, 0, "%s", sweep.first_broken.text);
    cr_assert(count > 0 && sweep.outcomes >= count / 2);
}

static void tell_all(void)
{
    cr_assert_eq(story_tell(&trial.story, script, &error), 0, "%s: %s", trial.context, error.text);
    trial_cut_power(&trial);
    trial_end(&trial);
}

static const struct disk *dry_run(void)
{
    static struct disk counts;
    trial_start(&trial, &sweep);
    tell_all();
    counts = trial.disk;
    return &counts;
}

static void cut_at_every_point(void)
{
    sweep.seeds = is_full ? 3 : 1;
    sweep.recovery_period = is_full ? 5 : 300;
    trial_start(&trial, &sweep);
    trial_cut_before_each_operation(&trial);
    tell_all();
    printf("writes of pages %" PRIu64 ", direct %" PRIu64 "\n", trial.disk.page_writes,
           trial.disk.direct_writes);
    cr_assert_gt(trial.disk.page_writes, 0);
    conclude("operations with power cut before them", trial.disk.operations);
}

Test(power, may_fail_at_any_point_of_pwrite_and_again_in_the_recovery)
{
    cut_at_every_point();
}

Test(power, may_fail_at_any_point_of_io_uring_and_again_in_the_recovery)
{
    use_io_uring();
    cut_at_every_point();
}

/* The next owner finds the page cache as it was left, and power may fail while it recovers. */
static bool suffer(enum fault fault, uint64_t operation, uint64_t recovery)
{
    trial_start(&trial, &sweep);
    snprintf(trial.context, sizeof trial.context, "fault %d at operation %" PRIu64, fault,
             operation);
    trial.disk.fault = fault;
    trial.disk.faulty_operation = operation;
    int status = story_tell(&trial.story, script, &error);
    if (status < 0 && (fault == FAULT_SHORT || !strstr(error.text, sweep.scratch)))
        trial_report(&trial, error.text);

    bool has_struck = trial.disk.has_struck;
    trial.disk.fault = FAULT_NONE;
    if (has_struck) {
        trial_cut_power(&trial);
        if (is_full)
            trial_cut_before_each_operation(&trial);
        trial_recover(&trial, recovery);
    }
    trial_end(&trial);
    return has_struck;
}

/* Takes one in `period` of the pairs of an operation and a fault. */
static void fail_every_operation(uint64_t period)
{
    uint64_t operations = dry_run()->operations, faults = 0;
    sweep.seeds = is_full;
    for (uint64_t nth = 1; nth <= operations; nth++)
        for (enum fault fault = FAULT_EIO; fault < FAULT_COUNT; fault++)
            if ((nth + fault) % period == 0)
                faults += suffer(fault, nth, faults);
    conclude("faults", faults);
}

Test(power, any_operation_of_pwrite_may_fail_before_it_does)
{
    fail_every_operation(is_full ? 1 : 9);
}

Test(power, any_operation_of_io_uring_may_fail_before_it_does)
{
    use_io_uring();
    fail_every_operation(is_full ? 1 : 17);
}

Test(power, may_fail_at_any_point_of_a_direct_write_and_so_may_that)
{
    use_direct_io();
    cut_at_every_point();
    fail_every_operation(1);
}

static uint64_t compaction_due;

/* Power fails only just after it, since that is when it may rest on what the writer has not synced.
 */
static void compact_when_due(struct disk *disk)
{
    if (disk->operations != compaction_due || disk->is_writing || !trial.story.writer ||
        !writer_summary(trial.story.writer)->commit_count)
        return;
    disk->observe = NULL;
    if (story_compact(&trial.story, 1, &error) < 0)
        trial_report(&trial, error.text);
    trial_cut_power(&trial);
}

Test(power, may_fail_after_a_compaction_at_any_point_of_the_writer)
{
    uint64_t compactions = 0;
    for (bool is_within = true; is_within; compaction_due += is_full ? 1 : 3) {
        trial_start(&trial, &sweep);
        snprintf(trial.context, sizeof trial.context, "compaction at %" PRIu64, compaction_due);
        trial.disk.observe = compact_when_due;
        cr_assert_eq(story_tell(&trial.story, "EOccrcxOccx", &error), 0, "%s", error.text);
        compactions += !trial.disk.observe;
        is_within = compaction_due < trial.disk.operations;
        trial_cut_power(&trial);
        trial_end(&trial);
    }
    conclude("compactions beside the writer", compactions);
}

static void cut_until_noticed(struct disk *disk)
{
    if (disk->syncs >= disk->ignored_sync && !sweep.broken)
        trial_cut_power(&trial);
}

/* Not every one is: some are covered by the next, and some matter only after a fault. */
Test(power, a_sync_that_is_left_out_is_noticed)
{
    uint64_t syncs = dry_run()->syncs, tried = 0, noticed = 0;
    sweep.seeds = is_full ? 4 : 0;
    for (uint64_t nth = 1; nth <= syncs; nth += is_full ? 1 : 9, tried++) {
        sweep.broken = 0;
        trial_start(&trial, &sweep);
        trial.disk.ignored_sync = nth;
        trial.disk.observe = cut_until_noticed;
        tell_all();
        noticed += sweep.broken > 0;
        if (getenv("TEST_VERBOSE"))
            printf("sync %" PRIu64 " was %snoticed\n", nth, sweep.broken ? "" : "not ");
    }
    printf("syncs left out %" PRIu64 ", noticed %" PRIu64 "\n", tried, noticed);
    cr_assert_geq(noticed, tried / 2);
}
