/* pkft-inspect dump: streams extents of one epoch through an encoding, a piece at a time. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/progress.h"
#include "common/util.h"
#include "restore/inspect/encoding.h"
#include "restore/inspect/output.h"
#include "restore/inspect/pick.h"
#include "restore/inspect/verbs.h"
#include "restore/text.h"

#define PIECE_BYTES (64 * MIB)
#define MOST_IN_JSON (16 * MIB)

struct dump {
    const struct member_view *member;
    const struct request *request;
    const char *path; /* NULL for stdout */
    const struct encoding *encoding;
    struct contents contents;
    ARRAY(struct slice) slices;
    uint64_t bytes;
};

static int choose_encoding(struct dump *dump, struct error *error)
{
    const char *name = dump->request->texts[ASK_FORMAT], *output = dump->request->texts[ASK_OUTPUT];
    dump->path = output && strcmp(output, "-") != 0 ? output : NULL;
    int status = encoding_choose(name, output, &dump->encoding, error);
    if (status < 0 || dump->path)
        return status;
    if (!dump->encoding->is_text && (dump->request->json || isatty(STDOUT_FILENO)))
        return USAGE_ERROR(error, "%s is binary, and cannot go %s; give --output FILE",
                           dump->encoding->name,
                           dump->request->json ? "into JSON" : "to a terminal");
    if (dump->request->json)
        dump->encoding = &encoding_digits;
    return 0;
}

/* The options count first, then the tag; its shape only for the whole region in its own dtype. */
static int describe_tensor(struct tensor *tensor, const struct request *request,
                           const struct log_region *region, uint64_t length, struct error *error)
{
    struct tensor tagged;
    bool has_tag = region && tensor_from_tag(&tagged, region->tag, region->length);
    const struct dtype *dtype = has_tag ? tagged.dtype : NULL;
    if (request->texts[ASK_DTYPE] && dtype_parse(request->texts[ASK_DTYPE], &dtype, error) < 0)
        return -EINVAL;
    if (!request->texts[ASK_SHAPE]) {
        bool tag_fits = has_tag && dtype->bytes == tagged.dtype->bytes && length == tagged.bytes;
        return tensor_fit(tensor, dtype, tag_fits ? &tagged.shape : NULL, length, error);
    }
    struct shape shape;
    int status = shape_parse(request->texts[ASK_SHAPE], &shape, error);
    return status < 0 ? status : tensor_fit(tensor, dtype, &shape, length, error);
}

/* Bytes that are shown as bytes may be cut anywhere, whatever the tag says. */
static bool uses_tags(const struct dump *dump)
{
    return dump->encoding->has_dtype || dump->request->texts[ASK_SHAPE];
}

static int add_slice(struct dump *dump, const struct log_extent *extent, struct error *error)
{
    const struct request *request = dump->request;
    const struct log_region *region = contents_region_of(&dump->contents, extent->id);
    struct slice slice = {.extent = extent->id,
                          .offset = request->numbers[ASK_OFFSET],
                          .region = region ? region->name : NULL};
    uint64_t length =
        request->texts[ASK_LENGTH] ? request->numbers[ASK_LENGTH] : extent->length - slice.offset;
    if (slice.offset > extent->length || length > extent->length - slice.offset)
        return error_set(error, -EINVAL,
                         "extent %" PRIu64 " has %" PRIu64
                         " bytes; give an --offset and a --length within them",
                         extent->id, extent->length);
    int status =
        describe_tensor(&slice.tensor, request, uses_tags(dump) ? region : NULL, length, error);
    if (status < 0)
        return status;
    dump->bytes += slice.tensor.bytes;
    return ARRAY_PUSH(&dump->slices, slice);
}

/* In this order every tensor starts at a multiple of its item's size, as a mapped file needs. */
static int widest_first(const void *left, const void *right)
{
    const struct slice *a = left, *b = right;
    return (int)b->tensor.dtype->bytes - (int)a->tensor.dtype->bytes
               ?: (a->extent > b->extent) - (a->extent < b->extent);
}

static int choose_slices(struct dump *dump, struct error *error)
{
    const struct contents *contents = &dump->contents;
    const struct log_extent *extent;
    int status = pick_extent(contents, dump->request, &extent, error);
    if (status < 0 || extent)
        return status < 0 ? status : add_slice(dump, extent, error);
    if (contents->extent_count != 1 && !dump->encoding->holds_several)
        return error_set(
            error, -EINVAL,
            "epoch %" PRIu64 " has %zu extents; choose one with --extent or --region, from "
            "pkft-inspect show --epoch %" PRIu64 ", or take all with --format safetensors",
            contents->epoch->number, contents->extent_count, contents->epoch->number);
    for (size_t i = 0; status == 0 && i < contents->extent_count; i++)
        status = add_slice(dump, &contents->extents[i], error);
    if (dump->slices.count > 1)
        qsort(dump->slices.items, dump->slices.count, sizeof(struct slice), widest_first);
    return status;
}

struct transfer {
    struct encoder encoder;
    struct output *output;
    struct progress progress;
    unsigned char *piece;
};

static int write_slice(const struct dump *dump, const struct slice *slice,
                       struct transfer *transfer, struct error *error)
{
    int status = 0;
    for (uint64_t done = 0; status == 0 && done < slice->tensor.bytes; done += PIECE_BYTES) {
        struct log_range range = {slice->extent, slice->offset + done,
                                  min_u64(PIECE_BYTES, slice->tensor.bytes - done)};
        status =
            log_read_range(dump->member->log, dump->contents.epoch, range, transfer->piece, error);
        if (status < 0)
            break;
        dump->encoding->write(&transfer->encoder, transfer->piece, range.length);
        transfer->encoder.written += range.length;
        status = output_check(transfer->output, error);
        progress_add(&transfer->progress, range.length);
    }
    return status;
}

static json_t *origin(const struct dump *dump)
{
    const struct log_epoch *epoch = dump->contents.epoch;
    json_t *object = OBJECT({"run", as_string(run_id(dump->member->run))},
                            {"member", as_string(dump->member->member->name)},
                            {"epoch", json_sprintf("%" PRIu64, epoch->number)});
    return has_step(epoch) ? EXTEND(object, {"step", json_sprintf("%" PRIu64, epoch->cut.step)})
                           : object;
}

static int write_slices(const struct dump *dump, struct output *output, struct error *error)
{
    struct transfer transfer = {.encoder = {.stream = output->stream,
                                            .slices = dump->slices.items,
                                            .slice_count = dump->slices.count,
                                            .origin = origin(dump)},
                                .output = output,
                                .piece = malloc(min_u64(PIECE_BYTES, dump->bytes) + 1)};
    int status = transfer.piece ? dump->encoding->begin(&transfer.encoder, error) : -ENOMEM;
    /* A pipe may well end on the same terminal. */
    if (dump->path || !dump->encoding->is_text)
        progress_begin(&transfer.progress, "dumping", NULL, dump->bytes);
    for (size_t i = 0; status == 0 && i < dump->slices.count; i++)
        status = write_slice(dump, &dump->slices.items[i], &transfer, error);
    progress_end(&transfer.progress);
    json_decref(transfer.encoder.origin);
    free(transfer.piece);
    return status;
}

static json_t *slice_object(const struct slice *slice)
{
    const struct tensor *tensor = &slice->tensor;
    const struct field fields[] = {
        {"id", as_extent_id(slice->extent)},
        {"region", as_string(slice->region)},
        {"offset", as_number(slice->offset)},
        {"length", as_number(tensor->bytes)},
        {"dtype", as_string(tensor->dtype->name)},
        {"shape", as_numbers(tensor->shape.sizes, tensor->shape.count)},
        {NULL, NULL},
    };
    return as_extended(json_object(), fields);
}

static int print_description(const struct dump *dump, const char *hex)
{
    const struct log_epoch *epoch = dump->contents.epoch;
    json_t *extents = json_array();
    for (size_t i = 0; i < dump->slices.count; i++)
        extents = as_appended(extents, slice_object(&dump->slices.items[i]));
    const struct field fields[] = {
        {"epoch", as_number(epoch->number)},
        {"step", as_number_if(has_step(epoch), epoch->cut.step)},
        {"restorable", json_boolean(!epoch->unrestorable)},
        {"format", as_string(dump->encoding->name)},
        {"output", as_string(dump->path)},
        {"extents", extents},
        {"hex", as_string(hex)},
        {NULL, NULL},
    };
    return print_json(as_extended(json_object(), fields));
}

static int dump_into_json(const struct dump *dump, struct error *error)
{
    if (dump->bytes > MOST_IN_JSON)
        return USAGE_ERROR(error,
                           "%s is more than JSON takes (%s); give --output FILE, or a --length",
                           format_size(dump->bytes).text, format_size(MOST_IN_JSON).text);
    char *hex = NULL;
    size_t length;
    struct output output = {.stream = open_memstream(&hex, &length), .path = "to memory"};
    int status =
        output.stream ? output_close(&output, write_slices(dump, &output, error), error) : -ENOMEM;
    if (status == 0)
        status = print_description(dump, hex);
    free(hex);
    return status;
}

static int dump_into_file(const struct dump *dump, struct error *error)
{
    struct output output;
    int status = output_open(&output, dump->path, dump->member->run->folder, error);
    if (status == 0)
        status = output_close(&output, write_slices(dump, &output, error), error);
    if (status < 0 || !dump->path)
        return status;
    if (dump->request->json)
        return print_description(dump, NULL);
    tell("wrote %s of epoch %" PRIu64 " to %s, as %s", format_size(dump->bytes).text,
         dump->contents.epoch->number, dump->path, dump->encoding->name);
    return 0;
}

int dump_member(const struct member_view *member, const struct request *request,
                struct error *error)
{
    struct dump dump = {.member = member, .request = request};
    const struct log_epoch *epoch;
    int status = choose_encoding(&dump, error);
    if (status == 0)
        status = pick_asked_epoch(member, request, &epoch, error);
    if (status == 0)
        status = contents_read(&dump.contents, member->log, epoch, error);
    if (status == 0)
        status = choose_slices(&dump, error);
    if (status == 0 && epoch->unrestorable)
        tell("epoch %" PRIu64
             " cannot be restored, so these bytes may not be what the GPU held: %s",
             epoch->number, epoch->unrestorable);
    if (status == 0)
        status = request->json && !dump.path ? dump_into_json(&dump, error)
                                             : dump_into_file(&dump, error);
    free(dump.slices.items);
    contents_release(&dump.contents);
    return status;
}
