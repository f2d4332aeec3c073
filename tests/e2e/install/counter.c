/* Counts its starts in GPU memory, with only pkft's installed header. It prints the count. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include <pkft.h>

/* The machine may have no CUDA toolkit. */
int cuInit(unsigned flags);
int cuDevicePrimaryCtxRetain(void **context, int device);
int cuCtxSetCurrent(void *context);
int cuMemAlloc_v2(uint64_t *address, size_t bytes);
int cuMemcpyHtoD_v2(uint64_t to, const void *from, size_t bytes);
int cuMemcpyDtoH_v2(void *to, uint64_t from, size_t bytes);

static void check(int status)
{
    if (status == 0)
        return;
    fprintf(stderr, "counter: %d: %s\n", status, pkft_error());
    exit(1);
}

int main(void)
{
    struct pkft *pkft;
    void *context, *blob = NULL;
    uint64_t count = 0, step = PKFT_NEWEST;
    size_t blob_bytes;
    struct pkft_region region = {.size = sizeof region, .name = "count", .length = sizeof count};
    check(pkft_open(NULL, &pkft));
    check(cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context) ||
          cuMemAlloc_v2(&region.address, sizeof count));
    check(pkft_protect(pkft, &region));

    int status = pkft_resume(pkft, &step, &blob, &blob_bytes);
    if (status != -ENOENT)
        check(status || cuMemcpyDtoH_v2(&count, region.address, sizeof count));
    free(blob);
    count++;
    check(cuMemcpyHtoD_v2(region.address, &count, sizeof count));
    check(pkft_commit(pkft, NULL, count, NULL, 0));
    check(pkft_close(pkft, 0));
    printf("%d\n", (int)count);
    return 0;
}
