/* The call table as data, and the part of decoding that depends only on the row. */
#include "shim/api/wrapper.h"

#include <string.h>

__thread enum row current_row;

static const struct row_info rows[ROW_COUNT] = {
#define ROW(name, since) {.symbol = #name, .version = (since)},
#define WRAPPED(name, since, kind, function)                                                       \
    {.symbol = #name, .version = (since), .policy = (kind), .wrapper = (entry_point)(function)},
#define UNSUPPORTED(name, since, what)                                                             \
    {.symbol = #name, .version = (since), .policy = POLICY_UNSUPPORTED, .unsupported = (what)},
#include "shim/driver/table.def"
};

struct row_info row_info(enum row row)
{
    struct row_info info = rows[row];
    const char *suffixes = strchrnul(info.symbol, '_');
    info.name_length = (size_t)(suffixes - info.symbol);
    info.is_per_thread = *suffixes && strrchr(suffixes, '_')[1] == 'p'; /* _ptds or _ptsz */
    return info;
}

struct call call_of(const struct call_kind *kind)
{
    struct row_info info = row_info(current_row);
    struct call call;
    memset(&call, 0, sizeof call); /* an initialiser would clear only the union's first member */
    call.kind = kind;
    call.label = (struct label){.function = info.symbol, .function_length = info.name_length};
    call.real = driver.rows[current_row];
    return call;
}

struct call call_on(const struct call_kind *kind, CUstream stream)
{
    struct call call = call_of(kind);
    call.stream = stream
                      ?: row_info(current_row).is_per_thread ? CU_STREAM_PER_THREAD
                                                             : CU_STREAM_LEGACY;
    return call;
}
