/* The call table as data, and the part of decoding that depends only on the row. */
#include "shim/api/wrapper.h"

#include <string.h>

HOT_THREAD_LOCAL enum row current_row;

/* It ends in _ptds or _ptsz. */
#define IS_PER_THREAD(text) ((text)[sizeof(text) - 6] == '_' && (text)[sizeof(text) - 5] == 'p')
#define FACTS(text, since)                                                                         \
    .symbol = (text), .version = (since), .is_per_thread = IS_PER_THREAD(text)

static const struct row_info rows[ROW_COUNT] = {
#define ROW(name, since) {FACTS(#name, since)},
#define WRAPPED(name, since, kind, function)                                                       \
    {FACTS(#name, since), .policy = (kind), .wrapper = (entry_point)(function)},
#define UNSUPPORTED(name, since, what)                                                             \
    {FACTS(#name, since), .policy = POLICY_UNSUPPORTED, .unsupported = (what)},
#include "shim/driver/table.def"
};

const struct row_info *row_info(enum row row)
{
    return &rows[row];
}

/* Threads that race store the same value. */
size_t row_name_length(enum row row)
{
    static uint8_t lengths[ROW_COUNT];
    uint8_t length = __atomic_load_n(&lengths[row], __ATOMIC_RELAXED);
    if (!length) {
        length = (uint8_t)strcspn(rows[row].symbol, "_");
        __atomic_store_n(&lengths[row], length, __ATOMIC_RELAXED);
    }
    return length;
}

static void start(struct call *call, const struct call_kind *kind, enum row row)
{
    /* An initialiser would clear only the union's first member, and the compiler's own memset is a
     * string instruction that takes several times as long as libc's. */
    explicit_bzero(call, sizeof *call);
    call->kind = kind;
    call->label.function = rows[row].symbol;
    call->label.function_length = row_name_length(row);
    call->real = driver.rows[row];
}

struct call call_of(const struct call_kind *kind)
{
    struct call call;
    start(&call, kind, current_row);
    return call;
}

void call_start_on(struct call *call, const struct call_kind *kind, CUstream stream)
{
    enum row row = current_row;
    start(call, kind, row);
    call->stream = stream ?: rows[row].is_per_thread ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
}

struct call call_on(const struct call_kind *kind, CUstream stream)
{
    struct call call;
    call_start_on(&call, kind, stream);
    return call;
}
