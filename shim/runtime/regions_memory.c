/* The calls that name memory: protect, unprotect, touch and discard. */
#include <errno.h>
#include <inttypes.h>

#include "shim/regions/placement.h"
#include "shim/runtime/contexts.h"
#include "shim/runtime/loss.h"
#include "shim/runtime/regions.h"

static struct pkft *const handle = &regions.handle;

int regions_find_context(struct range range, struct context **context, struct error *error)
{
    struct placement placement;
    int status = placement_find(range.start, &placement, error);
    if (status != 0)
        return status;
    *context = placement.context ? context_get(placement.context) : context_on(placement.device);
    if (!*context)
        return regions_check_protection(error)
                   ?: error_set(error, -EINVAL, "GPU %d has no context in use; make one current",
                                placement.device);
    driver_enter((*context)->handle);
    status = placement_check_range(range, error);
    driver_leave();
    return status;
}

int regions_protect(const struct pkft_region *region, struct error *error)
{
    struct context *context;
    struct range range = {region->address, region->address + region->length};
    int status = regions_check_protection(error) ?: regions_find_context(range, &context, error);
    if (status != 0)
        return error_set(error, status, "cannot protect region \"%s\": %s", region->name,
                         error->text);
    if (regions_undiscard(range) < 0)
        return error_no_memory(error);
    return table_add(&handle->table, region, context->slot, error);
}

int regions_unprotect(const char *name, struct error *error)
{
    struct region *region = table_find(&handle->table, name);
    if (!region)
        return error_set(error, -ESRCH, "no region \"%s\" is protected", name);
    keep_protection_if_stored(table_remove(&handle->table, region));
    regions_await_lease_end();
    return 0;
}

int regions_undiscard(struct range range)
{
    return ranges_remove(&handle->discarded, range)
               ?: ranges_remove(&runtime.epochs.discarded, range);
}

static int check_is_protected(struct range range, struct error *error)
{
    if (extents_cover(&handle->table.extents, range))
        return 0;
    return error_set(error, -EINVAL,
                     "the %" PRIu64 " bytes at %#" PRIx64 " are not all in protected regions",
                     range.end - range.start, range.start);
}

/* A touch that comes while a commit waits may be for that commit's work or for the next's. */
int regions_touch(struct range range, struct error *error)
{
    int status = check_is_protected(range, error);
    if (status < 0 || range.start == range.end)
        return status;
    if (regions_undiscard(range) < 0 || ranges_add(&handle->touched, range) < 0 ||
        (handle->is_committing && ranges_add(&runtime.epochs.written.ranges, range) < 0))
        return error_no_memory(error);
    return 0;
}

int regions_discard(struct range range, struct error *error)
{
    int status = check_is_protected(range, error);
    if (status < 0 || range.start == range.end)
        return status;
    return ranges_add(&handle->discarded, range) < 0 ? error_no_memory(error) : 0;
}
