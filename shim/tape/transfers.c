/* Walks the rows of copies that have one end in host memory. */
#include "shim/tape/transfers.h"

#include <string.h>

#include "common/checksum.h"
#include "common/util.h"

#define MAX_SEARCHED_BYTES (64 * KIB)

static bool uploads(const struct step *step)
{
    return step_is_upload(step) && !step->is_disabled;
}

static char *host_row(const struct copy *copy, const struct place *place, uint64_t row)
{
    return (char *)copy_row(copy, place, row);
}

uint64_t transfers_digest_uploads(const struct steps *steps)
{
    uint64_t digest = 0;
    for (size_t i = 0; i < steps->count; i++) {
        const struct copy *copy = &steps->items[i].copy;
        for (uint64_t row = 0; uploads(&steps->items[i]) && row < copy_rows(copy); row++)
            digest = checksum(host_row(copy, &copy->from, row), copy->width, digest);
    }
    return digest;
}

size_t transfer_answer_bytes(const struct step *step)
{
    return step_is_download(step) && !step->is_disabled ? copy_bytes(&step->copy) : 0;
}

size_t transfers_answer_bytes(const struct steps *steps)
{
    size_t bytes = 0;
    for (size_t i = 0; i < steps->count; i++)
        bytes += transfer_answer_bytes(&steps->items[i]);
    return bytes;
}

void transfer_gather(const struct step *step, char *part)
{
    const struct copy *copy = &step->copy;
    for (uint64_t row = 0; transfer_answer_bytes(step) && row < copy_rows(copy); row++)
        memcpy(part + row * copy->width, host_row(copy, &copy->to, row), copy->width);
}

void transfers_gather(const struct steps *steps, char *answer)
{
    for (size_t i = 0; i < steps->count; answer += transfer_answer_bytes(&steps->items[i++]))
        transfer_gather(&steps->items[i], answer);
}

void transfers_deliver(const struct steps *steps, const char *answer)
{
    for (size_t i = 0; i < steps->count; i++) {
        const struct step *step = &steps->items[i];
        const struct copy *copy = &step->copy;
        if (step->kind == STEP_CALLBACK)
            step->callback.function(step->callback.argument);
        for (uint64_t row = 0; transfer_answer_bytes(step) && row < copy_rows(copy);
             row++, answer += copy->width)
            memcpy(host_row(copy, &copy->to, row), answer, copy->width);
    }
}

static bool holds_word(const struct copy *copy, bool (*matches)(uint64_t word))
{
    for (uint64_t row = 0; row < copy_rows(copy); row++)
        for (uint64_t at = 0, word; at + sizeof word <= copy->width; at += sizeof word) {
            memcpy(&word, host_row(copy, &copy->from, row) + at, sizeof word);
            if (matches(word))
                return true;
        }
    return false;
}

bool transfers_upload_word(const struct steps *steps, bool (*matches)(uint64_t word))
{
    for (size_t i = 0; i < steps->count; i++) {
        const struct step *step = &steps->items[i];
        if (uploads(step) && copy_bytes(&step->copy) <= MAX_SEARCHED_BYTES &&
            holds_word(&step->copy, matches))
            return true;
    }
    return false;
}
