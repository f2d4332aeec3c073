"""keeper.py MIB: a server reduced to a full cache, in which each step writes one token's 36 KiB.
It prints when pkft_resume returned, the software GPU's CPU time until then, and when each step
became durable, in nanoseconds."""

import itertools
import sys
import time

import gpu
import numpy as np
import pkft
from gpu_time import software_gpu_ns

SLOT_WORDS = 9 * 1024
STEP_SECONDS = 0.05


def contents(step):
    return np.random.default_rng(step).integers(0, 2**32, SLOT_WORDS, np.uint32)


def main():
    run = pkft.open()
    gpu.start()
    slots = (int(sys.argv[1]) << 20) // (4 * SLOT_WORDS)
    cache = gpu.Array((slots, SLOT_WORDS), np.uint32)
    run.protect("cache", cache, pkft.Kind.DECLARED, block_bytes=4 * SLOT_WORDS)
    resumed = run.resume()
    print(time.monotonic_ns(), software_gpu_ns(), flush=True)

    if resumed:
        assert np.array_equal(
            cache[resumed.step % slots].download(SLOT_WORDS), contents(resumed.step)
        )
    else:
        for slot in range(slots):
            cache[slot].upload(contents(2**32 + slot))
    for step in itertools.count(resumed.step + 1 if resumed else 1):
        cache[step % slots].upload(contents(step))
        run.commit(step)
        run.wait(step, 600)
        print(time.monotonic_ns(), "durable", flush=True)
        time.sleep(STEP_SECONDS)


if __name__ == "__main__":
    main()
