/* The acts. Each weakens a promise before it begins, and strengthens one only once it has ended. */
#include "tests/unit/disk/story.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "logger/enrol.h"
#include "logger/folder.h"
#include "logger/member.h"
#include "logger/prune.h"
#include "tests/unit/disk/require.h"
#include "tests/unit/logger/support.h"

enum {
    KEEP = 2,
    OWNER = 7,
    SEGMENT_BYTES = 12000, /* so that segments end within epochs and between them */
};

void story_start(struct story *story, struct storage *storage, const char *root)
{
    *story = (struct story){.storage = storage};
    snprintf(story->root, sizeof story->root, "%s", root);
}

const char *story_member_in(const struct story *story, const char *root, char folder[PATH_MAX])
{
    path_format(folder, NULL, "%s%s", root, story->member);
    return folder;
}

uint64_t told_seed(const struct told_extent *extent, uint32_t page)
{
    return page < STEADY_PAGES ? extent->seeds[page] : 10000 * extent->id + page;
}

size_t told_extents(const struct story *story, uint64_t step, struct log_extent *extents)
{
    const struct told_extent *told = story->steps[step].extents;
    for (size_t i = 0; i < STORY_EXTENTS; i++)
        extents[i] = fake_extent(told[i].id, told[i].pages);
    return STORY_EXTENTS;
}

struct log_region told_region(const struct story *story, uint64_t step)
{
    const struct told_extent *extent = &story->steps[step].extents[1];
    struct log_region region = {extent->id, extent->pages * PAGE_BYTES, .name = "cache"};
    snprintf(region.tag, sizeof region.tag, "layout %" PRIu64, extent->id);
    return region;
}

void told_blob(uint64_t step, struct buffer *blob)
{
    if (step % 4)
        buffer_printf(blob, "the host at step %" PRIu64, step);
}

/* Every third is long enough to be compressed. */
void told_tape(uint64_t step, struct buffer *tape)
{
    buffer_printf(tape, "%*" PRIu64 ";", step % 3 ? 4 : 600, step);
}

static int enrol(struct story *story, struct error *error)
{
    if (*story->member)
        return 0;
    char dir[PATH_MAX], folder[PATH_MAX];
    path_format(dir, NULL, "%s/" STORY_DIR, story->root);
    struct run_record run = {1, "leader", "/", (char *[]){"train", NULL},
                             .environment = (char *[]){NULL}};
    struct enrolment enrolment = {
        .dir = dir, .run_name = "job", .run = &run, .member_name = "train"};
    int status =
        enrol_member(story->storage, &enrolment, folder, error)
            ?: member_write_identity(story->storage, folder, &(struct identity){.pid = 1}, error);
    if (status == 0)
        snprintf(story->member, sizeof story->member, "%s", folder + strlen(story->root));
    return status;
}

struct found {
    uint64_t number, step;
};

/* What a restore would take, or so many restorable epochs before it. Zeros if there is none. */
static struct found look_back(const struct story *story, uint64_t count)
{
    char folder[PATH_MAX];
    struct log *log;
    struct error error;
    const struct log_epoch *epoch;
    REQUIRE(log_open(story_member_in(story, story->root, folder), &log, &error) == 0, "%s",
            error.text);
    log_choose_epoch(log, 0, &epoch, NULL);
    while (epoch && count) {
        epoch = log_find_epoch(log, epoch->parent);
        count -= epoch && !epoch->unrestorable;
    }
    struct found found = {epoch ? epoch->number : 0, epoch ? epoch->cut.step : 0};
    log_close(log);
    return found;
}

static int begin_branch(struct story *story, struct found parent, uint64_t carries_on,
                        struct error *error)
{
    char folder[PATH_MAX];
    struct writer_options options = {.storage = story->storage,
                                     .member_folder = story_member_in(story, story->root, folder),
                                     .parent_epoch = parent.number,
                                     .segment_bytes = SEGMENT_BYTES,
                                     .keep = KEEP,
                                     .carries_on = carries_on,
                                     .owner = OWNER};
    story->floor = min_u64(story->floor, parent.step);
    story->is_finished = false;
    story->tip = parent.step;
    story->must_send_all = carries_on != 0;
    fake_branch_info(&story->info, story->last_step);
    int status = writer_open(&options, &story->writer, error)
                     ?: writer_begin(story->writer, &story->info, error);
    if (status < 0)
        return status;
    story->generation = writer_summary(story->writer)->generation;
    return writer_add_note(story->writer, NOTE_KERNEL_TRACKED, "decode", error);
}

/* One extent lasts, with a page that never changes. The other is replaced now and then. */
static struct told_epoch next_state(const struct story *story, uint64_t step, uint64_t pages)
{
    struct told_epoch epoch = {.parent = story->tip};
    struct told_extent *steady = &epoch.extents[0], *passing = &epoch.extents[1];
    memcpy(epoch.extents, story->steps[story->tip].extents, sizeof epoch.extents);
    if (!steady->id)
        *steady = (struct told_extent){1, STEADY_PAGES, {1}};
    steady->seeds[1 + step % 2] = step % 3 ? 100 * step : 0;
    if (passing->pages != pages || step % 4 == 0)
        *passing = (struct told_extent){.id = 1 + step, .pages = pages};
    return epoch;
}

static int send_extent(struct story *story, const struct told_extent *before,
                       const struct told_extent *now, struct digest *digest, struct error *error)
{
    int status = 0;
    for (uint32_t page = 0; page < now->pages && status == 0; page++) {
        char bytes[PAGE_BYTES];
        uint64_t seed = told_seed(now, page);
        fake_page_fill(seed, bytes);
        fake_digest_add(digest, &story->info.key, now->id, page, seed);
        if (story->must_send_all || before->id != now->id || told_seed(before, page) != seed)
            status = writer_add_page(story->writer, now->id, page, seed ? bytes : NULL, error);
    }
    return status;
}

static int send_host_side(struct story *story, uint64_t step, struct error *error)
{
    struct buffer tape = {0}, blob = {0};
    struct log_region region = told_region(story, step);
    told_tape(step, &tape);
    told_blob(step, &blob);
    int status = writer_add_tape(story->writer, tape.bytes, tape.length, error)
                     ?: writer_set_regions(story->writer, &region, 1, error);
    if (status == 0 && blob.length)
        status = writer_set_blob(story->writer, blob.bytes, blob.length, error);
    buffer_release(&tape);
    buffer_release(&blob);
    return status;
}

static int commit(struct story *story, uint64_t pages, uint64_t unaudited, struct error *error)
{
    uint64_t step = ++story->last_step;
    REQUIRE(step < STORY_STEPS, "the script is too long");
    struct told_epoch *epoch = &story->steps[step];
    *epoch = next_state(story, step, pages);

    struct log_cut cut = {.step = step, .unaudited = unaudited};
    struct log_extent extents[STORY_EXTENTS];
    size_t count = told_extents(story, step, extents);
    int status = send_host_side(story, step, error);
    for (size_t i = 0; i < count && status == 0; i++)
        status = send_extent(story, &story->steps[epoch->parent].extents[i], &epoch->extents[i],
                             &cut.digest, error);
    status = status ?: writer_commit(story->writer, &cut, extents, count, error);
    if (status < 0)
        return status;
    epoch->is_durable = true;
    story->floor = story->tip = step;
    story->must_send_all = false;
    return 0;
}

static int send_freed_extent(struct story *story, struct error *error)
{
    static const char bytes[PAGE_BYTES] = "freed";
    int status = 0;
    for (uint32_t page = 0; page < LARGE_PAGES && status == 0; page++)
        status = writer_add_page(story->writer, STORY_STEPS + 1, page, bytes, error);
    return status;
}

static int commit_and_revoke(struct story *story, struct error *error)
{
    int status = commit(story, 1, 1, error);
    if (status < 0)
        return status;
    struct told_epoch *epoch = &story->steps[story->tip];
    epoch->may_be_revoked = true;
    story->floor = epoch->parent;
    status = writer_revoke_back(story->writer, writer_summary(story->writer)->commit_count, 1,
                                "a page was missed", error);
    epoch->is_revoked = status == 0;
    return status;
}

static void let_go(struct story *story, uint64_t keep)
{
    story->oldest = max_u64(story->oldest, look_back(story, keep - 1).step);
}

int story_compact(struct story *story, uint64_t keep, struct error *error)
{
    struct compaction compaction = writer_compaction(story->writer);
    compaction.retention.keep = keep;
    let_go(story, keep);
    return compact(&compaction, error);
}

static void close_writer(struct story *story)
{
    struct writer *writer = story->writer;
    story->writer = NULL;
    writer_close(writer);
}

static int act(struct story *story, char letter, struct error *error)
{
    char folder[PATH_MAX];
    story_member_in(story, story->root, folder);
    int status = 0;
    switch (letter) {
    case 'E':
        return enrol(story, error);
    case 'O':
    case 'o':
        return begin_branch(story, look_back(story, letter == 'o'), 0, error);
    case 'C':
        return begin_branch(story, look_back(story, 0), story->generation, error);
    case 'c':
        return commit(story, 1, 0, error);
    case 'b':
    case 'h':
        return commit(story, letter == 'b' ? LARGE_PAGES : HUGE_PAGES, 0, error);
    case 'f':
        return send_freed_extent(story, error);
    case 'r':
        return commit_and_revoke(story, error);
    case 'k':
        return story_compact(story, KEEP, error);
    case 'x':
        close_writer(story);
        return 0;
    case 'p':
        let_go(story, 1);
        return prune_member(story->storage, folder, 1, error);
    default:
        REQUIRE(letter == 'F', "the script has `%c`", letter);
        status = member_mark_finished(story->storage, folder, error);
        story->is_finished = status == 0;
        return status;
    }
}

int story_tell(struct story *story, const char *script, struct error *error)
{
    int status = 0;
    while (status == 0 && *script)
        status = act(story, *script++, error);
    if (status < 0)
        close_writer(story);
    return status;
}
