/* The audit of promises, and the specialised operators by the software GPU's own counts. */
#include <criterion/criterion.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "shim/epoch/apply.h"
#include "shim/epoch/audit.h"
#include "shim/executor/operators.h"
#include "tests/unit/shim/rig.h"

#define PAGES(count) ((uint64_t)(count)*PAGE_BYTES)
#define GROUPS(count) ((uint64_t)(count)*GROUP_BYTES)

static FILE *trace;

static void start_trace(void)
{
    char path[] = "/tmp/pkft-trace-XXXXXX", name[32];
    int fd = mkstemp(path);
    unlink(path);
    snprintf(name, sizeof name, "/proc/self/fd/%d", fd);
    setenv("SIMGPU_TRACE", name, 1);
    trace = fdopen(fd, "r");
}

TestSuite(promises, .timeout = 120, .init = start_trace);

/* Of the leases that have ended since the last call. */
static uint64_t instructions_executed(void)
{
    static const char mark[] = " end pkft_executor ";
    uint64_t count = 0;
    char line[256];
    cr_assert_eq(driver.cuCtxSynchronize(), CUDA_SUCCESS);
    for (clearerr(trace); fgets(line, sizeof line, trace);)
        if (strstr(line, mark))
            count += strtoull(strstr(line, mark) + strlen(mark), NULL, 10);
    return count;
}

static struct extent *add(uint64_t length, enum promise promise, uint64_t block_bytes)
{
    struct extent *extent = extents_find(&rig.extents, rig_add(0, length));
    extent->promise = promise;
    extent->tile_pages = operators_tile_pages(extent->address, length, block_bytes);
    return extent;
}

static struct executor *executor(void)
{
    return &rig.epochs.trackers[0].executor;
}

static void specialise(unsigned tiles)
{
    cr_assert_eq(executor_specialise(executor(), tiles, &rig.error), 0, "%s", rig.error.text);
}

static void audit_slices(unsigned count)
{
    while (count--)
        for (audit_post_slice(&rig.epochs); audit_has_slice(&rig.epochs);) {
            cr_assert_eq(audit_advance(&rig.epochs, &rig.error), 0, "%s", rig.error.text);
            cr_assert_eq(driver.cuCtxSynchronize(), CUDA_SUCCESS);
        }
}

static void commit(unsigned count)
{
    while (count--)
        cr_assert(rig_cut(true));
}

/* Four slices make a rotation. */
static uint64_t open_declared(void)
{
    rig_open(2000);
    return add(GROUPS(4 * BLOCK_WARPS), PROMISE_DECLARED, 0)->address;
}

Test(promises, a_breach_spoils_the_commits_since_its_page_was_last_found_right)
{
    uint64_t last_slice = open_declared() + GROUPS(3 * BLOCK_WARPS);
    commit(2);
    audit_slices(4);
    commit(3);
    cr_assert_eq(rig.commit.cut.unaudited, 3);
    audit_slices(3);
    commit(2);

    /* The first slice has passed at 5 commits, and the last at 2. */
    rig_write_unseen(last_slice - GROUPS(3 * BLOCK_WARPS), 0, 1);
    audit_slices(2);
    cr_assert_not(rig_cut(true));
    cr_assert_eq(rig.result.spoiled, 7 - 5);
}

Test(promises, a_breach_in_plain_sight_is_dated_by_an_earlier_one_that_was_not)
{
    rig_open(2000);
    struct extent *extent = add(GROUPS(4 * BLOCK_WARPS), PROMISE_IMMUTABLE, 0);
    uint64_t address = extent->address;
    struct digest digest;
    cr_assert_eq(audit_seal(&rig.epochs, extent, false, &digest, &rig.error), 0);
    commit(2);
    audit_slices(4);
    commit(1);
    rig_write_unseen(address + GROUPS(20), 0, 1);
    commit(2);
    rig_write(address, 0, 1);
    cr_assert_not(rig_cut(true));
    cr_assert(rig.result.broken_address == address && rig.result.spoiled == 5 - 2);

    cr_assert_eq(audit_demote(&rig.epochs, extent, &rig.error), 0);
    commit(1);
    rig_check();
    cr_assert_eq(rig.data_pages, extent->length / PAGE_BYTES);
}

Test(promises, a_write_that_is_declared_after_the_audit_has_seen_it_is_no_breach)
{
    uint64_t address = open_declared();
    commit(1);
    rig_write_unseen(address + PAGES(3), 0, 1);
    audit_slices(4);
    write_set_add(&rig.epochs.written, (struct range){address + PAGES(3), address + PAGES(4)});
    commit(1);
    rig_check();
    cr_assert_eq(rig.commit.cut.unaudited, 1);
}

static uint32_t suspects_of(unsigned group)
{
    struct group_head head;
    cr_assert_eq(driver.cuMemcpyDtoH_v2(
                     &head, (CUdeviceptr)&rig.epochs.trackers[0].table.groups[group], sizeof head),
                 CUDA_SUCCESS);
    return head.suspect;
}

static void discard(uint64_t address, uint64_t length)
{
    cr_assert_eq(ranges_add(&rig.epochs.discarded, (struct range){address, address + length}), 0);
}

/* One slice makes a rotation. */
static struct extent *open_watched(void)
{
    rig_open(2000);
    struct extent *extent = add(GROUPS(2) + 100, PROMISE_DECLARED, 0);
    specialise(extent->tile_pages);
    discard(extent->address, extent->length);
    commit(1);
    struct digest zeros = rig.commit.cut.digest;
    audit_slices(1);
    commit(1);
    cr_assert_eq(rig.data_pages + rig.zero_pages, 0);
    cr_assert_arr_eq(&rig.commit.cut.digest, &zeros, sizeof zeros);
    return extent;
}

Test(promises, a_breach_in_a_discarded_page_is_dated_like_any_other)
{
    struct extent *extent = open_watched();
    audit_slices(1);
    commit(1);
    rig_write_unseen(extent->address + PAGES(5), 0, 1);
    /* This commit reads all of the group that is in use, which must not vouch for the rest. */
    rig_write(extent->address, 0, 1);
    commit(2);
    audit_slices(1);
    cr_assert_not(rig_cut(true));
    cr_assert_eq(rig.result.broken_address, extent->address + PAGES(5));
    cr_assert_eq(rig.result.spoiled, 5 - 2);

    cr_assert_eq(audit_demote(&rig.epochs, extent, &rig.error), 0);
    commit(1);
    rig_check();
}

Test(promises, pages_that_overflowed_staging_have_their_baselines_by_the_commit)
{
    rig_open(16);
    const struct extent *extent = add(GROUPS(3), PROMISE_DECLARED, 0);
    discard(extent->address, extent->length);
    cr_assert_not(rig_cut(false));
    /* They have been logged, and the audit has nothing to compare them with yet. */
    specialise(extent->tile_pages);
    executor_post_audit(executor(), 0, 3);
    audit_slices(1);
    cr_assert_eq(suspects_of(0), 0);
    commit(1);

    rig_write_unseen(extent->address + extent->length - 1, 0, 1);
    audit_slices(1);
    cr_assert_not(rig_cut(true));
    cr_assert_eq(rig.result.broken_address, extent->address + extent->length - PAGE_BYTES);
}

Test(promises, a_discard_forgives_a_write_that_the_audit_has_seen)
{
    struct extent *extent = open_watched();
    rig_write_unseen(extent->address, 0, 1);
    audit_slices(1);
    discard(extent->address, PAGES(1));
    for (unsigned i = 0; i < 3; i++) {
        commit(1);
        cr_assert_eq(rig.data_pages + rig.zero_pages, 0);
        audit_slices(1);
    }
}

Test(promises, a_baseline_is_in_neither_the_log_nor_the_digest)
{
    struct extent *extent = open_watched();
    write_set_add(&rig.epochs.written, (struct range){extent->address, extent->address + PAGES(3)});
    commit(1);
    cr_assert_eq(rig.data_pages, 3);

    cr_assert_eq(epochs_forget(&rig.epochs, extent), 0);
    commit(1);
    rig_check();
}

static void check_scanner(uint64_t block_bytes, unsigned most_percent)
{
    rig_open(2000);
    const struct extent *extent = add(GROUPS(GROUP_PAGES), PROMISE_DECLARED, block_bytes);
    commit(1);
    instructions_executed();
    audit_slices(4);
    uint64_t general = instructions_executed();
    specialise(extent->tile_pages);
    commit(1);
    instructions_executed();
    audit_slices(4);
    uint64_t special = instructions_executed();
    cr_log_info("tiles of %u pages: %lu instructions against %lu", extent->tile_pages, special,
                general);
    cr_assert_leq(special * 100, general * most_percent);

    commit(1);
    for (unsigned group = 0; group < GROUP_PAGES; group++)
        rig_write_unseen(extent->address + GROUPS(group) + PAGES(group) + 131UL * group, 0, 1);
    audit_slices(4);
    for (unsigned group = 0; group < GROUP_PAGES; group++)
        cr_assert_eq(suspects_of(group), 1U << group);
}

Test(promises, the_kv_block_scanner_finds_each_page_in_fewer_instructions)
{
    check_scanner(PAGES(16), 60);
}

Test(promises, the_scanner_for_small_blocks_does_too)
{
    check_scanner(PAGES(3), 70);
}

Test(promises, the_adapter_page_scanner_does_too)
{
    check_scanner(PAGES(1), 80);
}

static int read_log(struct source *source, struct applier *applier, struct digest *expected,
                    struct error *error)
{
    (void)source;
    const struct extent *extent = rig.extents.list.items;
    int status = 0;
    *expected = (struct digest){{0, 0}};
    for (uint32_t page = 0; PAGES(page) < extent->length && status == 0; page++) {
        char *bytes = rig.pages[extent->id] + PAGES(page);
        bytes[page] = (char)(bytes[page] + page % 7);
        digest_add(expected, extent->id, page, fingerprint_page(&rig.epochs.key, bytes));
        status = apply_page(applier, extent, page, page % 7 ? bytes : NULL, error);
    }
    return status;
}

static uint64_t apply_log(void)
{
    cr_assert_eq(apply_changes(&rig.epochs, &(struct source){read_log}, &rig.error), 0, "%s",
                 rig.error.text);
    return instructions_executed();
}

Test(promises, the_recovery_applier_verifies_in_fewer_instructions)
{
    rig_open(16);
    const struct extent *extent = add(PAGES(1030), PROMISE_NONE, 0);
    apply_log();
    uint64_t general = apply_log();
    specialise(extent->tile_pages);
    uint64_t special = apply_log();
    cr_log_info("applier: %lu instructions against %lu", special, general);
    cr_assert_leq(special * 100, general * 90);

    rig.epochs.written.everything = true;
    commit(1);
    rig_check();
    cr_assert_eq(rig.data_pages + rig.zero_pages, 0);
}

Test(promises, swapping_operators_in_the_middle_of_tasks_loses_none)
{
    rig_open(300);
    uint64_t address = add(PAGES(1400), PROMISE_DECLARED, 0)->address;
    rig.is_stalled = true;
    cr_assert_not(rig_cut(false));

    /* The sink has room for a part of the pages at a time, so each lease ends within a task. */
    unsigned swaps = 0;
    for (uint64_t unused; epochs_has_tasks(&rig.epochs); swaps++) {
        rig.is_stalled = true;
        cr_assert_eq(epochs_advance(&rig.epochs, &rig.error), 0);
        specialise(1U << swaps % 4);
        rig.is_stalled = false;
        rig.sink.attend(&rig.sink, &unused, NULL);
    }
    cr_assert(swaps >= 3 && rig.data_pages == 1400);
    rig_write(address, 2, 1);
    commit(1);
    rig_check();
}

Test(promises, nvidias_assembler_takes_every_operator)
{
    extern const char executor_ptx[];
    char path[] = "/tmp/pkft-operators-XXXXXX", assembler[PATH_MAX];
    struct buffer ptx = {0};
    int fd = mkstemp(path), status;
    cr_assert_eq(operators_write(executor_ptx, 1 | 2 | 4 | 8, &ptx), 0);
    cr_assert_eq(write_all(fd, ptx.bytes, strlen(ptx.bytes)), 0);
    buffer_release(&ptx);

    pid_t pid;
    snprintf(assembler, sizeof assembler, "%s/bin/ptxas", getenv("CUDA_ROOT") ?: "/usr/local/cuda");
    char *command[] = {assembler, "-arch=sm_75", "-e", "pkft_executor", "-o", path, path, NULL};
    bool has_run = posix_spawn(&pid, assembler, NULL, NULL, command, environ) == 0 &&
                   waitpid(pid, &status, 0) == pid;
    unlink(path);
    cr_assert(has_run && status == 0);
}
