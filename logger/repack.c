/* Pages that never change, such as weights, are never copied, and nor are those of a program that
 * changes them all in each epoch. The tape is merged like a binary counter, so each of its bytes is
 * copied a bounded number of times. */
#include "logger/repack.h"

#include <errno.h>
#include <stdlib.h>

#include "logger/page_batch.h"
#include "ringbuf/ring.h"

/* Files of this size are never merged for their number's sake. */
#define LARGE_FILE_BYTES (64 * MIB)

enum {
    FILES_PER_STATE = 32
};

struct pack {
    struct repack *repack;
    struct appender appender;
    struct page_batch pages;
};

static int refer_to(struct repack *repack, const struct record *record)
{
    const struct segment_header *file = &record->segment->header;
    struct reference reference = {file->generation, file->index, record->offset, record->header};
    return ARRAY_PUSH(&repack->references, reference) < 0 ? error_no_memory(repack->error) : 0;
}

static int count_copied(struct repack *repack, uint64_t bytes)
{
    struct compaction *compaction = repack->compaction;
    /* Both pair with the thread that paces the writer. */
    store_release(&compaction->copied_bytes, compaction->copied_bytes + bytes);
    if (load_acquire(&compaction->is_cancelled))
        return error_set(repack->error, -ECANCELED, "the compaction was cancelled");
    return 0;
}

/* The caller closes it, after a failure too. */
static int pack_open(struct pack *pack, struct repack *repack)
{
    const struct compaction *compaction = repack->compaction;
    struct segment_name name = {PACK_GENERATION, 0};
    *pack = (struct pack){.repack = repack,
                          .appender = {.storage = compaction->storage,
                                       .folder = compaction->member_folder,
                                       .references = &repack->references}};
    return count_copied(repack, 0) ?: draw_random_id(&name.index, repack->error)
               ?: appender_draft(&pack->appender, name, compaction->generation, repack->error);
}

static int pack_close(struct pack *pack, int status)
{
    if (status == 0)
        status = page_batch_flush(&pack->pages, pack->repack->error)
                     ?: appender_publish(&pack->appender, pack->repack->error);
    appender_release(&pack->appender);
    page_batch_release(&pack->pages);
    return status;
}

/* The segment in which the base ends stays in any case. */
static bool file_stays(const struct repack *repack, const struct selection *selection,
                       const struct segment *file, uint64_t live_bytes, unsigned live_percent)
{
    uint64_t small_bytes = min_u64(repack->live_bytes / FILES_PER_STATE, LARGE_FILE_BYTES);
    return file == records_of(selection->log, selection->epoch)->commit.segment ||
           (live_bytes * 100 >= file->bytes * live_percent && file->bytes >= small_bytes);
}

/* Refers to the records that stay, oldest first, and takes them out of the selection. A file's
 * records follow one another. */
static int keep_live_files(struct repack *repack, struct selection *selection,
                           unsigned live_percent)
{
    struct wanted_record *wanted = selection->wanted.items;
    int status = 0;
    for (size_t end = selection->wanted.count, first = end; status == 0 && end; end = first) {
        const struct segment *file = wanted[end - 1].record->segment;
        uint64_t live_bytes = 0;
        while (first && wanted[first - 1].record->segment == file)
            live_bytes += wanted_bytes(&wanted[--first]);
        if (!file_stays(repack, selection, file, live_bytes, live_percent))
            continue;
        for (size_t i = end; status == 0 && i-- > first;) {
            status = refer_to(repack, wanted[i].record);
            wanted[i].record = NULL;
        }
    }
    return status;
}

static int copy_page(void *context, const struct log_page *page)
{
    struct pack *pack = context;
    return count_copied(pack->repack, PAGE_BYTES)
               ?: page_batch_add(&pack->pages, page->extent->id, page->page, page->bytes,
                                 pack->repack->error);
}

static int copy_other_pages(struct repack *repack, struct selection *selection)
{
    struct pack pack;
    int status = pack_open(&pack, repack);
    if (status == 0 && page_batch_init(&pack.pages, &pack.appender) < 0)
        status = error_no_memory(repack->error);
    return pack_close(&pack, status ?: selection_visit_data(selection, copy_page, &pack));
}

int repack_pages(struct repack *repack, struct selection *selection, unsigned live_percent)
{
    for (size_t i = 0; i < selection->wanted.count; i++)
        repack->live_bytes += wanted_bytes(&selection->wanted.items[i]);
    size_t before = repack->references.count;
    int status = keep_live_files(repack, selection, live_percent);
    if (status < 0 || repack->references.count - before == selection->wanted.count)
        return status;
    return copy_other_pages(repack, selection);
}

/* The records come newest first. All that lie in segments are copied, and then each pack that is no
 * larger than what is being copied already. */
static size_t count_tape_to_copy(const record_list *tape)
{
    size_t count = 0;
    for (uint64_t copied_bytes = 0; count < tape->count;) {
        const struct segment *file = tape->items[count]->segment;
        uint64_t bytes = 0;
        size_t end = count;
        for (; end < tape->count && tape->items[end]->segment == file; end++)
            bytes += record_plain_bytes(&tape->items[end]->header);
        if (file->header.generation == PACK_GENERATION &&
            (bytes > 2 * copied_bytes || bytes >= LARGE_FILE_BYTES))
            break;
        copied_bytes += bytes;
        count = end;
    }
    return count;
}

static int flush_tape(struct pack *pack, struct buffer *bytes)
{
    struct new_record record = {RECORD_TAPE, .fixed = {bytes->bytes, bytes->length}};
    bytes->length = 0;
    return count_copied(pack->repack, record.fixed.iov_len)
               ?: appender_add(&pack->appender, &record, pack->repack->error);
}

/* Small records are joined, and so compress better. */
static int copy_tape(struct repack *repack, const struct record *const *records, size_t count)
{
    struct pack pack;
    struct cursor cursor = {.error = repack->error};
    struct buffer bytes = {0};
    int status = pack_open(&pack, repack);
    for (size_t i = count; status == 0 && i-- > 0;) {
        status = cursor_append_body(&cursor, records[i], &bytes);
        if (status == 0 && (bytes.length >= TAPE_RECORD_BYTES || i == 0))
            status = flush_tape(&pack, &bytes);
    }
    buffer_release(&bytes);
    cursor_release(&cursor);
    return pack_close(&pack, status);
}

int repack_tape(struct repack *repack, const struct log *log, const struct log_epoch *epoch)
{
    record_list tape = {0};
    int status = log_list_tape(log, epoch, &tape, repack->error);
    size_t copied = count_tape_to_copy(&tape);
    for (size_t i = tape.count; status == 0 && i-- > copied;)
        status = refer_to(repack, tape.items[i]);
    if (status == 0 && copied)
        status = copy_tape(repack, tape.items, copied);
    free(tape.items);
    return status;
}
