/* Compares epochs byte for byte, and goes through the promises one by one. */
#include "tests/unit/disk/judge.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "logger/catalog.h"
#include "logger/folder.h"
#include "tests/unit/logger/support.h"

struct reading {
    const struct story *story;
    const struct log *log;
    const struct log_epoch *epoch;
    uint64_t step;
    bool is_visited[STORY_EXTENTS][HUGE_PAGES];
    uint64_t visits;
    struct error *error;
};

static int expect(const struct reading *reading, bool is_right, const char *what)
{
    return is_right ? 0
                    : error_set(reading->error, BROKEN_PROMISE, "step %" PRIu64 " has the wrong %s",
                                reading->step, what);
}

/* Releases both. */
static int expect_same(const struct reading *reading, int status, struct buffer *read,
                       struct buffer *told, const char *what)
{
    bool is_same = read->length == told->length &&
                   (read->length == 0 || memcmp(read->bytes, told->bytes, read->length) == 0);
    buffer_release(read);
    buffer_release(told);
    return status ?: expect(reading, is_same, what);
}

static int read_tables(const struct reading *reading)
{
    const struct log_epoch *epoch = reading->epoch;
    struct log_extent told[STORY_EXTENTS], *extents = NULL;
    struct log_region region = told_region(reading->story, reading->step), *regions = NULL;
    size_t count = told_extents(reading->story, reading->step, told);
    int status = expect(reading, epoch->extent_count == count && epoch->region_count == 1, "counts")
                     ?: log_read_extents(reading->log, epoch, &extents, reading->error)
                     ?: log_read_regions(reading->log, epoch, &regions, reading->error);
    if (status == 0)
        status = expect(reading, memcmp(extents, told, sizeof told) == 0, "extents")
                     ?: expect(reading, memcmp(regions, &region, sizeof region) == 0, "regions");
    free(extents);
    free(regions);
    return status;
}

static void add_whole_tape(const struct story *story, uint64_t step, struct buffer *tape)
{
    if (step == 0)
        return;
    add_whole_tape(story, story->steps[step].parent, tape);
    told_tape(step, tape);
}

static int read_tape(const struct reading *reading)
{
    struct buffer read = {0}, told = {0};
    add_whole_tape(reading->story, reading->step, &told);
    int status = log_read_tape(reading->log, reading->epoch, &read, reading->error);
    return expect_same(reading, status, &read, &told, "tape");
}

static int read_blob(const struct reading *reading)
{
    struct buffer read = {0}, told = {0};
    told_blob(reading->step, &told);
    int status = log_read_blob(reading->log, reading->epoch, &read, reading->error);
    return expect_same(reading, status, &read, &told, "blob");
}

/* Making a page is slower than reading one, and the same few come again and again. */
static const char *page_of(uint64_t seed)
{
    static struct {
        uint64_t seed;
        char bytes[PAGE_BYTES];
    } made[251];
    size_t slot = seed % COUNT_OF(made);
    if (made[slot].seed != seed)
        fake_page_fill(made[slot].seed = seed, made[slot].bytes);
    return made[slot].bytes;
}

static int visit_page(void *context, const struct log_page *page)
{
    struct reading *reading = context;
    const struct told_extent *told =
        &reading->story->steps[reading->step].extents[page->extent_index];
    bool *is_visited = reading->is_visited[page->extent_index];
    if (page->page >= told->pages || is_visited[page->page])
        return expect(reading, false, "set of pages");
    is_visited[page->page] = true;
    reading->visits++;
    uint64_t seed = told_seed(told, page->page);
    return expect(reading,
                  page->bytes ? memcmp(page->bytes, page_of(seed), PAGE_BYTES) == 0 : !seed,
                  "bytes in a page");
}

static int read_pages(struct reading *reading)
{
    const struct told_extent *told = reading->story->steps[reading->step].extents;
    return log_read_pages(reading->log, reading->epoch, visit_page, reading, reading->error)
               ?: expect(reading, reading->visits == told[0].pages + told[1].pages, "set of pages");
}

int judge_epoch(const struct story *story, const struct log *log, const struct log_epoch *epoch,
                struct error *error)
{
    struct reading reading = {story, log, epoch, epoch->cut.step, .error = error};
    if (reading.step == 0 || reading.step > story->last_step)
        return expect(&reading, false, "number");
    if (story->steps[reading.step].is_revoked)
        return error_set(error, BROKEN_PROMISE, "step %" PRIu64 " is no longer revoked",
                         reading.step);
    return read_tables(&reading) ?: read_tape(&reading) ?: read_blob(&reading) ?: read_pages(&reading);
}

static bool is_promised(const struct story *story, uint64_t step)
{
    if (!story->steps[step].is_durable || story->steps[step].may_be_revoked)
        return false;
    while (step > story->oldest)
        step = story->steps[step].parent;
    return step == story->oldest;
}

static int judge_every_epoch(const struct story *story, const struct log *log, struct error *error)
{
    bool is_restorable[STORY_STEPS] = {false};
    size_t count;
    const struct log_epoch *epochs = log_epochs(log, &count);
    for (size_t i = 0; i < count; i++) {
        int status = epochs[i].unrestorable ? 0 : judge_epoch(story, log, &epochs[i], error);
        if (status < 0)
            return status;
        is_restorable[epochs[i].cut.step] |= !epochs[i].unrestorable;
    }
    for (uint64_t step = 1; step <= story->last_step; step++)
        if (is_promised(story, step) && !is_restorable[step])
            return error_set(error, BROKEN_PROMISE, "the durable step %" PRIu64 " is lost", step);
    return 0;
}

static int judge_choice(const struct story *story, const struct log *log, struct error *error)
{
    const struct log_epoch *chosen;
    int status = log_choose_epoch(log, 0, &chosen, error);
    if (status == -ENOENT && story->floor == 0)
        status = 0;
    else if (status == 0 && chosen->cut.step < story->floor)
        return error_set(error, BROKEN_PROMISE, "a restore takes step %" PRIu64 ", not %" PRIu64,
                         chosen->cut.step, story->floor);
    if (status == 0 && log_loss(log))
        return error_set(error, BROKEN_PROMISE, "a false alarm: %s", log_loss(log));
    return status;
}

static int judge_catalog(const char *root, struct error *error)
{
    char path[PATH_MAX];
    struct catalog catalog;
    path_format(path, NULL, "%s/" STORY_DIR, root);
    int status = catalog_read(path, &catalog, error);
    if (status < 0)
        return status;
    for (size_t i = 0; i < catalog.run_count && status == 0; i++)
        if (catalog.runs[i].problem_code)
            status = error_set(error, BROKEN_PROMISE, "%s", catalog.runs[i].problem.text);
    catalog_release(&catalog);
    return status;
}

static int judge_member(const struct story *story, const char *folder, struct error *error)
{
    struct identity identity;
    struct member_status member;
    int status = catalog_member_identity(folder, &identity, error)
                     ?: catalog_member_status(folder, &member, error);
    if (status == 0 && story->generation && !identity.pid)
        return error_set(error, BROKEN_PROMISE, "the member has begun, and has no identity");
    if (status == 0 && story->is_finished && member.state != MEMBER_FINISHED)
        return error_set(error, BROKEN_PROMISE, "the member is no longer finished");
    return status;
}

int judge_promises(const struct story *story, const char *root, struct error *error)
{
    char folder[PATH_MAX];
    struct log *log = NULL;
    int status = judge_catalog(root, error);
    if (status < 0 || !*story->member)
        return status;
    story_member_in(story, root, folder);
    status = judge_member(story, folder, error) ?: log_open(folder, &log, error);
    if (status == 0)
        status = judge_every_epoch(story, log, error)
                     ?: judge_choice(story, log, error) ?: log_verify(log, NULL, NULL, error);
    log_close(log);
    return status;
}
