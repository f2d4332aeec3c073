/* What all wrappers share. One wrapper serves every row of the call table that has its signature;
 * the row that the program came through says which entry point, and which default stream, is meant.
 */
#ifndef PKFT_SHIM_API_WRAPPER_H
#define PKFT_SHIM_API_WRAPPER_H

#include "shim/objects/threads.h"
#include "shim/runtime/call.h"

enum policy {
    POLICY_PASS,
    POLICY_OBJECT,
    POLICY_WORK,
    POLICY_OBSERVE,
    POLICY_UNSUPPORTED
};

struct row_info {
    const char *symbol;
    int version; /* the first that cuGetProcAddress gives it for */
    enum policy policy;
    entry_point wrapper;
    const char *unsupported; /* what the call does */

    bool is_per_thread;
};

/* The row of the call that this thread is making. */
extern HOT_THREAD_LOCAL enum row current_row;
const struct row_info *row_info(enum row row);
/* Of its symbol without the suffixes for ABI and default stream. */
size_t row_name_length(enum row row);

/* Declares the wrappers, and so holds each to the signature of every row that names it. */
#define ROW(symbol, version)
#define WRAPPED(symbol, version, policy, wrapper) __typeof__(symbol)(wrapper);
#include "shim/driver/table.def"

struct call call_of(const struct call_kind *kind);
/* `stream` may be NULL, for the row's default stream. */
struct call call_on(const struct call_kind *kind, CUstream stream);
/* The same in place, since copying a call takes a third of a launch's time. */
void call_start_on(struct call *call, const struct call_kind *kind, CUstream stream);

/* The body of a wrapper. The arguments are read after runtime_begin(), which may change them. */
#define FORWARD(call, wrapper, ...)                                                                \
    ({                                                                                             \
        if (runtime_begin(call))                                                                   \
            (call)->result = ((__typeof__(wrapper) *)(call)->real)(__VA_ARGS__);                   \
        runtime_end(call);                                                                         \
    })

#endif
