/* The disk cache of `twin`: what makes a key, and that no state of the disk gives a wrong answer.
 */
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "ptxrewrite/cache.h"
#include "tests/unit/ptxrewrite/support.h"

SUITE(cache);

#define TWIN "pkft-ptx twin --arch 80 <\"$DATA\"/stores.ptx"
#define ENTRIES "find .cache/pkft -type f"

static int count_entries(void)
{
    return (int)strtol(run(ENTRIES " | wc -l"), NULL, 10);
}

Test(cache, a_second_run_takes_the_private_entry_of_the_first)
{
    const char *answer = run(TWIN), *file = run(ENTRIES " -printf %i");
    cr_assert_str_eq(run(TWIN), answer);
    cr_assert_str_eq(run(ENTRIES " -printf %i"), file, "a miss would have replaced the file");
    cr_assert_str_empty(run("find .cache -perm /077"));
}

Test(cache, the_image_each_option_and_the_build_are_in_the_key)
{
    static const char *const commands[] = {
        TWIN,
        TWIN " --arch 86",
        TWIN " --no-marks",
        TWIN " --card-bits 20",
        TWIN " --cards 0x10000000",
        "CUDA_FORCE_PTX_JIT=1 " TWIN,
        "(cat \"$DATA\"/stores.ptx; echo) | pkft-ptx twin --arch 80",
        "cp \"$(command -v pkft-ptx)\" . && echo >>pkft-ptx && ./" TWIN,
    };
    for (int i = 0; i < (int)COUNT_OF(commands); i++) {
        run(commands[i]);
        cr_assert_eq(count_entries(), i + 1, "%s", commands[i]);
    }
    cr_assert_eq(shell("pkft-ptx twin --arch 80 </dev/null").status, 65);
    cr_assert_eq(count_entries(), COUNT_OF(commands), "a failure is not kept");
}

Test(cache, a_damaged_entry_is_made_again)
{
    static const char *const harms[] = {"sed -i s/tracked/trecked/", "truncate -s -1",
                                        "truncate -s 3", "truncate -s 0", "cp other"};
    run(TWIN " --no-marks && mv $(" ENTRIES ") other");
    const char *answer = run(TWIN), *entry = run("cksum $(" ENTRIES ")");
    for (size_t i = 0; i < COUNT_OF(harms); i++) {
        run(format("%s $(" ENTRIES ")", harms[i]));
        cr_assert_str_eq(run(TWIN), answer, "%s", harms[i]);
        cr_assert_str_eq(run("cksum $(" ENTRIES ")"), entry);
    }
}

Test(cache, a_place_that_is_unusable_or_not_private_is_silently_no_cache)
{
    static const char *const settings[] = {
        "touch file && XDG_CACHE_HOME=$PWD/file",   "env -u HOME",
        "HOME=$PWD/absent XDG_CACHE_HOME=relative", "ulimit -f 1;",
        "chmod 777 .cache/pkft/twins &&",
    };
    const char *answer = run("XDG_CACHE_HOME=$PWD/chosen " TWIN);
    run("test -d chosen/pkft/twins && test ! -e .cache && rm -r chosen");
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        struct outcome outcome = shell(format("(%s " TWIN " || echo failed) | cat", settings[i]));
        cr_assert_str_eq(outcome.out, answer, "%s", settings[i]);
        cr_assert_str_empty(outcome.err);
        cr_assert_str_empty(run("find . -mindepth 2 -type f"), "%s", settings[i]);
    }
}

enum {
    ENTRIES_PER_SHELF = 3,
    SMALL_LIMIT = CACHE_SHELVES * ENTRIES_PER_SHELF * CACHE_LEAST_ENTRY_BYTES,
};

static void open_slot(struct cache_slot *slot, int number)
{
    cache_open(slot, SMALL_LIMIT, &(struct buffer){.bytes = (char *)&number, sizeof number}, "");
}

/* All bytes of an answer are its number. */
static void store(const struct cache_slot *slot, int number, size_t length)
{
    char *bytes = memset(malloc(length), number, length);
    cache_store(slot, &(struct buffer){.bytes = bytes, length});
    free(bytes);
}

/* How long the answer is, or 0. */
static size_t load(const struct cache_slot *slot, int number)
{
    struct buffer answer = {0};
    size_t length = cache_load(slot, &answer) ? answer.length : 0;
    cr_assert(length == 0 || strspn(answer.bytes, (char[]){(char)number, '\0'}) == length);
    buffer_release(&answer);
    return length;
}

Test(cache, the_entries_used_longest_ago_make_room)
{
    struct cache_slot slots[ENTRIES_PER_SHELF + 1];
    for (int found = 0, number = 0; found < (int)COUNT_OF(slots); number++) {
        open_slot(&slots[found], number);
        if (slots[found].name[0] == slots[0].name[0])
            found++;
        else
            cache_close(&slots[found]);
    }
    const char *shelf = format(".cache/pkft/twins/%c", slots[0].name[0]);
    run(format("cd %s && touch -d 2000-01-01 notes %s.draft", shelf, slots[0].name));
    for (int i = 0; i < ENTRIES_PER_SHELF; i++) {
        store(&slots[i], 'a', 10);
        run(format("touch -d 200%d-01-01 %s/%s", i + 1, shelf, slots[i].name));
    }
    cr_assert_eq(load(&slots[0], 'a'), 10);
    store(&slots[ENTRIES_PER_SHELF], 'b', 20);
    cr_assert(load(&slots[0], 'a') && !load(&slots[1], 'a') && load(&slots[2], 'a'));
    cr_assert_eq(load(&slots[ENTRIES_PER_SHELF], 'b'), 20);
    run(format("test -e %s/notes", shelf));
    cr_assert_eq(count_entries(), ENTRIES_PER_SHELF + 1);

    store(&slots[1], 'c', SMALL_LIMIT / CACHE_SHELVES);
    cr_assert(!load(&slots[1], 'c') && load(&slots[0], 'a'), "too large to keep, or to evict");
}

static pid_t start_writer(const struct cache_slot *slot, size_t length)
{
    pid_t child = fork();
    cr_assert_geq(child, 0);
    /* It ends by itself if the test fails before it kills it. */
    for (time_t start = time(NULL); child == 0;) {
        store(slot, 'a', length);
        if (time(NULL) > start + 10)
            _exit(EXIT_SUCCESS);
    }
    return child;
}

Test(cache, readers_see_whole_entries_while_writers_race_and_are_killed)
{
    enum {
        ROUNDS = 40,
        SHORT = 30000,
        LONG = 60000
    };
    struct cache_slot slot;
    open_slot(&slot, 0);
    store(&slot, 'a', SHORT);
    size_t hits = 0;
    for (int round = 0; round < ROUNDS; round++) {
        pid_t writers[] = {start_writer(&slot, SHORT), start_writer(&slot, LONG)};
        for (int i = 0; i < round; i++) {
            usleep(100);
            size_t length = load(&slot, 'a');
            cr_assert(length == 0 || length == SHORT || length == LONG);
            hits += length > 0;
        }
        for (size_t i = 0; i < COUNT_OF(writers); i++)
            cr_assert(kill(writers[i], SIGKILL) == 0 && waitpid(writers[i], NULL, 0) > 0);
    }
    cr_assert_gt(hits, 0);
    store(&slot, 'a', SHORT);
    cr_assert_eq(load(&slot, 'a'), SHORT);
    cr_assert_leq(count_entries(), ENTRIES_PER_SHELF);
}
