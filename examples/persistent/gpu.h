/* The few steps with the Driver API that the examples share. A failure ends the program. */
#ifndef PKFT_EXAMPLES_PERSISTENT_GPU_H
#define PKFT_EXAMPLES_PERSISTENT_GPU_H

#include <cuda.h>
#include <stddef.h>
#include <stdint.h>

#define CHECK(call) gpu_check(call, #call)
void gpu_check(CUresult result, const char *call);

void gpu_open(void);
CUfunction gpu_load(const char *ptx, const char *name);

unsigned gpu_multiprocessors(void);
/* As many as the GPU holds at once. */
unsigned gpu_resident_blocks(CUfunction kernel, unsigned threads);

/* Zeroed memory on the host. */
void *gpu_host_bytes(size_t bytes);
/* Device memory with those bytes, or with zeros for NULL. */
void *gpu_upload(const void *contents, size_t bytes);
void gpu_download(void *to, const void *from, size_t bytes);
/* FNV-1a, of device memory. */
uint64_t gpu_hash(const void *from, size_t bytes);

#endif
