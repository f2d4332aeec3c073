"""Numba's CUDA target plays the Game of Life, with a glider dropped in at each step, and keeps a
census. It uses constant and shared arrays, atomics, two streams, pinned copies and temporaries."""

import numpy as np
import steps
from numba import cuda, int32

SIDE, TILE = 96, 16
THREADS = TILE * TILE
LAUNCH = (SIDE // TILE, SIDE // TILE), (TILE, TILE)
NEXT_STATE = np.array([[n == 3 for n in range(9)], [n in (2, 3) for n in range(9)]], np.int32)
GLIDER = np.array([[0, 1, 0], [0, 0, 1], [1, 1, 1]], np.int32)


@cuda.jit(device=True)
def count_neighbours(ages, y, x):
    count = 0
    for down in range(-1, 2):
        for across in range(-1, 2):
            count += ages[(y + down + SIDE) % SIDE, (x + across + SIDE) % SIDE] > 0
    return count - (ages[y, x] > 0)


@cuda.jit
def advance(next_ages, ages):
    next_state = cuda.const.array_like(NEXT_STATE)
    x, y = cuda.grid(2)
    is_alive = next_state[int32(ages[y, x] > 0), count_neighbours(ages, y, x)]
    next_ages[y, x] = is_alive * (ages[y, x] + 1)


@cuda.jit
def take_census(census, oldest, ages):
    counts = cuda.shared.array(THREADS, int32)
    x, y = cuda.grid(2)
    thread = cuda.threadIdx.y * TILE + cuda.threadIdx.x
    counts[thread] = 0
    cuda.syncthreads()
    cuda.atomic.add(counts, ages[y, x], 1)
    cuda.syncthreads()
    if counts[thread]:
        cuda.atomic.add(census, thread, counts[thread])
    if ages[y, x] > oldest[y, x]:
        oldest[y, x] = ages[y, x]


@cuda.jit
def drop(patch, pattern):
    x, y = cuda.grid(2)
    patch[y, x] = pattern[y, x]


def patch_at(step):
    y, x = step * 11 % (SIDE - 3), step * 29 % (SIDE - 3)
    return np.s_[y : y + 3, x : x + 3]


def play_with_numpy(ages):
    census, oldest = np.zeros(THREADS, np.int64), np.zeros_like(ages)
    shifts = [(y, x) for y in (-1, 0, 1) for x in (-1, 0, 1) if y or x]
    for step in range(steps.COUNT):
        neighbours = sum(np.roll(ages > 0, shift, (0, 1)) for shift in shifts)
        ages = ((neighbours == 3) | (neighbours == 2) & (ages > 0)) * (ages + 1)
        ages[patch_at(step)] = np.rot90(GLIDER, step)
        census += np.bincount(ages.ravel(), minlength=census.size)
        oldest = np.maximum(oldest, ages)
    return {"ages": ages, "census": census, "oldest": oldest}


def main():
    player, counter = cuda.stream(), cuda.stream()
    initial = np.random.default_rng(3).integers(0, 2, (SIDE, SIDE), np.int32)
    ages = cuda.to_device(initial, stream=player)
    oldest = cuda.to_device(np.zeros_like(initial), stream=counter)
    census = cuda.to_device(np.zeros(THREADS, np.int32), stream=counter)
    pattern, counts = cuda.pinned_array_like(GLIDER), cuda.pinned_array(census.shape, np.int32)

    for step in steps.each():
        before, ages = ages, cuda.device_array_like(ages, stream=player)
        advance[*LAUNCH, player](ages, before)
        pattern[:] = np.rot90(GLIDER, step)
        drop[1, (3, 3), player](ages[patch_at(step)], cuda.to_device(pattern, stream=player))
        played = cuda.event(timing=False)
        played.record(player)
        played.wait(counter)
        take_census[*LAUNCH, counter](census, oldest, ages)
        census.copy_to_host(counts, stream=counter)
        counter.synchronize()
        steps.report(step, *counts[:6])

    state = {"ages": ages.copy_to_host(), "census": counts, "oldest": oldest.copy_to_host()}
    steps.report_state(**state)
    np.testing.assert_equal(state, play_with_numpy(initial))
    steps.report("agrees with NumPy")


main()
