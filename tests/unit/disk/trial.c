/* Each outcome of a loss of power is written out as real files, for the real reader. */
#include "tests/unit/disk/trial.h"

#include <inttypes.h>
#include <string.h>

#include "common/checksum.h"
#include "logger/folder.h"
#include "tests/unit/disk/archive.h"
#include "tests/unit/disk/require.h"

static const char *folder_named(const struct sweep *sweep, const char *name, char path[PATH_MAX])
{
    path_format(path, NULL, "%s/%s", sweep->scratch, name);
    return path;
}

void trial_start(struct trial *trial, struct sweep *sweep)
{
    char root[PATH_MAX];
    *trial = (struct trial){.sweep = sweep};
    archive_unpack(&(struct buffer){0}, folder_named(sweep, "live", root));
    disk_open(&trial->disk, sweep->real, root);
    story_start(&trial->story, &trial->disk.storage, root);
}

/* Anything that reached the files but not the platter has gone round the seam. */
void trial_end(struct trial *trial)
{
    struct buffer real = {0}, kept = {0};
    archive_read_folder(trial->story.root, &real);
    platter_cut_power(&trial->disk.platter, FATE_KEPT, 0, &kept);
    REQUIRE(trial->disk.has_lost_writes ||
                (real.length == kept.length && memcmp(real.bytes, kept.bytes, real.length) == 0),
            "%s", trial->context);
    buffer_release(&real);
    buffer_release(&kept);
    disk_close(&trial->disk);
    map_release(&trial->judged, NULL);
}

void trial_report(struct trial *trial, const char *problem)
{
    if (trial->sweep->broken++ == 0)
        error_set(&trial->sweep->first_broken, 0, "%s; after operation %" PRIu64 ": %s",
                  trial->context, trial->disk.operations, problem);
    if (getenv("TEST_VERBOSE"))
        fprintf(stderr, "%s; after operation %" PRIu64 ": %s\n", trial->context,
                trial->disk.operations, problem);
}

void trial_recover(struct trial *trial, uint64_t choice)
{
    static const char *const scripts[RECOVERY_SCRIPTS] = {"EOcckx", "EpOcx", "ECckx"};
    const char *script = scripts[choice % RECOVERY_SCRIPTS];
    struct error error;
    size_t used = strlen(trial->context);
    snprintf(trial->context + used, sizeof trial->context - used, ", then %s", script);
    trial->sweep->recoveries++;
    if (story_tell(&trial->story, script, &error) < 0)
        trial_report(trial, error.text);
    trial_cut_power(trial);
}

static void recover_from(const struct trial *crashed, const char *root, enum fate fate)
{
    struct trial trial = {.story = crashed->story, .sweep = crashed->sweep, .is_recovery = true};
    snprintf(trial.context, sizeof trial.context, "%.100s, fate %d after operation %" PRIu64,
             crashed->context, fate, crashed->disk.operations);
    snprintf(trial.story.root, sizeof trial.story.root, "%s", root);
    /* The crashed trial's write may be in flight in the sweep's backend. */
    struct storage *real = trial.sweep->real == storage_pwrite() ? NULL : storage_open_uring();
    disk_open(&trial.disk, real ?: storage_pwrite(), root);
    trial.story.storage = &trial.disk.storage;
    trial.story.writer = NULL;
    /* A member's identity is durable only with its first branch. Before that, it starts afresh. */
    if (!trial.story.generation)
        trial.story.member[0] = '\0';
    trial_cut_before_each_operation(&trial);
    trial_recover(&trial, trial.sweep->recoveries);
    trial_end(&trial);
    if (real)
        real->release(real);
}

/* The same files need judging again only if more has been promised since. */
static bool is_new_outcome(struct trial *trial, const struct buffer *files)
{
    const struct story *story = &trial->story;
    uint64_t promises[] = {story->floor, story->is_finished, *story->member != '\0',
                           story->steps[story->tip].is_revoked};
    uint64_t key =
        checksum(files->bytes, files->length, checksum(promises, sizeof promises, 0)) | 1;
    return !map_get(&trial->judged, key) && map_put(&trial->judged, key, trial) == 0;
}

static void judge_outcome(struct trial *trial, const struct buffer *files, enum fate fate)
{
    char root[PATH_MAX];
    struct error error;
    struct sweep *sweep = trial->sweep;
    archive_unpack(files, folder_named(sweep, trial->is_recovery ? "second" : "first", root));
    sweep->outcomes++;
    if (judge_promises(&trial->story, root, &error) < 0) {
        error_set(&error, 0, "fate %d: %s", fate, error.text);
        trial_report(trial, error.text);
    } else if (!trial->is_recovery && sweep->recovery_period &&
               trial->judged.count % sweep->recovery_period == 0) {
        recover_from(trial, root, fate);
    }
}

void trial_cut_power(struct trial *trial)
{
    struct sweep *sweep = trial->sweep;
    struct buffer files = {0};
    sweep->cuts++;
    for (enum fate fate = 0; fate < FATE_COUNT; fate++) {
        unsigned rounds = fate < FATE_CUT_SHORT ? 1 : sweep->seeds;
        for (unsigned round = 0; round < rounds; round++, files.length = 0) {
            platter_cut_power(&trial->disk.platter, fate, ++sweep->seed, &files);
            if (is_new_outcome(trial, &files))
                judge_outcome(trial, &files, fate);
        }
    }
    buffer_release(&files);
}

static void cut_power(struct disk *disk)
{
    trial_cut_power((struct trial *)disk);
}

void trial_cut_before_each_operation(struct trial *trial)
{
    trial->disk.observe = cut_power;
}
