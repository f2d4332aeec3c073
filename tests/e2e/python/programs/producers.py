"""Keeps arrays of Numba, cuda.core, tinygrad and NumPy in one nested state. A first start commits
them and dies; the next finds them again, at other addresses."""

import gc
import os
import signal
import weakref

os.environ["DEV"] = "CUDA"

import numpy as np
import pkft
import pytest

run = pkft.open()

from cuda.core import Device  # noqa: E402
from cuda.core.utils import StridedMemoryView  # noqa: E402
from numba import cuda  # noqa: E402
from tinygrad import Tensor  # noqa: E402

chance = np.random.default_rng(1)
VALUES = {
    "matrix": chance.normal(size=(40, 50)).astype(np.float32),
    "fortran": np.asfortranarray(chance.normal(size=(3, 5))),
    "flags": chance.random(7) < 0.5,
    "half": chance.normal(size=(2, 3)).astype(np.float16),
    "buffer": chance.integers(0, 100, 5000, np.int8),
    "tiny": chance.normal(size=1500).astype(np.float32),
}

on_gpu = {name: cuda.to_device(np.zeros_like(VALUES[name])) for name in list(VALUES)[:4]}
stream = cuda.stream()
Device().set_current()
core_stream = Device().create_stream()
buffer = Device().allocate(5000, stream=core_stream)
core_stream.sync()
on_gpu["buffer"] = cuda.from_cuda_array_interface(
    {"version": 3, "shape": (5000,), "typestr": "|i1", "data": (int(buffer.handle), False)}
)
count = np.zeros((), np.int64)

plain = run.protect_state(
    "state",
    {
        "row": on_gpu["matrix"][3],
        "column": on_gpu["matrix"][:, 2],
        "matrix": on_gpu["matrix"],
        "tied": on_gpu["matrix"],
        "moments": {0: (on_gpu["fortran"], on_gpu["flags"], count)},
        "half": StridedMemoryView.from_cuda_array_interface(on_gpu["half"], stream_ptr=-1),
        "buffer": buffer,
        "groups": [{"lr": 0.5, "betas": (np.float32(0.5), None)}],
    },
)
assert plain == {
    "state.groups.0.lr": 0.5,
    "state.groups.0.betas.0": 0.5,
    "state.groups.0.betas.1": None,
}

# tinygrad offers no protocol, and has a context of its own.
tiny = Tensor(np.zeros(1500, np.float32)).realize()
with pytest.raises(TypeError, match=r"t\.x: a Tensor has no .* give a pkft\.Span"):
    run.protect_state("t", {"x": tiny})
run.protect("tiny", pkft.Span(tiny.uop.buffer._buf.value, tiny.nbytes(), tiny), tag="mine")
held = weakref.ref(tiny)
del tiny
gc.collect()

if not (resumed := run.resume()):
    held().assign(Tensor(VALUES["tiny"])).realize().numpy()
    Device().set_current()
    run.commit(1, stream=core_stream)
    for name, array in on_gpu.items():
        array.copy_to_device(VALUES[name], stream=stream)
    count[...] = 41
    run.commit(2, b"mine\0too", stream=stream)
    run.wait(2, 300)
    os.kill(os.getpid(), signal.SIGKILL)

assert resumed == (2, b"mine\0too")
assert count == 41
np.testing.assert_array_equal(held().numpy(), VALUES["tiny"])
Device().set_current()
for name, array in on_gpu.items():
    np.testing.assert_array_equal(array.copy_to_host(), VALUES[name])
for region in sorted(run.regions()):
    print(region.name, region.tag)
run.close(finished=True)
