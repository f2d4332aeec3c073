/* Regions are matched by name, and their extents take the ids and the key that the log has. So the
 * fingerprints that the executor takes of the applied pages give the epoch's digest, and the next
 * epoch is incremental. */
#include "shim/regions/refill.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/map.h"
#include "shim/epoch/apply.h"

struct refill {
    struct source source;
    struct region_table *table;
    const struct log *log;
    const struct log_epoch *epoch;
    uint64_t from;
    struct log_region *saved;
    struct map extents; /* by id */
    struct applier *applier;
    struct error *error;
};

/* A program usually protects its regions in the same order each time. */
static struct region *region_for(const struct refill *refill, size_t index)
{
    const struct region_table *table = refill->table;
    const char *name = refill->saved[index].name;
    if (index < table->list.count && strcmp(table->list.items[index].name, name) == 0)
        return &table->list.items[index];
    return table_find(table, name);
}

static int match_region(const struct region *region, const struct log_region *saved,
                        struct error *error)
{
    if (!region)
        return error_set(error, -EILSEQ, "region \"%s\" was saved, but is not protected",
                         saved->name);
    if (strcmp(region->tag, saved->tag) != 0)
        return error_set(error, -EILSEQ,
                         "region \"%s\" has the tag \"%s\", but was saved with \"%s\"", saved->name,
                         region->tag, saved->tag);
    if (region->length != saved->length)
        return error_set(error, -EILSEQ,
                         "region \"%s\" has %" PRIu64 " bytes, but was saved with %" PRIu64
                         "; pkft_read can fetch parts of it",
                         saved->name, region->length, saved->length);
    if (!saved->extent && region->kind != PKFT_IMMUTABLE)
        return error_set(
            error, -EILSEQ,
            "region \"%s\" was immutable, so it was not saved; load it, and protect it "
            "as immutable",
            saved->name);
    return 0;
}

static bool is_saved(const struct refill *refill, const struct region *region)
{
    for (size_t i = 0; i < refill->epoch->region_count; i++)
        if (strcmp(refill->saved[i].name, region->name) == 0)
            return true;
    return false;
}

static int match_regions(const struct refill *refill)
{
    const struct region_table *table = refill->table;
    int status = 0;
    for (size_t i = 0; i < refill->epoch->region_count && status == 0; i++)
        status = match_region(region_for(refill, i), &refill->saved[i], refill->error);
    if (status < 0 || table->list.count == refill->epoch->region_count)
        return status;
    for (size_t i = 0; i < table->list.count; i++)
        if (!is_saved(refill, &table->list.items[i]))
            return error_set(refill->error, -EILSEQ,
                             "region \"%s\" was not saved; protect it after the resume",
                             table->list.items[i].name);
    return 0;
}

static int adopt_key(struct refill *refill)
{
    const struct epochs *epochs = refill->table->epochs;
    const struct log_branch_info *info = &refill->epoch->branch->info;
    if (info->mode != LOG_MODE_REGIONS || info->fingerprint_version != FINGERPRINT_VERSION)
        return error_set(refill->error, -ENOTSUP,
                         "the log was written by a newer pkft; resume it with that one");
    if (refill->from && memcmp(&epochs->key, &info->key, sizeof info->key) == 0)
        return 0;
    refill->from = 0;
    return table_start_anew(refill->table, &info->key, refill->error);
}

/* An immutable region that has pages in the log had broken its promise. */
static int adopt_extent(struct refill *refill, struct region *region,
                        const struct log_region *saved)
{
    struct extent *extent = table_extent_of(refill->table, region);
    enum promise promise = region->kind == PKFT_IMMUTABLE && saved->extent
                               ? PROMISE_NONE
                               : table_promise_of(region->kind);
    uint64_t id = saved->extent ?: extent->id;
    if ((extent->id != id || extent->promise != promise) &&
        epochs_forget(refill->table->epochs, extent) < 0)
        return error_no_memory(refill->error);
    extent->id = id;
    extent->promise = promise;
    return map_put(&refill->extents, id, extent) < 0 ? error_no_memory(refill->error) : 0;
}

static int adopt_regions(struct refill *refill)
{
    int status = adopt_key(refill);
    struct extents *extents = &refill->table->extents;
    for (struct extent *extent = extents->list.items;
         extent < extents->list.items + extents->list.count; extent++)
        if (extent->kind == EXTENT_THREADS && map_put(&refill->extents, extent->id, extent) < 0)
            return error_no_memory(refill->error);
    for (size_t i = 0; i < refill->epoch->region_count && status == 0; i++)
        status = adopt_extent(refill, region_for(refill, i), &refill->saved[i]);
    return status;
}

static int verify_immutable(const struct refill *refill)
{
    int status = table_seal(refill->table, true, refill->error);
    for (size_t i = 0; i < refill->epoch->region_count && status == 0; i++) {
        const struct log_region *saved = &refill->saved[i];
        if (!saved->extent &&
            memcmp(&region_for(refill, i)->digest, &saved->digest, sizeof saved->digest) != 0)
            status =
                error_set(refill->error, -EILSEQ,
                          "the immutable region \"%s\" holds other bytes than when it was saved",
                          saved->name);
    }
    return status;
}

static int visit_page(void *context, const struct log_page *page)
{
    struct refill *refill = context;
    const struct extent *extent = map_get(&refill->extents, page->extent->id);
    if (!extent || extent->length != page->extent->length)
        return error_set(refill->error, -EBADMSG, "the log has pages that are of no region");
    return apply_page(refill->applier, extent, page->page, page->bytes, refill->error);
}

static int read_pages(struct source *source, struct applier *applier, struct digest *expected,
                      struct error *error)
{
    struct refill *refill = (struct refill *)source;
    refill->applier = applier;
    *expected = refill->epoch->cut.digest;
    return log_read_changes(refill->log, refill->from, refill->epoch, visit_page, refill, error);
}

int regions_refill(struct region_table *table, const struct log *log, const struct log_epoch *epoch,
                   uint64_t *held, struct error *error)
{
    struct refill refill = {.source = {read_pages},
                            .table = table,
                            .log = log,
                            .epoch = epoch,
                            .from = *held,
                            .error = error};
    int status = table_check_memory(table, error)
        ?: log_read_regions(log, epoch, &refill.saved, error)
        ?: match_regions(&refill)
        ?: adopt_regions(&refill)
        ?: verify_immutable(&refill)
        ?: apply_changes(table->epochs, &refill.source, error);
    *held = status == 0 ? epoch->number : 0;
    map_release(&refill.extents, NULL);
    free(refill.saved);
    if (status == -EILSEQ)
        error_set(error, status, "cannot resume step %" PRIu64 ": %s", epoch->cut.step,
                  error->text);
    return status;
}
