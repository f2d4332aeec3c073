/* pkft.h's entry points. They check their arguments, and bring the runtime its lock. */
#include <dlfcn.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "shim/runtime/gate.h"
#include "shim/runtime/regions.h"
#include "shim/runtime/session.h"

static __thread struct error error;

const char *pkft_error(void)
{
    return error.text;
}

#define INVALID(...) error_set(&error, -EINVAL, __VA_ARGS__)

/* As for an intercepted call, pkft's own calls are made in relaxed capture mode. */
struct visit {
    int saved_errno;
    bool is_locked, is_claimed, is_relaxed;
    CUstreamCaptureMode mode;
};

enum access {
    SHARED,
    EXCLUSIVE
};

static int lock(struct visit *visit)
{
    *visit = (struct visit){.saved_errno = errno, .mode = CU_STREAM_CAPTURE_MODE_RELAXED};
    if (session_is_forked())
        return error_set(&error, -ENOTSUP, "a child that was forked after cuInit cannot use pkft");
    runtime_lock();
    visit->is_locked = true;
    return 0;
}

static int claim(struct visit *visit)
{
    int status = regions_claim(&error);
    visit->is_claimed = status == 0;
    return status;
}

static int check_handle(const struct pkft *handle)
{
    if (handle == &regions.handle && handle->standing != STANDING_CLOSED)
        return 0;
    return INVALID("the handle is not one that is open");
}

static int enter(struct visit *visit, const struct pkft *handle, enum access access)
{
    int status = lock(visit) ?: check_handle(handle);
    if (status == 0 && access == EXCLUSIVE)
        status = claim(visit) ?: check_handle(handle);
    return status;
}

/* For a call that may use the driver. */
static int relax(struct visit *visit)
{
    driver_load();
    visit->is_relaxed = driver.cuThreadExchangeStreamCaptureMode(&visit->mode) == CUDA_SUCCESS;
    return 0;
}

static int leave(struct visit *visit, int status)
{
    if (visit->is_relaxed)
        driver.cuThreadExchangeStreamCaptureMode(&visit->mode);
    if (visit->is_claimed)
        regions_unclaim();
    if (visit->is_locked)
        runtime_unlock();
    errno = visit->saved_errno;
    return status;
}

/* The sizes that they had in the first release, which must be accepted for ever. */
#define SIZE_UP_TO(type, field) (offsetof(type, field) + sizeof((type *)0)->field)
#define LEAST_OPTIONS_SIZE SIZE_UP_TO(struct pkft_options, flags)
#define LEAST_REGION_SIZE SIZE_UP_TO(struct pkft_region, block_bytes)

/* Takes a structure of an older or a newer release, if that uses no field that this one lacks. */
static int take_structure(void *own, size_t own_size, const void *given, size_t least_size)
{
    size_t size;
    memcpy(&size, given, sizeof size);
    if (size < least_size || size > PAGE_BYTES)
        return INVALID("a structure's size is %zu; set it to its sizeof", size);
    for (size_t at = own_size; at < size; at++)
        if (((const char *)given)[at])
            return error_set(&error, -ENOTSUP,
                             "a structure has a field that needs a newer libpkft");
    memcpy(own, given, min_u64(size, own_size));
    return 0;
}

static int check_flags(uint64_t flags, uint64_t known)
{
    return flags & ~known ? INVALID("the flags %#" PRIx64 " are unknown", flags & ~known) : 0;
}

static int check_range(uint64_t start, uint64_t length)
{
    return start + length < start
               ? INVALID("%" PRIu64 " bytes from %#" PRIx64 " are too many", length, start)
               : 0;
}

static bool program_finds_ours(const char *symbol)
{
    Dl_info own, found;
    int saved_errno = errno;
    void *program = dlopen(NULL, RTLD_LAZY);
    bool is_ours = dladdr((const void *)program_finds_ours, &own) &&
                   dladdr(real_dlsym()(program, symbol), &found) &&
                   own.dli_fbase == found.dli_fbase;
    dlclose(program);
    errno = saved_errno;
    return is_ours;
}

static int check_interposition(void)
{
    if (program_finds_ours("dlsym") && program_finds_ours("cuInit"))
        return 0;
    return error_set(&error, -ENOTSUP,
                     "pkft does not see this program's CUDA calls; start it with pkft-run or "
                     "LD_PRELOAD=libpkft.so, or link -lpkft before -lcuda");
}

static int choose_mode(void)
{
    if (session_open_for_regions())
        return 0;
    return error_set(&error, -EALREADY,
                     "pkft_open has come after the first CUDA call; call it earlier, or set "
                     "PKFT_MODE=regions");
}

int pkft_open(const struct pkft_options *options, struct pkft **handle)
{
    struct pkft_options own = {0};
    if (!handle)
        return INVALID("pkft_open has nowhere to put the handle");
    *handle = NULL;
    int status = (options ? take_structure(&own, sizeof own, options, LEAST_OPTIONS_SIZE) : 0)
                     ?: check_flags(own.flags, PKFT_KEEP_UNTIL_RELEASED | PKFT_INSIDE_KERNELS) ?: check_interposition();
    if (status < 0)
        return status;

    struct visit visit;
    status = lock(&visit) ?: choose_mode() ?: claim(&visit) ?: regions_open(&own, &error);
    *handle = status == 0 ? &regions.handle : NULL;
    return leave(&visit, status);
}

int pkft_close(struct pkft *handle, uint64_t flags)
{
    struct visit visit;
    int status = enter(&visit, handle, EXCLUSIVE) ?: relax(&visit);
    if (status == 0) {
        bool are_known = !(flags & ~(uint64_t)PKFT_FINISHED);
        status = regions_close(are_known ? flags : 0, &error) ?: check_flags(flags, PKFT_FINISHED);
    }
    return leave(&visit, status);
}

static int check_name(const char *name)
{
    if (!name || !*name || strnlen(name, REGION_TEXT_BYTES) == REGION_TEXT_BYTES)
        return INVALID("a region needs a name of 1 to %d bytes", REGION_TEXT_BYTES - 1);
    return 0;
}

static int check_region(const struct pkft_region *region)
{
    if (region->tag && strnlen(region->tag, REGION_TEXT_BYTES) == REGION_TEXT_BYTES)
        return INVALID("the tag of region \"%s\" has more than %d bytes", region->name,
                       REGION_TEXT_BYTES - 1);
    if (region->kind > PKFT_DECLARED)
        return INVALID("region \"%s\" has the unknown kind %" PRIu64, region->name, region->kind);
    if (region->length == 0)
        return INVALID("region \"%s\" is empty", region->name);
    return check_range(region->address, region->length);
}

int pkft_protect(struct pkft *handle, const struct pkft_region *region)
{
    struct pkft_region own = {0};
    struct visit visit;
    if (!region)
        return INVALID("pkft_protect was given no region");
    return leave(&visit, enter(&visit, handle, EXCLUSIVE)
                     ?: take_structure(&own, sizeof own, region, LEAST_REGION_SIZE)
                     ?: check_name(own.name) ?: check_region(&own) ?: relax(&visit)
                     ?: regions_protect(&own, &error));
}

int pkft_unprotect(struct pkft *handle, const char *name)
{
    struct visit visit;
    return leave(&visit, enter(&visit, handle, EXCLUSIVE) ?: check_name(name) ?: relax(&visit)
                             ?: regions_unprotect(name, &error));
}

int pkft_touch(struct pkft *handle, uint64_t address, uint64_t length)
{
    struct visit visit;
    return leave(&visit, enter(&visit, handle, SHARED) ?: check_range(address, length)
                             ?: regions_touch((struct range){address, address + length}, &error));
}

int pkft_discard(struct pkft *handle, uint64_t address, uint64_t length)
{
    struct visit visit;
    return leave(&visit, enter(&visit, handle, SHARED) ?: check_range(address, length)
                             ?: regions_discard((struct range){address, address + length}, &error));
}

int pkft_commit(struct pkft *handle, struct CUstream_st *stream, uint64_t step, const void *blob,
                size_t blob_bytes)
{
    struct visit visit;
    if (blob_bytes > PKFT_MAX_BLOB_BYTES || (blob_bytes && !blob))
        return INVALID("a blob needs an address, and can have at most %" PRIu64 " bytes",
                       PKFT_MAX_BLOB_BYTES);
    return leave(&visit, enter(&visit, handle, EXCLUSIVE) ?: relax(&visit)
                             ?: regions_commit(stream, step, blob, blob_bytes, &error));
}

int pkft_wait(struct pkft *handle, uint64_t step, uint64_t timeout_ms)
{
    struct visit visit;
    uint64_t limit_ns = min_u64(timeout_ms, UINT64_MAX / MILLISECOND) * MILLISECOND;
    return leave(&visit, enter(&visit, handle, SHARED) ?: relax(&visit) ?: regions_wait(step, limit_ns, &error));
}

/* A visitor runs without the lock, so it may call pkft and CUDA. */
int pkft_steps(struct pkft *handle, pkft_step_visitor *visit_step, void *context)
{
    struct visit visit;
    struct step_list steps = {0};
    if (!visit_step)
        return INVALID("pkft_steps was given no visitor");
    int status = leave(&visit, enter(&visit, handle, EXCLUSIVE) ?: regions_steps(&steps, &error));
    for (size_t i = 0; i < steps.list.count && status == 0; i++)
        status = visit_step(context, &steps.list.items[i]);
    free(steps.list.items);
    return status;
}

int pkft_regions(struct pkft *handle, uint64_t step, pkft_region_visitor *visit_region,
                 void *context)
{
    struct visit visit;
    struct log_region *saved = NULL;
    size_t count = 0;
    if (!visit_region)
        return INVALID("pkft_regions was given no visitor");
    int status = leave(&visit, enter(&visit, handle, EXCLUSIVE)
                                   ?: regions_saved(step, &saved, &count, &error));
    for (size_t i = 0; i < count && status == 0; i++) {
        struct pkft_region region = {.size = sizeof region,
                                     .name = saved[i].name,
                                     .tag = saved[i].tag,
                                     .length = saved[i].length,
                                     .kind = saved[i].kind};
        status = visit_region(context, &region);
    }
    free(saved);
    return status;
}

int pkft_release(struct pkft *handle, uint64_t step)
{
    struct visit visit;
    return leave(&visit, enter(&visit, handle, SHARED) ?: regions_release(step, &error));
}

int pkft_resume(struct pkft *handle, uint64_t *step, void **blob, size_t *blob_bytes)
{
    struct visit visit;
    struct buffer saved = {0};
    uint64_t chosen = step ? *step : PKFT_NEWEST;
    int status = leave(&visit, enter(&visit, handle, EXCLUSIVE) ?: relax(&visit)
                                   ?: regions_resume(&chosen, &saved, &error));
    if (status == 0 && step)
        *step = chosen;
    if (blob_bytes)
        *blob_bytes = status == 0 ? saved.length : 0;
    if (status < 0 || !blob || saved.length == 0)
        buffer_release(&saved);
    if (blob)
        *blob = saved.bytes;
    return status;
}

int pkft_read(struct pkft *handle, uint64_t step, const char *name, uint64_t offset,
              uint64_t length, uint64_t destination)
{
    struct visit visit;
    return leave(&visit, enter(&visit, handle, EXCLUSIVE) ?: check_name(name)
                     ?: check_range(offset, length) ?: check_range(destination, length) ?: relax(&visit)
                     ?: regions_read(step, name, (struct range){offset, offset + length}, destination, &error));
}
