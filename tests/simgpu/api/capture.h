/* Stream capture: work becomes the nodes of a graph, and what conflicts with that invalidates it.
 */
#ifndef PKFT_SIMGPU_CAPTURE_H
#define PKFT_SIMGPU_CAPTURE_H

#include "tests/simgpu/api/action.h"

/* A point in a capture: the nodes that work after it depends on. */
struct frontier {
    uint64_t capture_id; /* 0 for none */
    ARRAY(CUgraphNode) nodes;
};

/* These need a stream that is being captured. The action stays the caller's. */
CUresult capture_add(struct stream *stream, const struct action *action);
CUresult capture_node(struct stream *stream, const CUgraphNodeParams *given);
void capture_mark(const struct stream *stream, struct frontier *frontier);
/* Invalidates the stream's capture, and returns `why`. */
CUresult capture_spoil(const struct stream *stream, CUresult why);

/* Has any stream wait for a point in a capture, which draws it into that capture. */
CUresult capture_join(struct stream *stream, const struct frontier *frontier);

/* Each fails if the use conflicts with a capture, and invalidates that. */
CUresult capture_check_stream(const struct stream *stream);
CUresult capture_check_frontier(const struct frontier *frontier);
CUresult capture_check_context(const struct context *context);
CUresult capture_check_unsafe_call(void);

/* Before a stream is freed. */
void capture_forget_stream(struct stream *stream);

#endif
