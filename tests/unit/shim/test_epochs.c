/* pkft's kernels, run on the software GPU through the epoch layer. */
#include <criterion/criterion.h>
#include <criterion/redirect.h>
#include <errno.h>
#include <stdlib.h>

#include "shim/driver/wait.h"
#include "shim/epoch/apply.h"
#include "shim/memory/cards.h"
#include "tests/unit/shim/rig.h"

#define PAGES(count) ((uint64_t)(count)*PAGE_BYTES)

TestSuite(epochs, .timeout = 120);

static void check_cut(uint64_t data_pages, uint64_t zero_pages)
{
    cr_assert(rig_cut(true));
    rig_check();
    cr_assert(rig.data_pages == data_pages && rig.zero_pages == zero_pages, "%lu and %lu",
              rig.data_pages, rig.zero_pages);
}

Test(epochs, an_epoch_holds_the_pages_that_changed)
{
    rig_open(200);
    uint64_t address = rig_add(0, PAGES(100));
    check_cut(100, 0);
    check_cut(0, 0);
    rig_write(address + PAGES(32) - 1, 2, 2);
    rig_write(address + PAGES(70), 0, PAGES(3));
    check_cut(2, 3);
    rig_write(address + PAGES(32) - 1, 2, 2);
    check_cut(0, 0);
}

Test(epochs, a_value_that_returns_is_logged_again)
{
    rig_open(16);
    uint64_t address = rig_add(0, PAGES(1));
    for (unsigned i = 0; i < 4; i++) {
        rig_write(address, 10 + i % 2, PAGES(1));
        check_cut(1, 0);
    }
}

Test(epochs, an_extent_may_start_and_end_anywhere)
{
    rig_open(64);
    uint64_t odd = rig_add(3, PAGES(33) + 1001);
    rig_add(16, 1);
    check_cut(35, 0);
    rig_write(odd + PAGES(33) + 1000, 0, 1);
    check_cut(1, 0);
}

static void mark_card(uint64_t address)
{
    rig_write_unseen(cards_address(0) + (address >> PAGE_SHIFT) % CARD_COUNT, CARD_DIRTY, 1);
    rig.epochs.written.cards = true;
}

Test(epochs, a_card_makes_every_page_under_it_a_candidate_once)
{
    rig_open(64);
    uint64_t address = rig_add(100, PAGES(40));
    check_cut(40, 0);

    /* The extent is not aligned, so these two of its pages share a card. */
    uint64_t boundary = address + PAGES(32);
    rig_write_unseen(boundary - 1, 0, 2);
    mark_card(boundary);
    check_cut(2, 0);

    unsigned char card;
    driver.cuMemcpyDtoH_v2(&card, cards_address(0) + (boundary >> PAGE_SHIFT) % CARD_COUNT, 1);
    cr_assert_eq(card, CARD_CLEAN);
}

Test(epochs, a_scan_finds_what_nothing_named)
{
    rig_open(100);
    uint64_t address = rig_add(0, PAGES(100));
    check_cut(100, 0);
    rig_write_unseen(address + PAGES(99), 0, 1);
    rig.epochs.written.everything = true;
    check_cut(1, 0);
    cr_assert_eq(rig.commit.cut.flags, CUT_SCANNED);
}

Test(epochs, a_new_extent_is_unknown_even_in_the_groups_of_an_old_one)
{
    rig_open(200);
    uint64_t old = rig_add(0, PAGES(70));
    rig_add(0, PAGES(5));
    check_cut(75, 0);
    cr_assert_eq(epochs_forget(&rig.epochs, extents_find(&rig.extents, old)), 0);
    extents_remove(&rig.extents, extents_find(&rig.extents, old));
    rig_add(0, PAGES(40));
    check_cut(40, 0);
    cr_assert_eq(rig.epochs.trackers[0].table.group_count, 4);
}

Test(epochs, more_than_staging_holds_is_streamed_through_a_ring_that_wraps)
{
    rig_open(16);
    rig_add(0, PAGES(1400));
    check_cut(1400, 0);
    cr_assert_eq(rig.commit.cut.flags, CUT_STREAMED);
}

Test(epochs, a_pre_copy_is_followed_by_what_changed_meanwhile)
{
    rig_open(16);
    uint64_t address = rig_add(0, PAGES(600));
    cr_assert_not(rig_cut(false));
    cr_assert(rig.data_pages == 600 && rig.commits == 0);
    rig_write(address + PAGES(500), 4, PAGES(3));
    cr_assert(rig_cut(false));
    rig_check();
    cr_assert(rig.data_pages == 3 && rig.commit.cut.flags == CUT_PRE_COPIED);
}

Test(epochs, a_pre_copy_that_does_not_shrink_gives_way_to_streaming)
{
    rig_open(16);
    uint64_t address = rig_add(0, PAGES(100));
    cr_assert_not(rig_cut(false));
    for (unsigned char value = 2; value < 8; value += 2) {
        rig_write(address, value, PAGES(100));
        cr_assert(rig_cut(false));
        rig_check();
    }
    cr_assert_eq(rig.commit.cut.flags, CUT_STREAMED);
}

Test(epochs, the_executor_leaves_a_ring_that_has_no_room_for_a_round)
{
    enum {
        STAGED = SINK_SLOTS - ROUND_PAGES + 1
    };
    struct tracker *tracker = &rig.epochs.trackers[0];
    rig_open(STAGED);
    rig_add(0, PAGES(1400));
    rig.is_stalled = true;
    cr_assert_not(rig_cut(false));
    for (unsigned lease = 0; lease < 4; lease++) {
        cr_assert_eq(driver.cuCtxSynchronize(), CUDA_SUCCESS);
        cr_assert_not(epochs_is_leased(&rig.epochs));
        cr_assert_eq(executor_lease(&tracker->executor, &tracker->table, &rig.error), 0);
    }
    cr_assert_eq(driver.cuCtxSynchronize(), CUDA_SUCCESS);
    cr_assert_eq(rig.sink.pages.ring->published, STAGED);

    rig.is_stalled = false;
    cr_assert_eq(epochs_wait(&rig.epochs, epochs_is_drained, &rig.error), 0);
    cr_assert(rig_cut(false));
    rig_check();
}

Test(epochs, no_lease_starts_during_a_pause)
{
    rig_open(64);
    rig_add(0, PAGES(10));
    rig.is_stalled = true;
    epochs_pause(&rig.epochs);
    cr_assert(rig_cut(false));
    cr_assert_eq(driver.cuCtxSynchronize(), CUDA_SUCCESS);
    cr_assert_eq(rig.sink.pages.ring->published, 0);
    epochs_resume(&rig.epochs);
    cr_assert_eq(epochs_wait(&rig.epochs, epochs_is_drained, &rig.error), 0);
    cr_assert_eq(rig.sink.pages.ring->published, 10);
}

Test(epochs, the_rotating_audit_revokes_the_epochs_since_its_last_full_turn,
     .init = cr_redirect_stderr)
{
    rig_open(200);
    uint64_t address = rig_add(0, PAGES(3 * GROUP_PAGES));
    for (unsigned cut = 0; cut < 4; cut++)
        rig_cut(true);

    /* The turn that began with epoch 1 has ended. Cut 5 audits the second group, and 6 the third.
     */
    rig_write_unseen(address + PAGES(2 * GROUP_PAGES), 0, 1);
    cr_assert(rig_cut(true) && rig.data_pages == 0);
    check_cut(1, 0);
    cr_assert(rig.revoked == 4 && rig.commit.cut.missed_pages == 1);
}

Test(epochs, the_audit_keeps_pace_with_change_so_that_old_epochs_can_go)
{
    rig_open(8 * GROUP_PAGES);
    uint64_t address = rig_add(0, PAGES(8 * GROUP_PAGES));
    for (unsigned char cut = 1; cut <= 4; cut++) {
        rig_write(address, 2 * cut, PAGES(2 * GROUP_PAGES));
        cr_assert(rig_cut(true));
    }
    cr_assert_eq(rig.commit.cut.unaudited, 0);
}

struct memory_source {
    struct source source;
    bool drops_a_page;
};

static int read_log(struct source *source, struct applier *applier, struct digest *expected,
                    struct error *error)
{
    int status = 0;
    *expected = (struct digest){{0, 0}};
    for (size_t i = 0; i < rig.extents.list.count; i++) {
        const struct extent *extent = &rig.extents.list.items[i];
        for (uint32_t page = 0; PAGES(page) < extent->length && status == 0; page++) {
            char *bytes = rig.pages[extent->id] + PAGES(page);
            bool is_zero = page % 7 == 0;
            if (!is_zero)
                bytes[0] = (char)page;
            digest_add(expected, extent->id, page, fingerprint_page(&rig.epochs.key, bytes));
            if (page != 5 || !((struct memory_source *)source)->drops_a_page)
                status = apply_page(applier, extent, page, is_zero ? NULL : bytes, error);
        }
    }
    return status;
}

Test(epochs, applied_pages_are_verified_and_need_no_logging)
{
    rig_open(16);
    rig_add(0, PAGES(1400));
    rig_add(5, PAGES(1300) + 9);
    cr_assert_eq(
        apply_epoch(&rig.epochs, &(struct memory_source){{read_log}, false}.source, &rig.error), 0,
        "%s", rig.error.text);
    rig.epochs.written.everything = true;
    check_cut(0, 0);
}

Test(epochs, a_page_that_was_not_applied_fails_the_verification)
{
    rig_open(16);
    rig_add(0, PAGES(10));
    cr_assert_eq(
        apply_epoch(&rig.epochs, &(struct memory_source){{read_log}, true}.source, &rig.error),
        -EBADMSG);
}
