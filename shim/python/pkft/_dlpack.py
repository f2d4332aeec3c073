"""The structures of dlpack.h, and how to get one from a producer."""

import ctypes
from ctypes import POINTER, c_char_p, c_int32, c_int64, c_uint8, c_uint16, c_uint32, c_uint64
from typing import Any, NamedTuple

HOST_DEVICES = (1, 3)  # kDLCPU, kDLCUDAHost
GPU_DEVICES = (2, 13)  # kDLCUDA, kDLCUDAManaged
DO_NOT_SYNCHRONIZE = -1
READ_ONLY, IS_COPIED = 1, 2
TYPE_FAMILIES = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex"}
BOOL = 6


class Tensor(ctypes.Structure):
    _fields_ = (
        ("data", c_uint64),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )

    def type_name(self) -> str:
        family = TYPE_FAMILIES.get(self.code, f"dlpack{self.code}_")
        name = "bool" if self.code == BOOL else f"{family}{self.bits}"
        return name if self.lanes == 1 else f"{name}x{self.lanes}"


class VersionedTensor(ctypes.Structure):
    _fields_ = (
        ("major", c_uint32),
        ("minor", c_uint32),
        ("manager", c_uint64),
        ("deleter", c_uint64),
        ("flags", c_uint64),
        ("tensor", Tensor),
    )


class Export(NamedTuple):
    """The capsule is never marked as used, so dropping it gives the memory back."""

    capsule: object
    tensor: Tensor
    is_read_only: bool


capsule_name = ctypes.PYFUNCTYPE(c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def request_capsule(producer: Any) -> object:
    device = int(producer.__dlpack_device__()[0])
    if device not in HOST_DEVICES + GPU_DEVICES:
        raise ValueError(f"it is on a device of DLPack type {device}, which is not CUDA's")
    stream = DO_NOT_SYNCHRONIZE if device in GPU_DEVICES else None
    try:
        return producer.__dlpack__(stream=stream, max_version=(1, 0), copy=False)
    except TypeError:  # A producer from before version 1.0.
        return producer.__dlpack__(stream=stream)


def export(producer: object) -> Export:
    capsule = request_capsule(producer)
    name = capsule_name(capsule)
    address = capsule_pointer(capsule, name)
    if name == b"dltensor":
        return Export(capsule, Tensor.from_address(address), is_read_only=False)
    if name != b"dltensor_versioned":
        raise ValueError(f"its __dlpack__() gave a capsule named {name!r}")
    managed = VersionedTensor.from_address(address)
    if managed.major != 1:
        raise ValueError(f"it speaks DLPack {managed.major}, and pkft only version 1")
    if managed.flags & IS_COPIED:
        raise ValueError("its __dlpack__() gave a copy, not the array's own memory")
    return Export(capsule, managed.tensor, bool(managed.flags & READ_ONLY))
