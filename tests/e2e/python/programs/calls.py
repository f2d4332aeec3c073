"""Every method of a run, over two starts. Tensor has the methods of PyTorch's that pkft uses."""

import errno
import gc
import os
import signal
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import gpu
import numpy as np
import pkft
import pytest


class Tensor:
    dtype, device = "torch.float32", SimpleNamespace(type="cuda")

    def __init__(self, values):
        self.array, self.shape = gpu.Array.of(values), values.shape

    def data_ptr(self):
        return self.array.address.value

    def element_size(self):
        return 4

    def stride(self):
        return self.shape[1], 1


BLOCKS = np.arange(4 * 2048, dtype=np.float32).reshape(4, 2048)
run = pkft.open(keep_until_released=True)
gpu.start()
weights, cache = Tensor(BLOCKS + 1), gpu.Array(BLOCKS.shape)
seen = np.zeros(2, np.int32)


def protect(cache, tag="v1"):
    run.protect("cache", cache, pkft.Kind.DECLARED, tag, block_bytes=BLOCKS[0].nbytes)


def refuse_bad_input():
    with pytest.raises(pkft.Error, match="protected already"):
        run.protect("cache", gpu.Array((4,)))
    with pytest.raises(pkft.Error, match="cache"):
        run.protect_state("pair", [gpu.Array((4,)), cache[1]])
    with pytest.raises(pkft.Error, match="nothing was protected"):
        run.unprotect("pair")
    with pytest.raises(ValueError, match="holds no array"):
        run.protect_state("optimizer", {"state": {}, "lr": 1})
    with pytest.raises(ValueError, match=r"2 values .* s\.a\.b"):
        run.protect_state("s", {"a.b": seen, "a": {"b": seen}})
    with pytest.raises(ValueError, match="read-only"):
        run.protect("frozen", np.frombuffer(b"abcd", np.uint8))
    with pytest.raises(ValueError, match="host memory"):
        run.touch(seen)
    with pytest.raises(ValueError, match="a step must be"):
        run.commit(-1)
    with pytest.raises(pkft.WaitTimeoutError, match="step 9"):
        run.wait(9, 0.01)


def refuse_a_forked_child():
    if not (child := os.fork()):
        try:
            run.steps()
        except pkft.Error as error:
            os._exit(error.errno if type(error) is pkft.Error else 1)
        finally:
            os._exit(0)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == errno.ENOTSUP


def hold_arrays_while_they_are_protected():
    tensor = Tensor(BLOCKS)
    run.protect("passing", tensor)
    held = weakref.ref(tensor)
    del tensor
    gc.collect()
    held().array = gpu.Array(BLOCKS.shape)
    with pytest.raises(ValueError, match="passing: it has moved"):
        run.commit(1)
    run.unprotect("passing")
    gc.collect()
    assert not held()


def first_start():
    protect(cache)
    assert run.resume() is None
    refuse_bad_input()
    refuse_a_forked_child()
    hold_arrays_while_they_are_protected()
    run.discard(cache)
    with ThreadPoolExecutor(1) as other_thread:
        for step, block in enumerate(BLOCKS, start=1):
            cache[step - 1].upload(block)
            run.touch(cache[step - 1])
            seen[:] = step
            other_thread.submit(run.commit, step, f"blob {step}".encode()).result()
    run.wait(4, 300)
    run.release(2)
    os.kill(os.getpid(), signal.SIGKILL)


def second_start(steps):
    assert [step.step for step in steps][-3:] == [2, 3, 4]
    assert all(step.on_every_rank and 0 < step.wall_ns < time.time_ns() for step in steps)
    assert sorted(run.regions(3)) == [
        ("cache", "float32[4,2048] v1", BLOCKS.nbytes, pkft.Kind.DECLARED),
        ("model.weight", "float32[4,2048]", BLOCKS.nbytes, pkft.Kind.IMMUTABLE),
    ]
    other = gpu.Array((2, 2048))
    run.read("cache", other[0], offset=3 * BLOCKS[0].nbytes)
    np.testing.assert_array_equal(other.download(1)[0], BLOCKS[3])

    for wrong in (cache, "v2"), (gpu.Array((2048, 4)), "v1"):
        protect(*wrong)
        with pytest.raises(pkft.Error, match="cache") as refusal:
            run.resume()
        assert refusal.value.errno == errno.EILSEQ
        run.unprotect("cache")
    protect(cache)
    with pytest.raises(pkft.Error, match="77"):
        run.resume(77)
    assert run.resume(3) == (3, b"blob 3")
    np.testing.assert_array_equal(cache.download(3), BLOCKS[:3])
    assert list(seen) == [3, 3]
    run.close(finished=True)
    with pytest.raises(pkft.Error, match="the run is closed"):
        run.steps()


with run:
    model = SimpleNamespace(state_dict=lambda: {"weight": weights})
    run.protect_state("model", model, pkft.Kind.IMMUTABLE)
    run.protect("seen", seen)
    second_start(steps) if (steps := run.steps()) else first_start()
