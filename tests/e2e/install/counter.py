"""Counts its starts in GPU memory, with only the installed wheel. It prints the count."""

from ctypes import CDLL, byref, c_size_t, c_uint64, c_void_p

import pkft

cuda = CDLL("libcuda.so.1")
context, address, count, size = c_void_p(), c_uint64(), c_uint64(), c_size_t(8)

with pkft.open(name="counter.py") as run:
    assert cuda.cuInit(0) == 0
    assert cuda.cuDevicePrimaryCtxRetain(byref(context), 0) == 0
    assert cuda.cuCtxSetCurrent(context) == 0
    assert cuda.cuMemAlloc_v2(byref(address), size) == 0
    run.protect("count", pkft.Span(address.value, size.value))
    if run.resume():
        assert cuda.cuMemcpyDtoH_v2(byref(count), address, size) == 0
    count.value += 1
    assert cuda.cuMemcpyHtoD_v2(address, byref(count), size) == 0
    run.commit(count.value)
print(count.value)
