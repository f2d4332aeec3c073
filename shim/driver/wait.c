/* Polling with back-off. */
#include "shim/driver/wait.h"

#include <errno.h>
#include <sched.h>

#include "common/units.h"
#include "common/util.h"

bool patience_pause(const struct patience *patience)
{
    uint64_t waited = clock_now_ns() - patience->started_ns;
    if (waited >= patience->limit_ns)
        return false;
    /* The shortest sleep lasts about 50 microseconds, which a quick cut cannot afford. */
    if (waited < 100 * MICROSECOND)
        sched_yield();
    else
        clock_sleep_ns(min_u64(waited / 8, MILLISECOND));
    return true;
}

int wait_for_stream(CUstream stream, struct error *error)
{
    struct patience patience = patience_for(STUCK_NS);
    CUresult result;
    while ((result = driver.cuStreamQuery(stream)) == CUDA_ERROR_NOT_READY)
        if (!patience_pause(&patience))
            return error_set(error, -ETIMEDOUT, "pkft's kernels did not finish within %s",
                             format_duration(STUCK_NS).text);
    return driver_check(result, "cuStreamQuery", error);
}
