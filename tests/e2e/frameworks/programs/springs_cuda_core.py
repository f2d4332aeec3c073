"""cuda.core swings a ring of masses on springs. It uses libraries made from PTX and from a cubin,
templates, module variables, the device's pool, two streams, pinned copies and a captured graph."""

import numpy as np
import steps
from cuda.core import (
    Device,
    LaunchConfig,
    LegacyPinnedMemoryResource,
    Program,
    ProgramOptions,
    launch,
)

MASSES, BINS, SUBSTEPS, TIME_STEP = 8192, 16, 2, 0.125
MOTION = """
__constant__ float stiffness[4] = {1.0f, 1.5f, 0.5f, 2.0f};
__device__ unsigned ticks;

template <typename T> __global__ void kick(T *speed, const T *place, unsigned count, T time)
{
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    T stretch = place[(i + 1) % count] + place[(i + count - 1) % count] - 2 * place[i];
    speed[i] += time * stiffness[(i + ticks) % 4] * stretch;
}

template <typename T> __global__ void drift(T *place, const T *speed, T time)
{
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    place[i] += time * speed[i];
    if (i == 0)
        ticks++;
}
"""
TALLY = """
extern "C" __global__ void tally(unsigned *bins, const float *speed)
{
    float size = fabsf(speed[blockIdx.x * blockDim.x + threadIdx.x]);
    atomicAdd(&bins[min((int)(size * 4), 15)], 1);
}
"""


def swing_with_numpy(place):
    speed, bins = np.zeros_like(place), np.zeros(BINS, np.int64)
    for tick in range(steps.COUNT * SUBSTEPS):
        stiffness = np.resize(np.roll(np.float32([1, 1.5, 0.5, 2]), -tick), MASSES)
        speed += TIME_STEP * stiffness * (np.roll(place, 1) + np.roll(place, -1) - 2 * place)
        place = place + TIME_STEP * speed
        if (tick + 1) % SUBSTEPS == 0:
            bins += np.bincount(np.minimum((abs(speed) * 4).astype(int), 15), minlength=BINS)
    return place, speed, bins


def compile_kernels(device):
    options = ProgramOptions(arch=f"sm_{device.arch}", lineinfo=True)
    names = "kick<float>", "drift<float>"
    motion = Program(MOTION, "c++", options).compile("ptx", name_expressions=names)
    tally = Program(TALLY, "c++", options).compile("cubin")
    return *map(motion.get_kernel, names), tally.get_kernel("tally")


def download(buffer, dtype, stream):
    pinned = LegacyPinnedMemoryResource().allocate(buffer.size, stream=stream)
    buffer.copy_to(pinned, stream=stream)
    stream.sync()
    return np.from_dlpack(pinned).view(dtype).copy()


def main():
    device = Device()
    device.set_current()
    mover, observer = device.create_stream(), device.create_stream()
    kick, drift, tally = compile_kernels(device)
    everywhere = LaunchConfig(grid=MASSES // 256, block=256)

    place, speed, bins = (device.allocate(4 * n, stream=mover) for n in (MASSES, MASSES, BINS))
    pinned = LegacyPinnedMemoryResource().allocate(place.size, stream=mover)
    initial = np.from_dlpack(pinned).view(np.float32)
    initial[:] = np.random.default_rng(4).standard_normal(MASSES)
    place.copy_from(pinned, stream=mover)
    speed.fill(0, stream=mover)
    bins.fill(0, stream=mover)

    builder = device.create_graph_builder().begin_building()
    for _ in range(SUBSTEPS):
        launch(builder, everywhere, kick, speed, place, np.uint32(MASSES), np.float32(TIME_STEP))
        launch(builder, everywhere, drift, place, speed, np.float32(TIME_STEP))
    swing = builder.end_building().complete()

    for step in steps.each():
        swing.launch(mover)
        sample = device.allocate(speed.size, stream=mover)
        sample.copy_from(speed, stream=mover)
        observer.wait(mover.record())
        launch(observer, everywhere, tally, bins, sample)
        sample.close(observer)
        counts = download(bins, np.uint32, observer)
        steps.report(step, *counts)

    places, speeds = download(place, np.float32, mover), download(speed, np.float32, mover)
    steps.report_state(places=places, speeds=speeds)
    expected_places, expected_speeds, expected_counts = swing_with_numpy(initial)
    np.testing.assert_allclose([places, speeds], [expected_places, expected_speeds], atol=1e-4)
    np.testing.assert_allclose(counts, expected_counts, atol=8)
    steps.report("agrees with NumPy")


main()
