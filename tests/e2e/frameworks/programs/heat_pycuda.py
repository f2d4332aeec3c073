"""PyCUDA spreads heat over a plate from a moving source, and adds up each cell's exposure. It uses
pitched and pooled memory, module variables, GPUArray, two streams and page-locked copies."""

import numpy as np
import pycuda.autoinit  # noqa: F401
import steps
from pycuda import driver, gpuarray
from pycuda.compiler import SourceModule
from pycuda.elementwise import ElementwiseKernel
from pycuda.tools import DeviceMemoryPool

WIDTH, HEIGHT = 100, 96
SOURCE = """
__constant__ float conductivity[2];
__device__ unsigned ticks;
__device__ unsigned hot_cells;

__global__ void diffuse(float *next, const float *now, int pitch, int width, int height)
{
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width)
        return;
    const float *row = now + y * pitch;
    float across = row[(x + 1) % width] + row[(x + width - 1) % width] - 2 * row[x];
    float down = now[(y + 1) % height * pitch + x] + now[(y + height - 1) % height * pitch + x];
    float heat = row[x] + conductivity[0] * across + conductivity[1] * (down - 2 * row[x]);
    next[y * pitch + x] = heat;
    if (heat > 2)
        atomicAdd(&hot_cells, 1);
}

__global__ void heat_one_cell(float *plate, int pitch, int width, int height)
{
    ticks++;
    plate[ticks * 7 % height * pitch + ticks * 13 % width] += 64;
}
"""


def conductivity_at(step):
    return np.array([0.2, 0.05 * (1 + step // 10)], np.float32)


def heat_with_numpy(plate):
    exposure, hot_cells = np.zeros_like(plate), 0
    for step in range(steps.COUNT):
        across, down = (np.roll(plate, 1, a) + np.roll(plate, -1, a) - 2 * plate for a in (1, 0))
        plate = plate + conductivity_at(step)[0] * across + conductivity_at(step)[1] * down
        hot_cells += np.count_nonzero(plate > 2)
        plate[(step + 1) * 7 % HEIGHT, (step + 1) * 13 % WIDTH] += 64
        exposure += plate * plate
    return plate, exposure, hot_cells


def rows_copy(source_pitch, target_pitch):
    copy = driver.Memcpy2D()
    copy.src_pitch, copy.dst_pitch = source_pitch, target_pitch
    copy.width_in_bytes, copy.height = 4 * WIDTH, HEIGHT
    return copy


def main():
    module = SourceModule(SOURCE)
    diffuse = module.get_function("diffuse")
    heat_one_cell = module.get_function("heat_one_cell").prepare("Piii")
    expose = ElementwiseKernel("float *sum, float *heat", "sum[i] += heat[i] * heat[i]", "expose")
    solver, observer, pool = driver.Stream(), driver.Stream(), DeviceMemoryPool()

    initial = np.random.default_rng(2).random((HEIGHT, WIDTH), np.float32)
    (now, pitch), (after, _) = (driver.mem_alloc_pitch(4 * WIDTH, HEIGHT, 4) for _ in range(2))
    shape = np.array([pitch // 4, WIDTH, HEIGHT], np.int32)
    upload = rows_copy(4 * WIDTH, pitch)
    upload.set_src_host(initial)
    upload.set_dst_device(now)
    upload(aligned=True)
    exposure = gpuarray.zeros(initial.shape, np.float32, allocator=pool.allocate)
    hot_cells = driver.pagelocked_empty(1, np.uint32)

    for step in steps.each():
        if step % 10 == 0:
            driver.memcpy_htod(module.get_global("conductivity")[0], conductivity_at(step))
        diffuse(after, now, *shape, block=(32, 4, 1), grid=(4, HEIGHT // 4), stream=solver)
        heat_one_cell.prepared_async_call((1, 1), (1, 1, 1), solver, after, *shape)
        now, after = after, now
        observer.wait_for_event(driver.Event().record(solver))
        driver.memcpy_dtoh_async(hot_cells, module.get_global("hot_cells")[0], solver)

        plate = gpuarray.empty_like(exposure)
        pack = rows_copy(pitch, 4 * WIDTH)
        pack.set_src_device(now)
        pack.set_dst_device(plate.gpudata)
        pack(observer)
        expose(exposure, plate, stream=observer)
        total = gpuarray.sum(exposure, stream=observer).get()
        solver.synchronize()
        steps.report(step, total, hot_cells[0])

    steps.report_state(plate=plate.get(), exposure=exposure.get())
    expected_plate, expected_exposure, expected_hot_cells = heat_with_numpy(initial)
    np.testing.assert_allclose(plate.get(), expected_plate, rtol=1e-4)
    np.testing.assert_allclose(exposure.get(), expected_exposure, rtol=1e-4)
    np.testing.assert_allclose(hot_cells[0], expected_hot_cells, atol=2)
    steps.report("agrees with NumPy")


main()
