/* The kernels of the software GPU's own tests. Each takes two pointers and a number, so that one
 * helper launches them all. */
#define KERNEL(name)                                                                               \
    extern "C" __global__ void name([[maybe_unused]] volatile unsigned *first,                     \
                                    [[maybe_unused]] volatile unsigned *second,                    \
                                    [[maybe_unused]] unsigned number)

__device__ unsigned counter = 40;
__device__ volatile unsigned baton;
__constant__ unsigned step = 2;

static __device__ unsigned thread_number()
{
    return blockIdx.x * blockDim.x + threadIdx.x;
}

static __device__ unsigned count_in(volatile unsigned *word)
{
    return atomicAdd(const_cast<unsigned *>(word), 1);
}

static __device__ void sleep_until(const volatile unsigned *word, unsigned value)
{
    while (*word < value)
        __nanosleep(1000);
}

KERNEL(fill)
{
    first[thread_number()] = number + thread_number();
}

KERNEL(copy)
{
    first[thread_number()] = second[thread_number()];
}

KERNEL(advance)
{
    counter += step;
    *first = counter;
}

/* first[0] counts the entries that follow it. */
KERNEL(append)
{
    first[1 + count_in(first)] = number + blockIdx.x;
}

/* Says in second[block] that it runs, and stays until *first is set. */
KERNEL(hold)
{
    if (threadIdx.x == 0) {
        second[blockIdx.x] = 1;
        __threadfence_system();
        sleep_until(first, 1);
    }
    __syncthreads();
}

KERNEL(spin)
{
    while (*first == 0)
        continue;
}

KERNEL(deep_stack)
{
    volatile unsigned words[1024];
    words[number] = number;
    *first = words[number];
}

KERNEL(mismatched_barriers)
{
    if (threadIdx.x < 32)
        asm volatile("bar.sync 1, 64;");
    else
        asm volatile("bar.sync 2, 64;");
}

/* Each block waits until all have come, counting in the workspace that grid.sync() would use. */
KERNEL(meet)
{
    unsigned high, low;
    asm("mov.u32 %0, %%envreg1;" : "=r"(high));
    asm("mov.u32 %0, %%envreg2;" : "=r"(low));
    auto *arrivals = reinterpret_cast<volatile unsigned *>((unsigned long long)high << 32 | low);
    if (threadIdx.x == 0) {
        first[blockIdx.x] = 1;
        count_in(arrivals);
        sleep_until(arrivals, gridDim.x);
        first[blockIdx.x] = *arrivals;
    }
}

/* In each round all threads write `first`, one announces the round in second[0], and the host
 * answers in second[256]. `number` is the fence before the announcement: none, device or system. */
KERNEL(announce)
{
    for (unsigned round = 1; round <= 40; round++) {
        first[threadIdx.x] = round;
        __syncthreads();
        if (threadIdx.x == 0) {
            if (number == 1)
                __threadfence();
            if (number == 2)
                __threadfence_system();
            second[0] = round;
            sleep_until(&second[256], round);
        }
        __syncthreads();
    }
}

/* The same, but block 0 writes, and block 1 announces after a system fence. `number` says whether
 * block 0 passes its stores on with a device fence. */
KERNEL(relay)
{
    for (unsigned round = 1; round <= 40; round++) {
        if (blockIdx.x == 0)
            first[threadIdx.x] = round;
        __syncthreads();
        if (threadIdx.x == 0) {
            if (blockIdx.x == 0) {
                if (number == 1)
                    __threadfence();
                baton = round;
            } else {
                while (baton < round)
                    continue;
                __threadfence_system();
                second[0] = round;
            }
            sleep_until(&second[256], round);
        }
        __syncthreads();
    }
}

/* Writes single bytes of host memory, and reads the words that they are in at once. */
KERNEL(read_back)
{
    reinterpret_cast<volatile unsigned char *>(first)[4 * threadIdx.x + 1] = number;
    second[threadIdx.x] = first[threadIdx.x];
}
