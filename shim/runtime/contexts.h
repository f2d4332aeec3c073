/* The contexts that pkft protects. The lock is held. */
#ifndef PKFT_SHIM_RUNTIME_CONTEXTS_H
#define PKFT_SHIM_RUNTIME_CONTEXTS_H

#include "shim/runtime/state.h"

/* NOLINTBEGIN(bugprone-macro-parentheses): the argument is declared */
#define FOR_EACH_CONTEXT(each)                                                                     \
    for (struct context *each = context_after(NULL); each; (each) = context_after(each))
/* NOLINTEND(bugprone-macro-parentheses) */
struct context *context_after(struct context *previous);

/* The thread's current context, or NULL. */
CUcontext current_handle(void);
/* The stream's context, or NULL. */
CUcontext handle_of_stream(CUstream stream);

/* Sets a context up at its first use. NULL if the handle is NULL or protection has ended. */
struct context *context_get(CUcontext handle);
/* The same for a stream's context, which need not be current. With NULL, the current one. */
struct context *context_of_stream(CUstream stream);
/* For mapped and pooled memory, which has no context of its own: one on that GPU, or NULL. */
struct context *context_on(CUdevice device);

/* 0 if no stream of any context has work, -EAGAIN if some have, or the GPU's error. */
int contexts_poll(struct error *error);

/* For a paused call that is about to take memory from under the executor. */
void contexts_await_lease_end(void);

/* Stops protecting an extent and removes it. */
void context_drop_extent(struct extent *extent);

#endif
