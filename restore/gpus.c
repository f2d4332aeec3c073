/* The tools load no driver, so all that they know of GPUs is what the shims put on the board. */
#include "restore/gpus.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/buffer.h"
#include "common/util.h"
#include "restore/text.h"

static const struct fault {
    uint64_t code; /* CUresult */
    const char *name;
    bool is_devices; /* if not, it is more often the program's own */
} faults[] = {
    {214, "an uncorrectable ECC error", true},
    {220, "an uncorrectable NVLink error", true},
    {226, "a contained hardware error", true},
    {700, "an illegal address", false},
    {702, "a launch timeout", false},
    {710, "a failed assertion", false},
    {714, "a stack error", false},
    {715, "an illegal instruction", false},
    {716, "a misaligned address", false},
    {719, "a launch failure", true},
    {911, "an error of an external device", true},
    {999, "an unknown error", true},
};

static const struct fault *find_fault(uint64_t code)
{
    static const struct fault other = {.name = "a sticky error"};
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        if (faults[i].code == code)
            return &faults[i];
    return &other;
}

const char *gpus_name_fault(uint64_t fault)
{
    return find_fault(fault)->name;
}

/* As CUDA_VISIBLE_DEVICES and nvidia-smi spell it. */
static void append_id(struct buffer *text, const struct gpu_id *id)
{
    buffer_printf(text, "GPU");
    for (size_t i = 0; i < sizeof id->uuid; i++)
        buffer_printf(text, "%s%02x", i == 0 || (i >= 4 && i <= 10 && i % 2 == 0) ? "-" : "",
                      id->uuid[i]);
}

static bool is_suspect(const struct gpus *gpus, const struct gpu_id *id)
{
    for (size_t i = 0; i < gpus->suspect_count; i++)
        if (memcmp(&gpus->suspects[i], id, sizeof *id) == 0)
            return true;
    return false;
}

/* An error that programs cause themselves counts against a GPU the second time. */
static bool accuse(struct gpus *gpus, const struct gpu_id *id, uint64_t fault)
{
    if (is_suspect(gpus, id))
        return true;
    if (gpus->suspect_count < BOARD_MAX_GPUS)
        gpus->suspects[gpus->suspect_count++] = *id;
    return find_fault(fault)->is_devices;
}

static void tell_exchange(const struct gpu_id *failed, const struct gpu_id *spare)
{
    struct buffer text = {0};
    append_id(&text, spare);
    buffer_printf(&text, " in place of ");
    append_id(&text, failed);
    tell("using %s", text.failed ? "another GPU" : text.bytes);
    buffer_release(&text);
}

/* The last spare is taken first: CUDA ends the list at a GPU that is gone, so the failed one should
 * stand as far back as it can. */
static bool exchange(struct gpus *gpus, struct gpu_id *order, size_t count, uint64_t used,
                     size_t failed)
{
    for (size_t spare = count; spare-- > 0;) {
        if (used >> spare & 1 || is_suspect(gpus, &order[spare]))
            continue;
        struct gpu_id id = order[failed];
        order[failed] = order[spare];
        order[spare] = id;
        tell_exchange(&id, &order[failed]);
        return true;
    }
    return false;
}

bool gpus_avoid_fault(struct gpus *gpus, const struct board *board)
{
    struct gpu_id order[BOARD_MAX_GPUS];
    size_t count = min_u64(board->gpu_count, BOARD_MAX_GPUS);
    memcpy(order, board->gpus, sizeof order);

    bool has_moved = false;
    for (size_t i = 0; i < count; i++)
        if (board->faulted_gpus >> i & 1 && accuse(gpus, &order[i], board->fault))
            has_moved |= exchange(gpus, order, count, board->used_gpus, i);
    if (has_moved) {
        memcpy(gpus->order, order, sizeof order);
        gpus->count = count;
    }
    return has_moved;
}

int gpus_export(const struct gpus *gpus)
{
    struct buffer list = {0};
    for (size_t i = 0; i < gpus->count; i++) {
        buffer_printf(&list, "%s", i ? "," : "");
        append_id(&list, &gpus->order[i]);
    }
    bool has_failed =
        list.failed || (list.bytes && setenv(VISIBLE_GPUS_VARIABLE, list.bytes, 1) < 0);
    buffer_release(&list);
    return has_failed ? -ENOMEM : 0;
}
