/* A base has the epoch's small records, its runs of zero pages, and references to its pages and
 * tape. Its rename is the one step by which a compaction takes effect. */
#include "logger/base.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/checksum.h"
#include "common/map.h"
#include "logger/page_batch.h"
#include "logger/repack.h"

struct base {
    struct repack repack;
    const struct log *log;
    const struct log_epoch *epoch;
    struct appender appender;
    struct page_batch zeros;
    struct cursor cursor;
    struct error *error;
};

static int describe(struct base *base)
{
    const struct log_epoch *epoch = base->epoch;
    const struct epoch_records *records = records_of(base->log, epoch);
    struct base_record body = {.generation = epoch->branch->generation,
                               .end = record_end_position(&records->commit),
                               .epoch = epoch->number,
                               .parent = epoch->parent,
                               .seal = records->seal,
                               .logged_bytes = epoch->logged_bytes,
                               .tape_bytes = epoch->tape_bytes};
    struct new_record record = {RECORD_BASE, .fixed = {&body, sizeof body}};
    return appender_add(&base->appender, &record, base->error);
}

static int copy_record(struct base *base, const struct record *original)
{
    int status = original->segment ? cursor_read_body(&base->cursor, original) : 0;
    if (status < 0 || !original->segment)
        return status;
    struct new_record record = {original->header.type,
                                .fixed = {base->cursor.body.items, base->cursor.body.count}};
    return appender_add(&base->appender, &record, base->error);
}

static int copy_small_records(struct base *base)
{
    const struct epoch_records *records = records_of(base->log, base->epoch);
    return copy_record(base, &records_of_branch(base->log, base->epoch->branch)->start)
               ?: copy_record(base, &records->extents)
                  ?: copy_record(base, &records->regions) ?: copy_record(base, &records->blob);
}

/* That protection once ended no longer matters, since the epoch came after it. */
static bool note_is_carried(const struct log_note *note, const struct log_epoch *epoch)
{
    return note->kind != NOTE_PROTECTION_ENDED &&
           (note->branch == epoch->branch ? note->after_epoch < epoch->number
                                          : note->branch < epoch->branch);
}

/* Each branch tells of the same kernels again. */
static int copy_notes(struct base *base)
{
    struct map seen = {0};
    int status = 0;
    for (size_t i = 0; status == 0 && i < base->log->notes.count; i++) {
        const struct log_note *note = &base->log->notes.items[i];
        struct note_record body = {note->kind};
        struct new_record record = {RECORD_NOTE, .fixed = {&body, sizeof body},
                                    .rest = {(void *)note->text, strlen(note->text)}};
        uint64_t key = checksum(note->text, record.rest.iov_len, note->kind) | 1;
        if (note_is_carried(note, base->epoch) && !map_get(&seen, key))
            status = map_put(&seen, key, base) < 0
                         ? error_no_memory(base->error)
                         : appender_add(&base->appender, &record, base->error);
    }
    map_release(&seen, NULL);
    return status;
}

static int add_zero_run(void *context, const struct log_run *run)
{
    struct base *base = context;
    return page_batch_add_zeros(&base->zeros, run->extent->id, run->first_page, run->page_count,
                                base->error);
}

/* The zeros come last, since a record that is referred to may hold older versions of them. */
static int add_content(struct base *base, unsigned live_percent)
{
    struct selection selection;
    const reference_list *references = &base->repack.references;
    int status = selection_init(&selection, base->log, base->epoch, base->error)
                     ?: select_changes(&selection, 0)
                        ?: repack_pages(&base->repack, &selection, live_percent)
                           ?: repack_tape(&base->repack, base->log, base->epoch);
    if (status == 0)
        status = appender_add_table(&base->appender, RECORD_REFERENCES, references->items,
                                    references->count, sizeof *references->items, base->error)
                     ?: selection_visit_runs(&selection, selection.zero, add_zero_run, base)
                        ?: page_batch_flush(&base->zeros, base->error);
    selection_release(&selection);
    return status;
}

static int copy_commit(struct base *base)
{
    struct commit_record commit;
    int status = cursor_read_body(&base->cursor, &records_of(base->log, base->epoch)->commit);
    if (status < 0)
        return status;
    cursor_copy_body(&base->cursor, &commit, sizeof commit);
    commit.chain = base->appender.chain;
    struct new_record record = {RECORD_COMMIT, .fixed = {&commit, sizeof commit}};
    return appender_add(&base->appender, &record, base->error);
}

/* The draft comes before the check of the token; see owner.c. */
static int start_draft(struct base *base)
{
    const struct compaction *compaction = base->repack.compaction;
    struct segment_name name = {BASE_GENERATION,
                                base->log->base ? base->log->base->header.index + 1 : 1};
    return appender_draft(&base->appender, name, compaction->generation, base->error)
               ?: compaction_check_token(compaction, base->error);
}

static int fill_and_publish(struct base *base, unsigned live_percent)
{
    if (page_batch_init(&base->zeros, &base->appender) < 0)
        return error_no_memory(base->error);
    int status = start_draft(base) ?: describe(base) ?: copy_small_records(base) ?: copy_notes(base);
    return status ?: add_content(base, live_percent) ?: copy_commit(base)
                  ?: appender_publish(&base->appender, base->error);
}

int base_write(struct compaction *compaction, const struct log *log, const struct log_epoch *epoch,
               unsigned live_percent, struct error *error)
{
    struct base *base = malloc(sizeof *base);
    if (!base)
        return error_no_memory(error);
    *base = (struct base){
        .repack = {.compaction = compaction, .error = error},
        .log = log,
        .epoch = epoch,
        .appender = {.storage = compaction->storage, .folder = compaction->member_folder},
        .cursor = {.error = error, .headers_only = true},
        .error = error};
    int status = fill_and_publish(base, live_percent);
    if (status == 0)
        compaction->live_bytes = base->repack.live_bytes + epoch->blob_bytes;
    cursor_release(&base->cursor);
    appender_release(&base->appender);
    page_batch_release(&base->zeros);
    free(base->repack.references.items);
    free(base);
    return status;
}
