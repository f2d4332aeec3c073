"""The little of CUDA's Driver API that the server needs, on the first GPU's default stream."""

import ctypes
import functools
import math
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint64, c_void_p
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray


class GpuError(Exception):
    pass


@functools.cache
def driver() -> ctypes.CDLL:
    try:
        return ctypes.CDLL("libcuda.so.1")
    except OSError as error:
        raise GpuError(f"{error}; without a GPU, start the server under pkft-sim") from error


def call(name: str, *arguments: object) -> None:
    if result := getattr(driver(), name)(*arguments):
        text = c_char_p()
        driver().cuGetErrorName(result, byref(text))
        raise GpuError(f"{name} failed with {(text.value or b'error').decode()} ({result})")


def start() -> None:
    device, context = c_int(), c_void_p()
    call("cuInit", 0)
    call("cuDeviceGet", byref(device), 0)
    call("cuDevicePrimaryCtxRetain", byref(context), device)
    call("cuCtxSetCurrent", context)


class Array:
    """Device memory in C order. It lasts as long as the process."""

    def __init__(self, shape: tuple[int, ...], dtype: DTypeLike = np.float32, at: int = 0) -> None:
        self.shape, self.dtype = shape, np.dtype(dtype)
        self.nbytes = math.prod(shape) * self.dtype.itemsize
        self.address = c_uint64(at)
        if not at:
            call("cuMemAlloc_v2", byref(self.address), c_size_t(self.nbytes))

    @classmethod
    def of(cls, values: NDArray[Any]) -> "Array":
        array = cls(values.shape, values.dtype)
        array.upload(values)
        return array

    @property
    def __cuda_array_interface__(self) -> dict[str, object]:
        data = self.address.value, False
        return {"version": 3, "shape": self.shape, "typestr": self.dtype.str, "data": data}

    def __getitem__(self, index: int) -> "Array":
        if not 0 <= index < self.shape[0]:
            raise IndexError(index)
        offset = index * (self.nbytes // self.shape[0])
        return Array(self.shape[1:], self.dtype, self.address.value + offset)

    def upload(self, values: NDArray[Any]) -> None:
        """Into its first rows."""
        values = np.ascontiguousarray(values, self.dtype)
        assert values.nbytes <= self.nbytes
        call("cuMemcpyHtoD_v2", self.address, c_void_p(values.ctypes.data), c_size_t(values.nbytes))

    def download(self, rows: int) -> NDArray[Any]:
        values = np.empty((rows, *self.shape[1:]), self.dtype)
        call("cuMemcpyDtoH_v2", c_void_p(values.ctypes.data), self.address, c_size_t(values.nbytes))
        return values


class Module:
    def __init__(self, path: Path) -> None:
        self.handle = c_void_p()
        self.functions: dict[str, c_void_p] = {}
        call("cuModuleLoadData", byref(self.handle), path.read_bytes())

    def launch(
        self, name: str, grid: tuple[int, int], threads: int, *arguments: Array | int | None
    ) -> None:
        if name not in self.functions:
            self.functions[name] = c_void_p()
            call("cuModuleGetFunction", byref(self.functions[name]), self.handle, name.encode())
        values = [kernel_argument(argument) for argument in arguments]
        pointers = (c_void_p * len(values))(*map(ctypes.addressof, values))
        call(
            "cuLaunchKernel", self.functions[name], *grid, 1, threads, 1, 1, 0, None, pointers, None
        )


def kernel_argument(argument: Array | int | None) -> c_uint64 | c_int:
    if isinstance(argument, int):
        return c_int(argument)
    return c_uint64(0) if argument is None else argument.address
