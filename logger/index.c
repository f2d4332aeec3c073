/* Walks the records to build the index, and applies the validity rule: the first record that is not
 * valid begins the tail, unless a commit or a sync record follows it, which makes it damage. */
#include "logger/index.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/buffer.h"

#define SMALL_EPOCH_BYTES (256 * KIB)
#define PREFETCH_LEAD_BYTES (4 * MIB)

static int out_of_memory(const struct scan *scan)
{
    return path_error(scan->cursor.error, -ENOMEM, "read", scan->log->folder);
}

static int record_is_wrong(const struct scan *scan, const char *cause)
{
    return segment_damaged(scan->record.segment, scan->record.offset, scan->cursor.error, "%s",
                           cause);
}

static int keep_text(struct scan *scan, const char *prefix, const char *bytes, size_t length,
                     const char **kept)
{
    struct buffer text = {0};
    buffer_printf(&text, "%s", prefix);
    if (buffer_append(&text, bytes, length) < 0 || ARRAY_PUSH(&scan->log->texts, text.bytes) < 0) {
        buffer_release(&text);
        return out_of_memory(scan);
    }
    *kept = text.bytes;
    return 0;
}

static int keep_body_text(struct scan *scan, const char *prefix, size_t start, const char **kept)
{
    if (scan->cursor.body.count < start)
        return record_is_wrong(scan, "a record is too short for its type");
    return keep_text(scan, prefix, scan->cursor.body.items + start, scan->cursor.body.count - start,
                     kept);
}

/* A former owner may have gone on committing after this branch took over. */
static void void_fenced_epochs(struct log *log, struct log_branch *former, uint64_t first_epoch)
{
    for (; log->epochs.count; log->epochs.count--, log->epoch_records.count--) {
        const struct log_epoch *last = &log->epochs.items[log->epochs.count - 1];
        if (last->number < first_epoch || last->branch != former)
            return;
        former->tail_bytes += last->logged_bytes;
    }
}

/* What the previous generation had synced when this one began must still be there. */
static int follow_former_branch(struct scan *scan, const struct branch_record *body)
{
    struct log_branch *former = scan->branch - 1;
    const struct segment *last = scan->log->segments.items[scan->segment - 1];
    if (position_is_before(scan->branch_records[-1].barrier_end, body->former_end))
        return former->torn ? error_set(scan->cursor.error, -EBADMSG, "%s", former->torn)
                            : segment_damaged(last, last->bytes, scan->cursor.error,
                                              "the branch once went on from here");
    void_fenced_epochs(scan->log, former, body->first_epoch);
    return 0;
}

static int join_parent(struct scan *scan, const struct branch_record *body)
{
    struct log *log = scan->log;
    int status = scan->branch == log->branches.items ? 0 : follow_former_branch(scan, body);
    if (status < 0)
        return status;
    uint64_t newest = log->epochs.count ? log->epochs.items[log->epochs.count - 1].number : 0;
    if (body->first_epoch <= max_u64(newest, body->parent_epoch))
        return record_is_wrong(scan, "this branch begins before the epochs before it end");
    const struct log_epoch *parent = log_find_epoch(log, body->parent_epoch);
    scan->is_orphan = body->parent_epoch && !parent;
    if (parent ? records_of(log, parent)->seal != body->parent_seal : scan->is_orphan && !log->base)
        return record_is_wrong(scan, "the epoch that this branch resumed is not in the log");
    scan->newest_epoch = body->parent_epoch;
    scan->next_epoch = body->first_epoch;
    return 0;
}

static int take_branch(struct scan *scan)
{
    struct branch_record body;
    cursor_copy_body(&scan->cursor, &body, sizeof body);
    body.info.device_name[sizeof body.info.device_name - 1] = '\0';
    scan->branch->info = body.info;
    scan->branch->wall_ns = body.wall_ns;
    scan->branch->keep = body.keep;
    scan->branch->parent_epoch = body.parent_epoch;
    struct position end = record_end_position(&scan->record);
    *scan->branch_records =
        (struct branch_records){scan->record, body.owner, body.carries_on != 0, end, end};
    return scan->is_in_base ? 0 : join_parent(scan, &body);
}

/* A process that carries on logs every page again, but cannot mend what it once restored. */
static const char *inherited_flaw(const struct scan *scan)
{
    static const char flaw[] = "it was resumed from a revoked epoch";
    const struct log_epoch *resumed = log_find_epoch(scan->log, scan->branch->parent_epoch);
    bool is_flawed = resumed && resumed->unrestorable &&
                     (!scan->branch_records->carries_on || resumed->unrestorable == flaw);
    return is_flawed ? flaw : NULL;
}

static struct log_epoch describe_epoch(const struct scan *scan, const struct commit_record *commit)
{
    const struct log_epoch *parent = log_find_epoch(scan->log, scan->newest_epoch);
    const struct base_record *base = &scan->log->base_record;
    return (struct log_epoch){
        .number = commit->epoch,
        .parent = scan->newest_epoch,
        .is_base = scan->is_in_base,
        .branch = scan->branch,
        .wall_ns = commit->wall_ns,
        .cut = commit->cut,
        .data_pages = commit->data_pages,
        .zero_pages = commit->zero_pages,
        .logged_bytes =
            scan->is_in_base ? base->logged_bytes : scan->scanned_bytes - scan->committed_bytes,
        .tape_bytes = scan->is_in_base ? base->tape_bytes : scan->tape_bytes,
        .total_tape_bytes = scan->tape_bytes + (parent ? parent->total_tape_bytes : 0),
        .extent_count = commit->extent_count,
        .protected_bytes = commit->protected_bytes,
        .region_count = commit->region_count,
        .blob_bytes = record_plain_bytes(&scan->blob.header),
        .unrestorable = inherited_flaw(scan),
    };
}

static int add_epoch(struct scan *scan, const struct commit_record *commit)
{
    struct log *log = scan->log;
    struct log_epoch epoch = describe_epoch(scan, commit);
    struct epoch_records records = {.commit = scan->record,
                                    .extents = scan->extents,
                                    .regions = scan->regions,
                                    .blob = scan->blob,
                                    .first = scan->first_record,
                                    .end = log->records.count,
                                    .seal = scan->is_in_base ? log->base_record.seal
                                                             : scan->record.header.checksum};
    if (ARRAY_PUSH(&log->epoch_records, records) < 0 || ARRAY_PUSH(&log->epochs, epoch) < 0)
        return out_of_memory(scan);
    return 0;
}

static int take_commit(struct scan *scan)
{
    struct commit_record commit;
    cursor_copy_body(&scan->cursor, &commit, sizeof commit);
    if (commit.chain.count != scan->chain.count || commit.chain.checksum != scan->chain.checksum)
        return record_is_wrong(scan, "a commit names other records than those before it");
    if (commit.epoch != scan->next_epoch || commit.epoch <= scan->newest_epoch ||
        !scan->extents.segment || (commit.region_count && !scan->regions.segment))
        return record_is_wrong(scan, "a commit is out of order");
    int status = scan->is_orphan ? 0 : add_epoch(scan, &commit);

    scan->newest_epoch = scan->next_epoch++;
    scan->committed_bytes = scan->scanned_bytes;
    scan->chain = (struct record_chain){0};
    scan->blob = (struct record){0};
    scan->first_record = scan->log->records.count;
    scan->tape_bytes = 0;
    return status;
}

static int take_note(struct scan *scan)
{
    struct note_record body;
    cursor_copy_body(&scan->cursor, &body, sizeof body);
    struct log_note note = {scan->branch, scan->newest_epoch, body.kind, NULL};
    int status = keep_body_text(scan, "", sizeof body, &note.text);
    if (status == 0 && ARRAY_PUSH(&scan->log->notes, note) < 0)
        return out_of_memory(scan);
    return status;
}

static int take_revoke(struct scan *scan)
{
    struct revocation revocation;
    cursor_copy_body(&scan->cursor, &revocation.range, sizeof revocation.range);
    int status = keep_body_text(scan, "revoked: ", sizeof revocation.range, &revocation.reason);
    if (status == 0 && ARRAY_PUSH(&scan->revocations, revocation) < 0)
        return out_of_memory(scan);
    return status;
}

static int add_content(struct scan *scan, const struct record *record)
{
    if (record->header.type == RECORD_TAPE)
        scan->tape_bytes += record_plain_bytes(&record->header);
    else
        scan->log->page_entries +=
            min_u64(record->header.body_bytes / sizeof(struct page_entry), MAX_PAGE_ENTRIES);
    return ARRAY_PUSH(&scan->log->records, *record) < 0 ? out_of_memory(scan) : 0;
}

static int take_content(struct scan *scan)
{
    return add_content(scan, &scan->record);
}

static int follow_reference(struct scan *scan, const struct reference *reference)
{
    struct record record = {.offset = reference->offset, .header = reference->header};
    if (!scan->is_in_base ||
        (record.header.type != RECORD_PAGES && record.header.type != RECORD_TAPE))
        return record_is_wrong(scan, "a reference is out of place");
    struct segment_name name = {reference->generation, reference->index};
    int status = log_find_source(scan->log, name, &record.segment, scan->cursor.error);
    if (status == 0)
        status = record_check_place(&record, scan->cursor.error);
    return status < 0 ? status : add_content(scan, &record);
}

static int take_references(struct scan *scan)
{
    struct reference *references = NULL;
    size_t count = 0;
    int status =
        cursor_read_table(&scan->cursor, &scan->record, sizeof *references, &references, &count);
    for (size_t i = 0; status == 0 && i < count; i++)
        status = follow_reference(scan, &references[i]);
    free(references);
    return status;
}

static int take_extents(struct scan *scan)
{
    scan->extents = scan->record;
    return 0;
}

static int take_regions(struct scan *scan)
{
    scan->regions = scan->record;
    return 0;
}

static int take_blob(struct scan *scan)
{
    scan->blob = scan->record;
    return 0;
}

static const struct record_rule {
    uint32_t type;
    bool reads_body; /* the others can be large, and are checked when they are used */
    int (*take)(struct scan *scan);
} rules[] = {
    {RECORD_PAGES, false, take_content},
    {RECORD_COMMIT, true, take_commit},
    {RECORD_TAPE, false, take_content},
    {RECORD_BLOB, false, take_blob},
    {RECORD_EXTENTS, false, take_extents},
    {RECORD_REGIONS, false, take_regions},
    {RECORD_BRANCH, true, take_branch},
    {RECORD_NOTE, true, take_note},
    {RECORD_REVOKE, true, take_revoke},
    {RECORD_SYNCED, false, NULL},
    {RECORD_BASE, false, NULL},
    {RECORD_REFERENCES, false, take_references},
};

static const struct record_rule *rule_for(uint32_t type)
{
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        if (rules[i].type == type)
            return &rules[i];
    return NULL;
}

static bool has_begun(const struct scan *scan)
{
    return scan->branch_records->start.segment != NULL;
}

static bool is_out_of_place(const struct scan *scan, uint32_t type)
{
    if (type == RECORD_BASE)
        return !scan->is_in_base || has_begun(scan);
    return has_begun(scan) == (type == RECORD_BRANCH);
}

/* Where epochs are small, reading all of them beats one request to the device for each header. */
static void prefetch_small_epochs(struct scan *scan, uint64_t offset)
{
    const struct log *log = scan->log;
    bool are_small = log->epochs.count &&
                     log->epochs.items[log->epochs.count - 1].logged_bytes < SMALL_EPOCH_BYTES;
    if (!are_small || offset + PREFETCH_LEAD_BYTES < scan->prefetched_end)
        return;
    uint64_t start = max_u64(offset, scan->prefetched_end);
    scan->prefetched_end = start + PREFETCH_LEAD_BYTES;
    segment_prefetch(scan->record.segment, start, scan->prefetched_end);
}

static void pass_record(struct scan *scan)
{
    uint32_t type = scan->record.header.type;
    struct position end = record_end_position(&scan->record);
    if (record_is_barrier(type))
        scan->branch_records->barrier_end = end;
    if (record_is_barrier(type) || type == RECORD_NOTE || type == RECORD_REVOKE)
        scan->branch_records->needed_end = end;
    if (type == RECORD_PAGES && scan->record.header.payload_bytes >= SMALL_EPOCH_BYTES)
        segment_prefetch(scan->record.segment, scan->record.offset,
                         record_payload_offset(&scan->record.header, scan->record.offset));
    if (type == RECORD_COMMIT && !scan->is_in_base)
        prefetch_small_epochs(scan, end.offset);
    scan->record.offset = end.offset;
    scan->record_is_valid = false;
}

static int scan_record(struct scan *scan)
{
    struct record *record = &scan->record;
    int status = cursor_read_header(&scan->cursor, record);
    if (status < 0)
        return status;
    const struct record_rule *rule = rule_for(record->header.type);
    if (!rule && !record_is_optional(record->header.type))
        return segment_too_new(record->segment, record->offset, scan->cursor.error,
                               "an unknown kind of record");
    if (rule && rule->reads_body)
        status = cursor_read_body(&scan->cursor, record);
    if (status < 0)
        return status;

    scan->record_is_valid = true;
    if (is_out_of_place(scan, record->header.type))
        return record_is_wrong(scan, "a record is out of place");
    if (record->header.type != RECORD_COMMIT)
        record_chain_add(&scan->chain, &record->header);
    scan->scanned_bytes += record_end(&record->header, record->offset) - record->offset;
    status = rule && rule->take ? rule->take(scan) : 0;
    if (status == 0)
        pass_record(scan);
    return status;
}

static void enter_segment(struct scan *scan, const struct segment *segment)
{
    scan->record = (struct record){.segment = segment, .offset = sizeof segment->header};
    scan->scanned_bytes += sizeof segment->header;
    scan->prefetched_end = 0;
}

/* NULL at the end of the branch. */
static const struct segment *segment_after(const struct scan *scan, size_t at)
{
    const segment_list *segments = &scan->log->segments;
    bool goes_on = at + 1 < segments->count &&
                   segments->items[at + 1]->header.generation == scan->branch->generation;
    return goes_on ? segments->items[at + 1] : NULL;
}

static int scan_segments(struct scan *scan)
{
    for (;; scan->segment++) {
        while (scan->record.offset < scan->record.segment->bytes || !has_begun(scan)) {
            int status = scan_record(scan);
            if (status < 0)
                return status;
        }
        const struct segment *next = segment_after(scan, scan->segment);
        if (!next)
            return 0;
        if (next->header.previous_bytes != scan->record.offset)
            return record_is_wrong(scan, "the file does not end where the next segment says");
        enter_segment(scan, next);
    }
}

/* The scan has stopped at a record that is not valid, and has described it. */
static int accept_as_tail(struct scan *scan, const char *former_cause)
{
    if (scan->record_is_valid || !has_begun(scan))
        return -EBADMSG;

    uint64_t offset = scan->record.offset + RECORD_ALIGNMENT;
    size_t at = scan->segment;
    for (const struct segment *segment = scan->record.segment; segment;
         segment = segment_after(scan, at++), offset = sizeof segment->header) {
        bool found;
        int status = cursor_find_barrier(&scan->cursor, segment, offset, &found);
        if (status < 0 || found)
            return status < 0 ? status : -EBADMSG;
    }
    const char *cause = scan->cursor.error->text;
    scan->branch->torn = former_cause;
    if (former_cause && strcmp(former_cause, cause) == 0)
        return 0;
    return keep_text(scan, "", cause, strlen(cause), &scan->branch->torn);
}

static void revoke_own_epochs(const struct scan *scan, const struct revocation *revocation)
{
    struct log *log = scan->log;
    for (size_t i = log->epochs.count; i-- > 0;) {
        struct log_epoch *epoch = &log->epochs.items[i];
        if (epoch->branch != scan->branch || epoch->number < revocation->range.first_epoch)
            return;
        if (epoch->number <= revocation->range.last_epoch)
            epoch->unrestorable = revocation->reason;
    }
}

/* It reaches only as far back as the same process wrote the line. */
static void revoke_ancestors(const struct scan *scan, const struct revocation *revocation)
{
    struct log *log = scan->log;
    const struct log_epoch *epoch = log_find_epoch(log, scan->branch->parent_epoch);
    for (uint64_t left = revocation->range.ancestors;
         left && epoch &&
         records_of_branch(log, epoch->branch)->owner == scan->branch_records->owner;
         left--, epoch = parent_of(log, epoch))
        log->epochs.items[epoch - log->epochs.items].unrestorable = revocation->reason;
}

/* Done last, since a revocation may come before the commit of an epoch that it names. */
static void apply_revocations(struct scan *scan)
{
    size_t pending = 0;
    for (size_t i = 0; i < scan->revocations.count; i++) {
        const struct revocation *revocation = &scan->revocations.items[i];
        revoke_own_epochs(scan, revocation);
        revoke_ancestors(scan, revocation);
        if (revocation->range.last_epoch >= scan->next_epoch)
            scan->revocations.items[pending++] = *revocation;
    }
    scan->revocations.count = pending;
}

static void count_file_bytes(struct scan *scan)
{
    uint64_t unread = scan->record.segment->bytes - scan->record.offset;
    for (size_t at = scan->segment; segment_after(scan, at); at++)
        unread += segment_after(scan, at)->bytes;
    scan->branch->file_bytes = scan->scanned_bytes + unread;
    scan->branch->tail_bytes = scan->branch->file_bytes - scan->committed_bytes;
}

static int scan_branch(struct scan *scan)
{
    const char *former_cause = scan->branch->torn;
    scan->branch->torn = NULL;
    int status = scan_segments(scan);
    if (status == -EBADMSG)
        status = accept_as_tail(scan, former_cause);
    apply_revocations(scan);
    count_file_bytes(scan);
    return status;
}

static void start_branch(struct scan *scan, size_t segment)
{
    struct log *log = scan->log;
    free(scan->revocations.items);
    *scan = (struct scan){.log = log,
                          .cursor = scan->cursor,
                          .branch = &log->branches.items[log->branches.count++],
                          .branch_records = &log->branch_records.items[log->branch_records.count++],
                          .segment = segment,
                          .first_record = log->records.count};
    *scan->branch =
        (struct log_branch){.generation = log->segments.items[segment]->header.generation};
    *scan->branch_records = (struct branch_records){0};
    enter_segment(scan, log->segments.items[segment]);
}

static int go_on_after_base(struct scan *scan)
{
    struct log *log = scan->log;
    struct position end = log->base_record.end;
    const struct segment *segment = log->segments.items[0];
    if (scan->record.offset != log->base->bytes)
        return record_is_wrong(scan, "the file goes on after its commit");
    if (end.offset > segment->bytes)
        return segment_damaged(segment, segment->bytes, scan->cursor.error, "the file ends here");
    scan->is_in_base = false;
    scan->record = (struct record){.segment = segment, .offset = end.offset};
    scan->branch_records->barrier_end = scan->branch_records->needed_end = end;
    scan->scanned_bytes = log->base->bytes + end.offset;
    for (size_t i = 0; i < log->sources.count; i++)
        scan->scanned_bytes += log->sources.items[i]->bytes;
    scan->committed_bytes = scan->scanned_bytes;
    return 0;
}

/* A base is one whole epoch, so nothing in it is tail. */
static int scan_base(struct scan *scan)
{
    struct log *log = scan->log;
    scan->is_in_base = true;
    scan->newest_epoch = log->base_record.parent;
    scan->next_epoch = log->base_record.epoch;
    enter_segment(scan, log->base);
    int status = 0;
    while (status == 0 && log->epochs.count == 0)
        status = scan_record(scan);
    return status < 0 ? status : go_on_after_base(scan);
}

static bool starts_branch(const struct log *log, size_t at)
{
    return at == 0 || log->segments.items[at]->header.index == 1;
}

static int scan_all(struct scan *scan)
{
    struct log *log = scan->log;
    size_t count = 0;
    for (size_t at = 0; at < log->segments.count; at++)
        count += starts_branch(log, at);
    if (ARRAY_RESERVE(&log->branches, count) < 0 || ARRAY_RESERVE(&log->branch_records, count) < 0)
        return out_of_memory(scan);

    int status = 0;
    for (size_t at = 0; status == 0 && at < log->segments.count; at++) {
        if (!starts_branch(log, at))
            continue;
        start_branch(scan, at);
        if (at == 0 && log->base)
            status = scan_base(scan);
        if (status == 0)
            status = scan_branch(scan);
    }
    return status;
}

static int run_scan(struct log *log, int (*walk)(struct scan *scan), struct error *error)
{
    struct error cause = {""};
    log->scan.log = log;
    log->scan.cursor = (struct cursor){.error = &cause, .headers_only = true};
    int status = walk(&log->scan);
    cursor_release(&log->scan.cursor);
    log->scan.cursor.error = NULL;
    return status < 0 ? error_set(error, status, "%s", cause.text) : 0;
}

int index_build(struct log *log, struct error *error)
{
    return run_scan(log, scan_all, error);
}

int index_extend(struct log *log, struct error *error)
{
    return run_scan(log, scan_branch, error);
}
