/* What a program has left in the channel's two rings, through the daemon's loop into a real log.
 * The daemon may refuse it, but every epoch that it counts as durable must be in a log that opens.
 */
#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "logger/drain.h"
#include "logger/reader.h"
#include "tests/unit/fuzz/targets.h"
#include "tests/unit/logger/support.h"

/* An input is this, the pages' tags, and then the messages. */
struct preamble {
    uint8_t pages;
    uint8_t omits_begin; /* which is too long for a fuzzer to find */
    /* If `lies` has the bit, a ring's counter is `lie`. */
    uint8_t lies;
    uint8_t unused[5];
    uint64_t lie;
};

enum {
    LIES_OF_PAGES = 1,
    LIES_OF_MESSAGES = 2,
    SEGMENT_BYTES = 20000,
};

static void add_message(struct buffer *out, uint32_t type, const void *head, size_t head_bytes,
                        const char *text)
{
    struct channel_message message = {type, (uint32_t)(head_bytes + strlen(text))};
    buffer_append(out, &message, sizeof message);
    buffer_append(out, head, head_bytes);
    buffer_append(out, text, strlen(text));
}

static void fill_messages(struct channel_header *header, const struct preamble *preamble,
                          const char *bytes, size_t length)
{
    static struct log_branch_info info;
    struct byte_ring ring = channel_messages(header);
    if (!info.mode)
        fake_branch_info(&info, 0);
    if (preamble->omits_begin != 1) {
        byte_ring_write(&ring, &(struct channel_message){CHANNEL_BEGIN, sizeof info},
                        sizeof(struct channel_message));
        byte_ring_write(&ring, &info, sizeof info);
    }
    byte_ring_write(&ring, bytes, length);
    if (preamble->lies == LIES_OF_MESSAGES)
        ring_publish(ring.ring, preamble->lie);
}

static void fill_pages(struct channel_header *header, const struct preamble *preamble,
                       const char *tags)
{
    struct page_ring ring = channel_pages(header);
    memcpy(page_ring_tag(ring, 0), tags, preamble->pages * sizeof(struct page_tag));
    for (uint64_t i = 0; i < preamble->pages; i++)
        fake_page_fill(1, page_ring_payload(ring, i));
    ring_publish(ring.ring, preamble->lies == LIES_OF_PAGES ? preamble->lie : preamble->pages);
}

static void require_durable_epochs(const char *folder, uint64_t durable)
{
    struct log *log;
    struct error error;
    size_t count;
    REQUIRE(log_open(folder, &log, &error) == 0, "%s", error.text);
    log_epochs(log, &count);
    REQUIRE(count == durable && !log_loss(log), "the log has %zu epochs", count);
    log_close(log);
}

static bool drain(struct channel_header *header, const char *folder)
{
    struct error error = {""};
    struct upkeep upkeep = {.header = header};
    struct writer_options options = {
        .storage = storage_pwrite(), .member_folder = folder, .segment_bytes = SEGMENT_BYTES};
    REQUIRE(writer_open(&options, &upkeep.writer, &error) == 0, "%s", error.text);
    int status = drain_channel(&upkeep, &(struct watch){.ended = 1}, &error);
    REQUIRE(status == 0 || (status == -EPROTO && error.text[0]), "%d: %s", status, error.text);
    upkeep_release(&upkeep);
    writer_close(upkeep.writer);
    require_durable_epochs(folder, header->durable_commits);
    return fuzz_read_member(folder) && status == 0;
}

bool fuzz_daemon(const char *bytes, size_t length)
{
    struct preamble preamble;
    if (length < sizeof preamble)
        return false;
    memcpy(&preamble, bytes, sizeof preamble);
    size_t messages_at = sizeof preamble + preamble.pages * sizeof(struct page_tag);
    if (length < messages_at)
        return false;

    struct channel_header *header =
        mmap(NULL, channel_bytes(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(header != MAP_FAILED, "no memory");
    fill_pages(header, &preamble, bytes + sizeof preamble);
    fill_messages(header, &preamble, bytes + messages_at, length - messages_at);
    bool is_accepted = drain(header, fuzz_scratch());
    munmap(header, channel_bytes());
    return is_accepted;
}

/* Its one extent has two pages, of which the first has data. */
static void add_commit(struct buffer *out, uint64_t page_position, uint64_t step)
{
    struct log_branch_info info;
    struct {
        struct channel_commit commit;
        struct log_extent extent;
    } body = {{page_position, {.step = step}}, fake_extent(1, 2)};
    fake_branch_info(&info, 0);
    fake_digest_add(&body.commit.cut.digest, &info.key, 1, 0, 1);
    fake_digest_add(&body.commit.cut.digest, &info.key, 1, 1, 0);
    add_message(out, CHANNEL_COMMIT, &body, sizeof body, "");
}

static void write_seed(const char *name, bool has_regions)
{
    static const struct page_tag tags[] = {
        {1, 0, PAGE_DATA}, {0, 0, PAGE_SKIPPED}, {1, 1, PAGE_ZERO}, {1, 0, PAGE_DATA}};
    static const struct log_region region = {1, 2 * PAGE_BYTES, .name = "cache", .tag = "v1"};
    struct buffer out = {0};
    buffer_append(&out, &(struct preamble){.pages = COUNT_OF(tags)}, sizeof(struct preamble));
    buffer_append(&out, tags, sizeof tags);
    add_message(&out, CHANNEL_NOTE, &(uint64_t){NOTE_KERNEL_TRACKED}, sizeof(uint64_t), "decode");
    if (has_regions)
        add_message(&out, CHANNEL_REGIONS, &region, sizeof region, "");
    add_commit(&out, 3, 1);
    add_message(&out, has_regions ? CHANNEL_BLOB : CHANNEL_TAPE, "", 0, "the host's side");
    add_commit(&out, 4, 2);
    add_message(&out, has_regions ? CHANNEL_RELEASE : CHANNEL_REVOKE, &(uint64_t){1},
                sizeof(uint64_t), has_regions ? "" : "a page was missed");
    fuzz_write_seed(name, &out);
}

void fuzz_seed_daemon(void)
{
    write_seed("replay", false);
    write_seed("regions", true);
}
