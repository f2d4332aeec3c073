/* pkft's regions mode: a program names the GPU memory that it wants to keep, commits it together
 * with a blob of its own host state, and gets both back after a crash.
 *
 *     pkft_open, before the first CUDA call unless PKFT_MODE=regions
 *     pkft_protect, for each region
 *     pkft_resume; -ENOENT means that this is a first start
 *     pkft_touch and pkft_commit, for each step
 *     pkft_close
 *
 * A function returns 0 or a negative errno, and pkft_error() then describes the cause. All may be
 * called from any thread, but not from a CUDA host callback. A structure starts with its own size,
 * so it can grow: set that to sizeof, and every field that you do not use to zero. docs/api.md has
 * each call's contract and errors. */
#ifndef PKFT_H
#define PKFT_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define PKFT_API __attribute__((visibility("default")))

/* As a step: the newest that every rank has; for pkft_wait and pkft_release, the last committed. */
#define PKFT_NEWEST UINT64_MAX

#define PKFT_MAX_BLOB_BYTES (UINT64_C(256) << 20)

struct pkft;
struct CUstream_st; /* what CUstream and cudaStream_t point to */

enum pkft_kind {
    /* Anything may write it. After a kernel that pkft cannot track, a commit scans all of it. */
    PKFT_MUTABLE = 0,
    /* Nothing writes it after the next commit or resume. It is not logged, and a resume checks that
     * it holds the same bytes. */
    PKFT_IMMUTABLE = 1,
    /* pkft_touch() names what untracked kernels write, so a commit never scans all of it. */
    PKFT_DECLARED = 2
};

enum pkft_open_flag {
    /* Every step is kept until pkft_release(), whatever PKFT_KEEP says. */
    PKFT_KEEP_UNTIL_RELEASED = 1,
    /* While a resumable kernel runs, pkft_commit() cuts at its next safepoint. After a resume from
     * such a step, the kernel's next launch goes on from there. */
    PKFT_INSIDE_KERNELS = 2
};

struct pkft_options {
    size_t size;
    const char *dir;  /* NULL: PKFT_DIR */
    const char *name; /* NULL: PKFT_NAME */
    uint64_t flags;   /* enum pkft_open_flag */
};

struct pkft_region {
    size_t size;
    const char *name; /* at most 255 bytes, and unique */
    const char *tag;  /* at most 255 bytes that a resume must match, or NULL */
    uint64_t address; /* in device memory */
    uint64_t length;
    uint64_t kind; /* enum pkft_kind */
    /* 0, or the size of the blocks in which it is written and freed, such as a KV block or an
     * adapter page. It only chooses the operators that scan the region. */
    uint64_t block_bytes;
};

struct pkft_step {
    size_t size;
    uint64_t step;
    uint64_t wall_ns; /* when it became durable, since 1970 */
    uint64_t blob_bytes;
    uint64_t on_every_rank; /* 1 or 0 */
};

enum pkft_close_flag {
    /* The work is done, so the next pkft_open() starts a new run. */
    PKFT_FINISHED = 1
};

/* Describes this thread's last failure. */
PKFT_API const char *pkft_error(void);

/* Joins this member's unfinished run, or starts one. `options` may be NULL. */
PKFT_API int pkft_open(const struct pkft_options *options, struct pkft **handle);
/* Waits, within a bound, until the last commit is durable. It frees the handle even if it fails. */
PKFT_API int pkft_close(struct pkft *handle, uint64_t flags);

PKFT_API int pkft_protect(struct pkft *handle, const struct pkft_region *region);
PKFT_API int pkft_unprotect(struct pkft *handle, const char *name);

/* The range may be written between the last commit and the next. */
PKFT_API int pkft_touch(struct pkft *handle, uint64_t address, uint64_t length);
/* The range is free. Until it is written again, a resume may give anything there. In a declared
 * region, a write that needs pkft_touch() and lacks it still breaks the promise. */
PKFT_API int pkft_discard(struct pkft *handle, uint64_t address, uint64_t length);

/* Cuts after the work that `stream` has been given; other streams run on. NULL is always the legacy
 * default stream. It waits for the step before to be durable, but not for this one. Steps rise. */
PKFT_API int pkft_commit(struct pkft *handle, struct CUstream_st *stream, uint64_t step,
                         const void *blob, size_t blob_bytes);
/* Waits until `step` or a later one is durable; -ETIMEDOUT if none is in time. */
PKFT_API int pkft_wait(struct pkft *handle, uint64_t step, uint64_t timeout_ms);

/* A result other than 0 ends the listing and is returned. The item lasts for the call. */
typedef int pkft_step_visitor(void *context, const struct pkft_step *step);
typedef int pkft_region_visitor(void *context, const struct pkft_region *region);

/* The steps that can be restored, oldest first, and the regions of one. They need no GPU. */
PKFT_API int pkft_steps(struct pkft *handle, pkft_step_visitor *visit, void *context);
PKFT_API int pkft_regions(struct pkft *handle, uint64_t step, pkft_region_visitor *visit,
                          void *context);
/* Steps before this one may go. */
PKFT_API int pkft_release(struct pkft *handle, uint64_t step);

/* Refills every region from `*step`, sets that to the step which it took, and gives its blob, which
 * the caller frees with free(). Under `pkft-restore --follow` it applies each step as the owner
 * commits it, and returns when this process has taken over. */
PKFT_API int pkft_resume(struct pkft *handle, uint64_t *step, void **blob, size_t *blob_bytes);
/* Copies part of a saved region to any device address, after the legacy default stream's work. */
PKFT_API int pkft_read(struct pkft *handle, uint64_t step, const char *name, uint64_t offset,
                       uint64_t length, uint64_t destination);

#ifdef __cplusplus
}
#endif

#endif
