/* Walks a branch's records to build the index, and applies the validity rule: the first record that
 * is not valid begins the tail, unless a commit or a sync record follows it, which makes it damage.
 */
#include "logger/index.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/buffer.h"

struct revocation {
    struct revoke_record range;
    const char *reason;
};

struct scan {
    struct log *log;
    struct cursor cursor;
    const struct segment *last_segment;
    struct log_branch *branch;
    struct record record; /* the one being read */
    bool record_is_valid; /* if so, a failure is about what it says, and is never a torn write */

    uint64_t newest_epoch;
    uint64_t earlier_segment_bytes, committed_bytes;
    struct record extents;
    ARRAY(struct revocation) revocations;

    /* Since the last commit. */
    struct record_chain chain;
    size_t first_record;
    uint64_t tape_bytes;
};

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

/* Fields that the body lacks read as zero, and those beyond the structure are ignored. */
static void copy_body(const struct scan *scan, void *structure, size_t structure_bytes)
{
    memset(structure, 0, structure_bytes);
    memcpy(structure, scan->cursor.body.items,
           min_u64(structure_bytes, scan->record.header.body_bytes));
}

static int keep_body_text(struct scan *scan, const char *prefix, size_t start, const char **kept)
{
    if (scan->record.header.body_bytes < start)
        return record_is_wrong(scan, "a record is too short for its type");
    return keep_text(scan, prefix, scan->cursor.body.items + start,
                     scan->record.header.body_bytes - start, kept);
}

/* A former owner may have gone on committing after this branch took over. */
static void void_fenced_epochs(struct log *log, struct log_branch *former, uint64_t first_epoch)
{
    while (log->epochs.count >= first_epoch && log->epochs.count &&
           log->epochs.items[log->epochs.count - 1].branch == former) {
        former->tail_bytes += log->epochs.items[--log->epochs.count].logged_bytes;
        log->epoch_records.count--;
    }
}

/* What the previous generation held when this one began must still be there, its tail too. */
static int follow_former_branch(struct scan *scan, const struct branch_record *body)
{
    struct log_branch *former = scan->branch - 1;
    const struct segment *last = scan->record.segment - 1;
    if (former->file_bytes < body->former_bytes)
        return segment_damaged(last, last->bytes, scan->cursor.error,
                               "the branch once went on for %" PRIu64 " bytes more",
                               body->former_bytes - former->file_bytes);
    void_fenced_epochs(scan->log, former, body->first_epoch);
    if (former->torn && body->first_epoch > scan->log->epochs.count + 1)
        return error_set(scan->cursor.error, -EBADMSG, "%s", former->torn);
    return 0;
}

static int take_branch(struct scan *scan)
{
    struct log *log = scan->log;
    struct branch_record body;
    copy_body(scan, &body, sizeof body);
    int status = scan->branch == log->branches.items ? 0 : follow_former_branch(scan, &body);
    if (status < 0)
        return status;
    if (body.first_epoch != log->epochs.count + 1)
        return record_is_wrong(scan, "this branch does not begin where the epochs before it end");
    const struct log_epoch *parent = log_find_epoch(log, body.parent_epoch);
    if (body.parent_epoch &&
        (!parent || records_of(log, parent)->commit.header.checksum != body.parent_seal))
        return record_is_wrong(scan, "the epoch that this branch resumed is not in the log");

    body.info.device_name[sizeof body.info.device_name - 1] = '\0';
    scan->branch->info = body.info;
    scan->branch->wall_ns = body.wall_ns;
    scan->branch->parent_epoch = scan->newest_epoch = body.parent_epoch;
    return 0;
}

static struct log_epoch describe_epoch(const struct scan *scan, const struct commit_record *commit,
                                       uint64_t end_bytes)
{
    const struct log_epoch *parent = log_find_epoch(scan->log, scan->newest_epoch);
    const struct log_epoch *resumed = log_find_epoch(scan->log, scan->branch->parent_epoch);
    return (struct log_epoch){
        .number = commit->epoch,
        .parent = scan->newest_epoch,
        .branch = scan->branch,
        .wall_ns = commit->wall_ns,
        .cut = commit->cut,
        .data_pages = commit->data_pages,
        .zero_pages = commit->zero_pages,
        .logged_bytes = end_bytes - scan->committed_bytes,
        .tape_bytes = scan->tape_bytes,
        .total_tape_bytes = scan->tape_bytes + (parent ? parent->total_tape_bytes : 0),
        .extent_count = commit->extent_count,
        .protected_bytes = commit->protected_bytes,
        .unrestorable =
            resumed && resumed->unrestorable ? "it was resumed from a revoked epoch" : NULL,
    };
}

static int take_commit(struct scan *scan)
{
    struct log *log = scan->log;
    struct commit_record commit;
    copy_body(scan, &commit, sizeof commit);
    if (commit.chain.count != scan->chain.count || commit.chain.checksum != scan->chain.checksum)
        return record_is_wrong(scan, "a commit names other records than those before it");
    if (commit.epoch != log->epochs.count + 1 || !scan->extents.segment)
        return record_is_wrong(scan, "a commit is out of order");

    uint64_t end_bytes =
        scan->earlier_segment_bytes + record_end(&scan->record.header, scan->record.offset);
    struct log_epoch epoch = describe_epoch(scan, &commit, end_bytes);
    struct epoch_records records = {scan->record, scan->extents, scan->first_record,
                                    log->records.count};
    if (ARRAY_PUSH(&log->epoch_records, records) < 0 || ARRAY_PUSH(&log->epochs, epoch) < 0)
        return out_of_memory(scan);

    scan->newest_epoch = commit.epoch;
    scan->committed_bytes = end_bytes;
    scan->chain = (struct record_chain){0};
    scan->first_record = log->records.count;
    scan->tape_bytes = 0;
    return 0;
}

static int take_note(struct scan *scan)
{
    struct note_record body;
    copy_body(scan, &body, sizeof body);
    struct log_note note = {scan->branch, scan->newest_epoch, body.kind, NULL};
    int status = keep_body_text(scan, "", sizeof body, &note.text);
    if (status == 0 && ARRAY_PUSH(&scan->log->notes, note) < 0)
        return out_of_memory(scan);
    return status;
}

static int take_revoke(struct scan *scan)
{
    struct revocation revocation;
    copy_body(scan, &revocation.range, sizeof revocation.range);
    int status = keep_body_text(scan, "revoked: ", sizeof revocation.range, &revocation.reason);
    if (status == 0 && ARRAY_PUSH(&scan->revocations, revocation) < 0)
        return out_of_memory(scan);
    return status;
}

static int take_pages(struct scan *scan)
{
    return ARRAY_PUSH(&scan->log->records, scan->record) < 0 ? out_of_memory(scan) : 0;
}

static int take_tape(struct scan *scan)
{
    scan->tape_bytes += scan->record.header.body_bytes;
    return ARRAY_PUSH(&scan->log->records, scan->record) < 0 ? out_of_memory(scan) : 0;
}

static int take_extents(struct scan *scan)
{
    scan->extents = scan->record;
    return 0;
}

static const struct record_rule {
    uint32_t type;
    bool reads_body; /* the others can be large, and are checked when they are used */
    int (*take)(struct scan *scan);
} rules[] = {
    {RECORD_BRANCH, true, take_branch}, {RECORD_PAGES, false, take_pages},
    {RECORD_TAPE, false, take_tape},    {RECORD_EXTENTS, false, take_extents},
    {RECORD_COMMIT, true, take_commit}, {RECORD_NOTE, true, take_note},
    {RECORD_REVOKE, true, take_revoke}, {RECORD_SYNCED, false, NULL},
};

static const struct record_rule *rule_for(uint32_t type)
{
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        if (rules[i].type == type)
            return &rules[i];
    return NULL;
}

static bool is_first_record(const struct record *record)
{
    return record->segment->header.index == 1 && record->offset == sizeof(struct segment_header);
}

static int scan_record(struct scan *scan)
{
    struct record *record = &scan->record;
    int status = cursor_read_header(&scan->cursor, record);
    if (status < 0)
        return status;
    const struct record_rule *rule = rule_for(record->header.type);
    if (rule ? record->header.flags != 0 : !record_is_optional(record->header.type))
        return segment_too_new(record->segment, record->offset, scan->cursor.error,
                               "an unknown kind of record");
    if (rule && rule->reads_body)
        status = cursor_read_body(&scan->cursor, record);
    if (status < 0)
        return status;

    scan->record_is_valid = true;
    if (is_first_record(record) != (record->header.type == RECORD_BRANCH))
        return record_is_wrong(scan, "a branch record is out of place");
    if (record->header.type != RECORD_COMMIT)
        record_chain_add(&scan->chain, &record->header);
    return rule && rule->take ? rule->take(scan) : 0;
}

static int scan_segment(struct scan *scan, const struct segment *segment)
{
    scan->record = (struct record){.segment = segment, .offset = sizeof segment->header};
    scan->record_is_valid = false;
    while (scan->record.offset < segment->bytes || is_first_record(&scan->record)) {
        int status = scan_record(scan);
        if (status < 0)
            return status;
        scan->record.offset = record_end(&scan->record.header, scan->record.offset);
        scan->record_is_valid = false;
    }
    if (segment != scan->last_segment && segment[1].header.previous_bytes != segment->bytes)
        return record_is_wrong(scan, "the file does not end where the next segment says");
    scan->earlier_segment_bytes += segment->bytes;
    return 0;
}

/* The scan has stopped at a record that is not valid, and has described it. */
static int accept_as_tail(struct scan *scan)
{
    if (scan->record_is_valid || is_first_record(&scan->record))
        return -EBADMSG;

    uint64_t offset = scan->record.offset + RECORD_ALIGNMENT;
    for (const struct segment *segment = scan->record.segment; segment <= scan->last_segment;
         segment++, offset = sizeof segment->header) {
        bool found;
        int status = cursor_find_barrier(&scan->cursor, segment, offset, &found);
        if (status < 0 || found)
            return status < 0 ? status : -EBADMSG;
    }
    const char *cause = scan->cursor.error->text;
    return keep_text(scan, "", cause, strlen(cause), &scan->branch->torn);
}

/* Done last, since a revocation may come before the commit of an epoch that it names. */
static void apply_revocations(const struct scan *scan)
{
    struct log *log = scan->log;
    for (size_t i = 0; i < scan->revocations.count; i++) {
        const struct revocation *revocation = &scan->revocations.items[i];
        uint64_t last = min_u64(revocation->range.last_epoch, log->epochs.count);
        for (uint64_t number = max_u64(revocation->range.first_epoch, 1); number <= last; number++)
            if (log->epochs.items[number - 1].branch == scan->branch)
                log->epochs.items[number - 1].unrestorable = revocation->reason;
    }
}

int index_add_branch(struct log *log, const struct segment *segments, size_t count,
                     struct error *error)
{
    struct log_branch *branch = &log->branches.items[log->branches.count++];
    *branch = (struct log_branch){.generation = segments->header.generation};
    for (size_t i = 0; i < count; i++)
        branch->file_bytes += segments[i].bytes;

    struct error cause = {""};
    struct scan scan = {.log = log,
                        .cursor = {.error = &cause, .headers_only = true},
                        .last_segment = &segments[count - 1],
                        .branch = branch,
                        .first_record = log->records.count};
    int status = 0;
    for (size_t i = 0; i < count && status == 0; i++)
        status = scan_segment(&scan, &segments[i]);
    if (status == -EBADMSG)
        status = accept_as_tail(&scan);
    apply_revocations(&scan);
    branch->tail_bytes = branch->file_bytes - scan.committed_bytes;

    free(scan.revocations.items);
    cursor_release(&scan.cursor);
    return status < 0 ? error_set(error, status, "%s", cause.text) : 0;
}
