"""Shares and ends a context with the deprecated calls that PyCUDA uses, without PyCUDA."""

from ctypes import CDLL, byref, c_size_t, c_uint, c_void_p

driver = CDLL("libcuda.so.1")


def call(name, *arguments):
    result = getattr(driver, name)(*arguments)
    assert result == 0, f"{name} gave {result}"


call("cuInit", 0)
for value in 1, 2:
    context, address, word = c_void_p(), c_void_p(), c_uint()
    call("cuCtxCreate_v2", byref(context), 0, 0)
    call("cuMemAlloc_v2", byref(address), c_size_t(4))
    call("cuMemsetD32_v2", address, value, c_size_t(1))
    for _ in range(2):
        call("cuCtxAttach", byref(context), 0)
    for _ in range(3):
        call("cuMemcpyDtoH_v2", byref(word), address, c_size_t(4))
        call("cuCtxDetach", context)
        print(word.value)
