/* Each file and folder is its synced content and a list of changes. */
#include "tests/unit/disk/platter.h"

#include <limits.h>
#include <string.h>

#include "common/fingerprint.h"
#include "common/util.h"
#include "tests/unit/disk/archive.h"
#include "tests/unit/disk/require.h"

enum {
    SECTOR_BYTES = 512
};

struct entry {
    char name[NAME_MAX + 1];
    struct node *node;
};

/* A file has bytes, and a folder has entries. */
struct content {
    struct buffer bytes;
    ARRAY(struct entry) entries;
};

struct change {
    enum {
        WRITE, /* within one sector */
        GROW,
        TRUNCATE,
        RELINK
    } kind;
    uint64_t offset, length;
    union {
        char bytes[SECTOR_BYTES];
        struct {
            char from[NAME_MAX + 1];
            struct entry to;
        };
    };
};

struct node {
    bool is_folder;
    struct content synced;
    ARRAY(struct change) changes;
};

struct power_cut {
    enum fate fate;
    uint64_t seed;
    struct buffer *archive;
};

struct node *platter_add(struct platter *platter, bool is_folder)
{
    struct node *node = calloc(1, sizeof *node);
    REQUIRE(node && ARRAY_PUSH(&platter->nodes, node) == 0, "no memory");
    node->is_folder = is_folder;
    return node;
}

static void content_release(struct content *content)
{
    buffer_release(&content->bytes);
    free(content->entries.items);
}

void platter_release(struct platter *platter)
{
    for (size_t i = 0; i < platter->nodes.count; i++) {
        content_release(&platter->nodes.items[i]->synced);
        free(platter->nodes.items[i]->changes.items);
        free(platter->nodes.items[i]);
    }
    free(platter->nodes.items);
    *platter = (struct platter){0};
}

static struct change *add_change(struct node *node, struct change change)
{
    REQUIRE(ARRAY_PUSH(&node->changes, change) == 0, "no memory");
    return &node->changes.items[node->changes.count - 1];
}

void node_write(struct node *file, uint64_t offset, const void *bytes, size_t length)
{
    for (uint64_t at = offset, piece; at < offset + length; at += piece) {
        piece = min_u64(offset + length - at, SECTOR_BYTES - at % SECTOR_BYTES);
        struct change *change =
            add_change(file, (struct change){.kind = WRITE, .offset = at, .length = piece});
        memcpy(change->bytes, (const char *)bytes + (at - offset), piece);
    }
}

void node_truncate(struct node *file, uint64_t length)
{
    add_change(file, (struct change){.kind = TRUNCATE, .length = length});
}

void node_relink(struct node *folder, const char *from, const char *to, struct node *child)
{
    struct change *change = add_change(folder, (struct change){.kind = RELINK});
    snprintf(change->from, sizeof change->from, "%s", from);
    snprintf(change->to.name, sizeof change->to.name, "%s", to);
    change->to.node = child;
}

static void grow(struct buffer *bytes, uint64_t length)
{
    size_t before = bytes->length;
    if (length <= before)
        return;
    REQUIRE(buffer_extend(bytes, length - before) == 0, "no memory");
    memset(bytes->bytes + before, 0, length - before);
}

static void relink(struct content *content, const struct change *change)
{
    for (size_t i = content->entries.count; i--;) {
        const char *name = content->entries.items[i].name;
        if (strcmp(name, change->from) == 0 || strcmp(name, change->to.name) == 0)
            content->entries.items[i] = content->entries.items[--content->entries.count];
    }
    REQUIRE(!*change->to.name || ARRAY_PUSH(&content->entries, change->to) == 0, "no memory");
}

static void apply(struct content *content, const struct change *change)
{
    if (change->kind == RELINK) {
        relink(content, change);
        return;
    }
    grow(&content->bytes, change->offset + change->length);
    if (change->kind == WRITE)
        memcpy(content->bytes.bytes + change->offset, change->bytes, change->length);
    if (change->kind == TRUNCATE)
        content->bytes.length = change->length;
}

bool node_is_synced(const struct node *node)
{
    return node->changes.count == 0;
}

void node_sync(struct node *node)
{
    for (size_t i = 0; i < node->changes.count; i++)
        apply(&node->synced, &node->changes.items[i]);
    node->changes.count = 0;
}

void node_lose_writes(struct node *node)
{
    for (size_t i = 0; i < node->changes.count; i++)
        if (node->changes.items[i].kind == WRITE)
            node->changes.items[i].kind = GROW;
}

static uint64_t draw(struct power_cut *cut, uint64_t limit)
{
    return digest_mix(++cut->seed) % limit;
}

/* How many of the node's changes may survive. */
static size_t count_in_time(struct power_cut *cut, const struct node *node)
{
    if (cut->fate == FATE_DROPPED ||
        cut->fate == (node->is_folder ? FATE_ONLY_BYTES : FATE_ONLY_NAMES))
        return 0;
    return cut->fate == FATE_CUT_SHORT ? draw(cut, node->changes.count + 1) : node->changes.count;
}

static void apply_by_chance(struct power_cut *cut, struct content *content, struct change change)
{
    if (cut->fate == FATE_GARBLED && change.kind == WRITE && draw(cut, 2))
        for (uint64_t at = draw(cut, change.length); at < change.length; at++)
            change.bytes[at] = (char)draw(cut, 256);
    apply(content, &change);
}

static struct content surviving_content(struct power_cut *cut, const struct node *node)
{
    struct content content = {0};
    buffer_append(&content.bytes, node->synced.bytes.bytes, node->synced.bytes.length);
    for (size_t i = 0; i < node->synced.entries.count; i++)
        REQUIRE(ARRAY_PUSH(&content.entries, node->synced.entries.items[i]) == 0, "no memory");

    /* From every second change lost, to one in a long write. */
    uint64_t rarity = cut->fate >= FATE_REORDERED ? 2 + draw(cut, node->changes.count + 1) : 0;
    for (size_t i = 0, count = count_in_time(cut, node); i < count; i++)
        if (!rarity || draw(cut, rarity))
            apply_by_chance(cut, &content, node->changes.items[i]);
    return content;
}

static int by_name(const void *left, const void *right)
{
    return strcmp(((const struct entry *)left)->name, ((const struct entry *)right)->name);
}

static void add_survivor(struct power_cut *cut, const struct node *node, const char *path)
{
    struct content content = surviving_content(cut, node);
    if (*path)
        archive_add(cut->archive, path, content.bytes.bytes, content.bytes.length);
    if (content.entries.count)
        qsort(content.entries.items, content.entries.count, sizeof(struct entry), by_name);
    for (size_t i = 0; i < content.entries.count; i++) {
        const struct entry *entry = &content.entries.items[i];
        char inner[PATH_MAX];
        snprintf(inner, sizeof inner, "%s%s%s", path, entry->name,
                 entry->node->is_folder ? "/" : "");
        add_survivor(cut, entry->node, inner);
    }
    content_release(&content);
}

void platter_cut_power(const struct platter *platter, enum fate fate, uint64_t seed,
                       struct buffer *archive)
{
    add_survivor(&(struct power_cut){fate, digest_mix(seed), archive}, platter->nodes.items[0], "");
}
