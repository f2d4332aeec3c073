/* A log directory, as an archive, through the catalog and every call of the reader. */
#include <errno.h>
#include <string.h>

#include "logger/catalog.h"
#include "logger/folder.h"
#include "tests/unit/disk/archive.h"
#include "tests/unit/disk/story.h"
#include "tests/unit/fuzz/targets.h"

/* A few bytes may rightly stand for millions of zero pages. */
enum {
    MOST_VISITS = 4096
};

struct reading {
    const struct log *log;
    struct error error;
    uint64_t visits, sum;
    bool is_accepted;
};

static bool checksums_are_constant;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's --wrap gives these names */
uint64_t __real_XXH3_64bits_withSeed(const void *bytes, size_t length, uint64_t seed);
uint64_t __wrap_XXH3_64bits_withSeed(const void *bytes, size_t length, uint64_t seed);

/* The library is not instrumented, so the range's last byte is read here, where ASan sees it. */
uint64_t __wrap_XXH3_64bits_withSeed(const void *bytes, size_t length, uint64_t seed)
{
    if (length)
        (void)((const volatile char *)bytes)[length - 1];
    return checksums_are_constant ? FUZZ_CHECKSUM
                                  : __real_XXH3_64bits_withSeed(bytes, length, seed);
}
/* NOLINTEND(bugprone-reserved-identifier) */

static bool passes(struct reading *reading, int status)
{
    REQUIRE(status == 0 || status == -ECANCELED || (status < 0 && reading->error.text[0]), "%d",
            status);
    REQUIRE(status != -ENOMEM, "%s", reading->error.text);
    reading->is_accepted &= status == 0;
    reading->error.text[0] = '\0';
    reading->visits = 0;
    return status == 0;
}

static int visit_page(void *context, const struct log_page *page)
{
    struct reading *reading = context;
    REQUIRE((uint64_t)page->page * PAGE_BYTES < page->extent->length, "page %u", page->page);
    if (page->bytes)
        reading->sum += ((const unsigned char *)page->bytes)[PAGE_BYTES - 1];
    return ++reading->visits < MOST_VISITS ? 0 : -ECANCELED;
}

static int visit_run(void *context, const struct log_run *run)
{
    struct reading *reading = context;
    REQUIRE(run->first_page + run->page_count <= divide_up(run->extent->length, PAGE_BYTES),
            "a run of pages");
    return ++reading->visits < MOST_VISITS ? 0 : -ECANCELED;
}

static void read_tables(struct reading *reading, const struct log_epoch *epoch)
{
    struct log_extent *extents = NULL;
    struct log_region *regions = NULL;
    if (passes(reading, log_read_extents(reading->log, epoch, &extents, &reading->error)) &&
        epoch->extent_count) {
        char bytes[PAGE_BYTES + 100];
        const struct log_extent *last = &extents[epoch->extent_count - 1];
        uint64_t length = min_u64(last->length, sizeof bytes);
        struct log_range range = {last->id, last->length - length, length};
        passes(reading, log_read_range(reading->log, epoch, range, bytes, &reading->error));
    }
    if (passes(reading, log_read_regions(reading->log, epoch, &regions, &reading->error)))
        for (size_t i = 0; i < epoch->region_count; i++)
            reading->sum += strlen(regions[i].name) + strlen(regions[i].tag);
    free(extents);
    free(regions);
}

static void read_epoch(struct reading *reading, const struct log_epoch *epoch, uint64_t other)
{
    const struct log *log = reading->log;
    struct error *error = &reading->error;
    struct buffer tape = {0}, blob = {0};
    read_tables(reading, epoch);
    if (passes(reading, log_read_tape(log, epoch, &tape, error)))
        REQUIRE(tape.length == epoch->total_tape_bytes, "%zu", tape.length);
    if (passes(reading, log_read_blob(log, epoch, &blob, error)))
        REQUIRE(blob.length == epoch->blob_bytes, "%zu", blob.length);
    passes(reading, log_read_pages(log, epoch, visit_page, reading, error));
    passes(reading, log_read_changes(log, other, epoch, visit_page, reading, error));
    passes(reading, log_list_changes(log, other, epoch, visit_run, reading, error));
    buffer_release(&tape);
    buffer_release(&blob);
}

static void read_log(struct reading *reading)
{
    size_t count;
    const struct log_note *notes = log_notes(reading->log, &count);
    for (size_t i = 0; i < count; i++)
        reading->sum += strlen(notes[i].text) + strlen(notes[i].branch->info.device_name);

    const struct log_epoch *epochs = log_epochs(reading->log, &count), *chosen;
    for (size_t i = 0; i < count; i++)
        read_epoch(reading, &epochs[i], epochs[(i + 1) % count].number);
    bool *is_common = calloc(count + 1, sizeof *is_common);
    passes(reading, log_mark_common_steps(reading->log, 1, is_common, &reading->error));
    free(is_common);
    passes(reading, log_choose_epoch(reading->log, 0, &chosen, &reading->error));
    passes(reading, log_verify(reading->log, NULL, NULL, &reading->error));
}

bool fuzz_read_member(const char *folder)
{
    struct reading reading = {.is_accepted = true};
    struct log *log;
    if (!passes(&reading, log_open(folder, &log, &reading.error)))
        return false;
    reading.log = log;
    read_log(&reading);
    passes(&reading, log_refresh(&log, 0, &reading.error));
    log_close(log);
    return reading.is_accepted;
}

static bool read_run(const struct catalog_run *run)
{
    bool is_accepted = run->problem_code == 0 && run->member_count > 0;
    for (size_t i = 0; i < run->member_count; i++) {
        struct identity identity;
        is_accepted &= catalog_member_identity(run->members[i].folder, &identity, NULL) == 0;
        is_accepted &= fuzz_read_member(run->members[i].folder);
    }
    return is_accepted;
}

bool fuzz_log(const char *bytes, size_t length)
{
    const char *dir = fuzz_scratch();
    struct catalog catalog;
    checksums_are_constant = true;
    archive_unpack(&(struct buffer){.bytes = (char *)bytes, .length = length}, dir);
    if (catalog_read(dir, &catalog, NULL) < 0)
        return false;
    bool is_accepted = catalog.run_count > 0;
    for (size_t i = 0; i < catalog.run_count; i++)
        is_accepted &= read_run(&catalog.runs[i]);
    catalog_release(&catalog);
    return is_accepted;
}

void fuzz_seed_log(void)
{
    static const char *const scripts[] = {"EOcx", "EOcrxCcxF", "EOccckcrxocx", "EOcccxp"};
    static struct story story;
    checksums_are_constant = true;
    for (size_t i = 0; i < COUNT_OF(scripts); i++) {
        char dir[PATH_MAX];
        struct error error;
        struct buffer archive = {0};
        story_start(&story, storage_pwrite(), fuzz_scratch());
        REQUIRE(story_tell(&story, scripts[i], &error) == 0, "%s", error.text);
        path_format(dir, NULL, "%s/" STORY_DIR, story.root);
        archive_read_folder(dir, &archive);
        fuzz_write_seed(scripts[i], &archive);
    }
}
