"""Triton runs a recurrent layer that attends to a growing cache of its own states. It uses tl.dot,
reductions, masks and atomics on two streams. cuda.core stands in for PyTorch's tensors."""

import numpy as np
import steps
import triton
import triton.language as tl
from cuda.core import Device, LegacyPinnedMemoryResource
from triton.backends.nvidia.driver import CudaDriver

ROWS, WIDTH, BLOCK_ROWS = 64, 32, 16


class StreamDriver(CudaDriver):
    """Without PyTorch, Triton's own driver knows only the default stream."""

    stream = None

    def _get_current_stream(self, device):
        return int(self.stream.handle)


class Tensor:
    """All that Triton asks of a tensor is its type and its address."""

    def __init__(self, array, stream):
        self.dtype = array.dtype
        self.pinned = LegacyPinnedMemoryResource().allocate(array.nbytes, stream=stream)
        self.host = np.from_dlpack(self.pinned).view(array.dtype).reshape(array.shape)
        self.host[:] = array
        self.buffer = stream.device.allocate(array.nbytes, stream=stream)
        self.buffer.copy_from(self.pinned, stream=stream)

    def data_ptr(self):
        return int(self.buffer.handle)

    def numpy(self, stream):
        self.buffer.copy_to(self.pinned, stream=stream)
        stream.sync()
        return self.host


@triton.jit
def project(state, weights, WIDTH: tl.constexpr, BLOCK_ROWS: tl.constexpr):
    columns = tl.arange(0, WIDTH)
    rows = tl.program_id(0) * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)
    tile = state + rows[:, None] * WIDTH + columns
    matrix = tl.load(weights + columns[:, None] * WIDTH + columns)
    product = tl.dot(tl.load(tile), matrix, input_precision="ieee")
    tl.store(tile, product * tl.rsqrt(tl.sum(product * product, 1, keep_dims=True) / WIDTH))


@triton.jit(do_not_specialize=["step"])
def attend(state, cache, step, WIDTH: tl.constexpr, STEPS: tl.constexpr):
    row, columns, times = tl.program_id(0), tl.arange(0, WIDTH), tl.arange(0, STEPS)
    history = cache + row * STEPS * WIDTH + columns
    query = tl.load(state + row * WIDTH + columns)
    keys = tl.load(history + times[:, None] * WIDTH, mask=times[:, None] < step, other=0)
    scores = tl.exp(tl.sum(keys * query, 1) / WIDTH)
    recalled = tl.sum(keys * scores[:, None], 0) / tl.sum(scores)
    tl.debug_barrier()
    tl.store(history + step * WIDTH, query)
    tl.store(state + row * WIDTH + columns, query + recalled)


@triton.jit
def vote(votes, state, WIDTH: tl.constexpr):
    row = tl.load(state + tl.program_id(0) * WIDTH + tl.arange(0, WIDTH))
    tl.atomic_add(votes + tl.argmax(row, 0), 1)


def attend_with_numpy(state, weights):
    cache, votes = np.zeros((ROWS, steps.COUNT, WIDTH)), np.zeros(WIDTH, np.int64)
    for step in range(steps.COUNT):
        query = state @ weights
        query /= np.sqrt(np.mean(query**2, 1, keepdims=True))
        scores = np.exp(np.einsum("rtw,rw->rt", cache, query) / WIDTH)
        state = query + np.einsum("rtw,rt->rw", cache, scores / scores.sum(1, keepdims=True))
        cache[:, step] = query
        votes += np.bincount(state.argmax(1), minlength=WIDTH)
    return state, cache, votes


def main():
    device = Device()
    device.set_current()
    model, observer = device.create_stream(), device.create_stream()
    driver = StreamDriver()
    triton.runtime.driver.set_active(driver)

    chance = np.random.default_rng(5)
    initial = chance.standard_normal((ROWS, WIDTH), np.float32)
    rotation = np.linalg.qr(chance.standard_normal((WIDTH, WIDTH))).Q.astype(np.float32)
    state, weights = Tensor(initial, model), Tensor(rotation, model)
    cache = Tensor(np.zeros((ROWS, steps.COUNT, WIDTH), np.float32), model)
    votes = Tensor(np.zeros(WIDTH, np.int32), observer)

    for step in steps.each():
        driver.stream = model
        project[(ROWS // BLOCK_ROWS,)](state, weights, WIDTH, BLOCK_ROWS)
        attend[(ROWS,)](state, cache, step, WIDTH, steps.COUNT)
        observer.wait(model)
        driver.stream = observer
        vote[(ROWS,)](votes, state, WIDTH, num_warps=1)
        steps.report(step, *votes.numpy(observer))

    steps.report_state(state=state.numpy(model), cache=cache.numpy(model))
    expected_state, expected_cache, expected_votes = attend_with_numpy(initial, rotation)
    np.testing.assert_allclose(state.host, expected_state, atol=1e-3)
    np.testing.assert_allclose(cache.host, expected_cache, atol=1e-3)
    np.testing.assert_allclose(votes.host, expected_votes, atol=1)
    steps.report("agrees with NumPy")


main()
