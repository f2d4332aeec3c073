/* Verifies a member in one pass. It keeps a fingerprint of every live page, as the device did, and
 * updates the digest page by page. Only a branch from an older epoch makes it read pages twice. */
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "logger/bitmap.h"
#include "logger/index.h"
#include "logger/page_record.h"

struct extent_state {
    struct fingerprint *prints;
    uint64_t *known;
    uint64_t known_count;
    struct digest digest; /* of the known pages */
};

struct table {
    struct log_extent *extents;
    struct extent_state *states;
    size_t count;
};

struct verifier {
    const struct log *log;
    struct cursor cursor;
    struct page_record *pages;
    const struct log_epoch *epoch; /* the one that the table describes */
    const struct fingerprint_key *key;
    struct fingerprint zero_print;
    struct table table;
    log_progress *progress;
    void *context;
};

static int out_of_memory(const struct verifier *verifier)
{
    return path_error(verifier->cursor.error, -ENOMEM, "verify", verifier->log->folder);
}

static void table_release(struct table *table)
{
    for (size_t i = 0; i < table->count; i++) {
        free(table->states[i].prints);
        free(table->states[i].known);
    }
    free(table->states);
    free(table->extents);
    *table = (struct table){0};
}

/* Moves the extent's state out of the old table, or starts one with no page known. */
static int take_state(struct verifier *verifier, const struct log_extent *extent,
                      struct extent_state *state)
{
    struct table *old = &verifier->table;
    const struct log_extent *before = log_extents_find(old->extents, old->count, extent->id);
    if (before && before->length == extent->length) {
        *state = old->states[before - old->extents];
        old->states[before - old->extents] = (struct extent_state){0};
        return 0;
    }
    state->prints = calloc(extent_page_count(extent) + 1, sizeof *state->prints);
    state->known = bitmap_create(extent_page_count(extent));
    return state->prints && state->known ? 0 : out_of_memory(verifier);
}

static int adopt_extents(struct verifier *verifier, const struct log_epoch *epoch)
{
    struct table table = {0};
    int status = log_read_extents(verifier->log, epoch, &table.extents, verifier->cursor.error);
    if (status < 0)
        return status;
    table.states = calloc(epoch->extent_count + 1, sizeof *table.states);
    if (!table.states) {
        free(table.extents);
        return out_of_memory(verifier);
    }
    for (; status == 0 && table.count < epoch->extent_count; table.count++)
        status = take_state(verifier, &table.extents[table.count], &table.states[table.count]);
    table_release(&verifier->table);
    verifier->table = table;
    verifier->epoch = epoch;
    return status;
}

static void set_page(struct verifier *verifier, size_t index, uint32_t page, const void *bytes)
{
    struct extent_state *state = &verifier->table.states[index];
    uint64_t id = verifier->table.extents[index].id;
    if (bitmap_has(state->known, page)) {
        for (unsigned half = 0; half < 2; half++)
            state->digest.half[half] -= digest_term(id, page, state->prints[page].half[half]);
    } else {
        bitmap_add(state->known, page);
        state->known_count++;
    }
    state->prints[page] = bytes ? fingerprint_page(verifier->key, bytes) : verifier->zero_print;
    digest_add(&state->digest, id, page, state->prints[page]);
}

static int visit_parent_page(void *context, const struct log_page *page)
{
    set_page(context, page->extent_index, page->page, page->bytes);
    return 0;
}

static bool table_describes_parent(const struct verifier *verifier, const struct log_epoch *epoch)
{
    return verifier->epoch && verifier->epoch->number == epoch->parent &&
           (verifier->epoch->branch == epoch->branch ||
            memcmp(verifier->key, &epoch->branch->info.key, sizeof *verifier->key) == 0);
}

static int start_from_parent(struct verifier *verifier, const struct log_epoch *epoch)
{
    table_release(&verifier->table);
    verifier->key = &epoch->branch->info.key;
    verifier->zero_print = fingerprint_page(verifier->key, NULL);
    const struct log_epoch *parent = parent_of(verifier->log, epoch);
    if (!parent)
        return 0;
    int status = adopt_extents(verifier, parent);
    if (status < 0)
        return status;
    return log_read_pages(verifier->log, parent, visit_parent_page, verifier,
                          verifier->cursor.error);
}

static int apply_pages(struct verifier *verifier, const struct record *record)
{
    struct page_record *pages = verifier->pages;
    const struct table *table = &verifier->table;
    int status = page_record_read_entries(pages, &verifier->cursor, record);
    if (status == 0)
        status = page_record_read_data(pages, &verifier->cursor, NULL);
    for (size_t i = 0; status == 0 && i < pages->count; i++) {
        const struct page_entry *entry = &pages->entries[i];
        const struct log_extent *extent =
            log_extents_find(table->extents, table->count, entry->extent);
        if (!extent)
            continue;
        status = page_record_check_range(pages, entry, extent, verifier->cursor.error);
        for (uint32_t n = 0; status == 0 && n < entry->count; n++)
            set_page(verifier, (size_t)(extent - table->extents), entry->page + n, pages->bytes[i]);
    }
    return status;
}

static int check_digest(const struct verifier *verifier, const struct log_epoch *epoch)
{
    const struct record *commit = &records_of(verifier->log, epoch)->commit;
    if (epoch->branch->info.fingerprint_version != FINGERPRINT_VERSION)
        return segment_too_new(commit->segment, commit->offset, verifier->cursor.error,
                               "an unknown kind of digest");

    struct digest digest = {{0, 0}};
    for (size_t i = 0; i < verifier->table.count; i++) {
        const struct extent_state *state = &verifier->table.states[i];
        const struct log_extent *extent = &verifier->table.extents[i];
        if (state->known_count < extent_page_count(extent))
            return page_is_missing(commit, extent->id,
                                   bitmap_next(state->known, false, 0, extent_page_count(extent)),
                                   verifier->cursor.error);
        digest.half[0] += state->digest.half[0];
        digest.half[1] += state->digest.half[1];
    }
    if (memcmp(&digest, &epoch->cut.digest, sizeof digest) != 0)
        return segment_damaged(commit->segment, commit->offset, verifier->cursor.error,
                               "the pages of epoch %" PRIu64 " do not give its digest",
                               epoch->number);
    return 0;
}

static int check_host_state(struct verifier *verifier, const struct log_epoch *epoch)
{
    const struct record *blob = &records_of(verifier->log, epoch)->blob;
    struct log_region *regions;
    int status = log_read_regions(verifier->log, epoch, &regions, verifier->cursor.error);
    free(regions);
    return status < 0 || !blob->segment ? status : cursor_read_body(&verifier->cursor, blob);
}

static int verify_epoch(struct verifier *verifier, const struct log_epoch *epoch)
{
    int status = table_describes_parent(verifier, epoch) ? 0 : start_from_parent(verifier, epoch);
    if (status == 0)
        status = adopt_extents(verifier, epoch);
    if (status == 0)
        status = check_host_state(verifier, epoch);

    const struct epoch_records *records = records_of(verifier->log, epoch);
    for (size_t i = records->first; status == 0 && i < records->end; i++) {
        const struct record *record = &verifier->log->records.items[i];
        status = record->header.type == RECORD_PAGES ? apply_pages(verifier, record)
                                                     : cursor_read_body(&verifier->cursor, record);
        if (status == 0 && verifier->progress)
            verifier->progress(verifier->context,
                               record_end(&record->header, record->offset) - record->offset);
    }
    return status < 0 || epoch->unrestorable ? status : check_digest(verifier, epoch);
}

int log_verify(const struct log *log, log_progress *progress, void *context, struct error *error)
{
    struct verifier verifier = {.log = log,
                                .cursor = {.error = error},
                                .pages = malloc(sizeof *verifier.pages),
                                .progress = progress,
                                .context = context};
    if (!verifier.pages)
        return out_of_memory(&verifier);

    int status = 0;
    for (size_t i = 0; status == 0 && i < log->epochs.count; i++)
        status = verify_epoch(&verifier, &log->epochs.items[i]);
    table_release(&verifier.table);
    free(verifier.pages);
    cursor_release(&verifier.cursor);
    return status;
}
