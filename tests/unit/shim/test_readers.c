/* What the shim reads from outside: tapes and manifests. */
#include <criterion/criterion.h>
#include <errno.h>
#include <string.h>

#include "shim/kernels/manifest.h"
#include "shim/tape/player.h"

static void append(struct player *player, struct tape_entry entry, const char *payload)
{
    entry.payload_bytes = strlen(payload);
    buffer_append(&player->tape, &entry, sizeof entry);
    buffer_append(&player->tape, payload, entry.payload_bytes);
}

static struct player sample(void)
{
    struct player player = {0};
    append(&player, (struct tape_entry){.type = TAPE_PINNED}, "old");
    append(&player, (struct tape_entry){.type = TAPE_CALL, .thread = 7}, "a");
    append(&player, (struct tape_entry){.type = TAPE_LATE, .thread = 7, .address = 1}, "late");
    append(&player, (struct tape_entry){.type = TAPE_CALL, .thread = 9}, "b");
    append(&player, (struct tape_entry){.type = TAPE_CALL, .thread = 7}, "c");
    append(&player, (struct tape_entry){.type = TAPE_PINNED}, "new");
    return player;
}

Test(player, each_thread_has_its_own_place)
{
    struct player player = sample();
    cr_assert_eq(player_open(&player, NULL), 0);
    cr_assert_eq(player.calls, 3);
    player_advance(&player, 7);
    cr_assert(player_next_call(&player, 7)->payload[0] == 'c' &&
              player_next_call(&player, 7)->sequence == 3);
    cr_assert_eq(player_first_unmatched(&player)->payload[0], 'b');
    player_advance(&player, 9);
    cr_assert_null(player_next_call(&player, 9));
    cr_assert(player_late(&player, 7, 1) && !player_late(&player, 7, 0) &&
              !player_late(&player, 9, 1));
    cr_assert_eq(player_fact(&player, TAPE_PINNED, 0)->payload[0], 'n');
    player_close(&player);
}

Test(player, a_tape_that_ends_inside_an_entry_is_damaged)
{
    for (size_t missing = 1; missing < sizeof(struct tape_entry) + 3; missing++) {
        struct player player = sample();
        player.tape.length -= missing;
        cr_assert_eq(player_open(&player, NULL), -EBADMSG);
        player_close(&player);
    }
}

#define MANIFEST                                                                                   \
    "pkft-twin\t1\n"                                                                               \
    "kernel\tfirst\ttracked\t0:8,8:4\t-\t-\t0:8\n"                                                 \
    "kernel\tsecond\topaque\t-\tno PTX\tcalls malloc\t-\n"                                         \
    "variable\ttable\tur\n"                                                                        \
    "ptx\t5\nte\txt"

Test(manifest, it_gives_kernels_variables_and_the_twin)
{
    struct manifest manifest = {0};
    buffer_printf(&manifest.text, MANIFEST);
    cr_assert_eq(manifest_parse(&manifest, NULL), 0);
    const struct manifest_kernel *first = manifest_find_kernel(&manifest, "first"),
                                 *second = manifest_find_kernel(&manifest, "second");
    cr_assert(!first->opaque && !first->unrestorable && strcmp(first->read, "0:8") == 0);
    cr_assert(!second->parameters && strcmp(second->unrestorable, "calls malloc") == 0);
    struct manifest_variable table = manifest.variables.items[0];
    cr_assert(table.is_used && table.is_relocated && !table.is_managed);
    cr_assert_str_eq(manifest.twin, "te\txt");
    manifest_release(&manifest);
}

Test(manifest, the_answer_of_a_helper_that_died_is_refused)
{
    for (size_t length = 0; length < strlen(MANIFEST); length++) {
        struct manifest manifest = {0};
        buffer_append(&manifest.text, MANIFEST, length);
        cr_assert_eq(manifest_parse(&manifest, NULL), -ENOTSUP, "%zu bytes", length);
        manifest_release(&manifest);
    }
}
