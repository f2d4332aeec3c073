"""Finds where an array's bytes are, whichever library made it."""

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from pkft import _dlpack

TYPE_FAMILIES = {"i": "int", "u": "uint", "f": "float", "c": "complex"}


@dataclass(frozen=True)
class Span:
    """Device memory by address, for a library that offers no protocol, or for part of an array.
    A run holds on to `owner` for as long as it protects the span."""

    address: int
    length: int
    owner: object = field(default=None, compare=False, repr=False)

    def __post_init__(self) -> None:
        address, length = operator.index(self.address), operator.index(self.length)
        if address < 0 or length < 0 or address + length >= 2**64:
            raise ValueError(f"{length} bytes at {address:#x} are no range of addresses")


@dataclass(frozen=True)
class Layout:
    first: int  # the address of the element whose indices are all 0
    dtype: str  # empty for a Span
    item_bytes: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in bytes
    on_host: bool = False
    is_read_only: bool = False
    export: object = field(default=None, compare=False)  # keeps DLPack's memory valid

    def axes(self) -> list[tuple[int, int]]:
        """The sizes and strides that reach more than one element."""
        pairs = zip(self.shape, self.strides, strict=True)
        return [(size, stride) for size, stride in pairs if size > 1 and stride]

    @property
    def address(self) -> int:
        return self.first + sum((size - 1) * stride for size, stride in self.axes() if stride < 0)

    @property
    def length(self) -> int:
        """From the lowest byte to the highest, with any gaps."""
        reach = sum((size - 1) * abs(stride) for size, stride in self.axes())
        return 0 if 0 in self.shape else reach + self.item_bytes

    @property
    def end(self) -> int:
        return self.address + self.length

    def stored_axes(self) -> list[tuple[int, int]]:
        """Outermost first."""
        return sorted(((size, abs(stride)) for size, stride in self.axes()), key=lambda a: -a[1])

    def is_ordered(self, axes: list[tuple[int, int]]) -> bool:
        sizes = [size for size, _ in axes]
        return tuple(stride for _, stride in axes) == c_strides(sizes, self.item_bytes)

    def require_dense(self) -> None:
        if self.length and not self.is_ordered(self.stored_axes()):
            raise ValueError(
                f"it is a view with gaps or overlaps (shape {self.shape}, strides {self.strides} "
                "in bytes); give the array that it is a view of"
            )

    def tag(self) -> str:
        """`float32[4,3]`, with the shape as it lies in memory, which pkft-inspect reads too."""
        if not self.dtype:
            return ""
        if self.is_ordered(self.axes()) and math.prod(self.shape) * self.item_bytes == self.length:
            return f"{self.dtype}[{join(self.shape)}]"
        stored = [size for size, _ in self.stored_axes()]
        steps = [stride // self.item_bytes for stride in self.strides]
        return f"{self.dtype}[{join(stored)}] shape={join(self.shape)} strides={join(steps)}"


def join(numbers: Sequence[int]) -> str:
    return ",".join(map(str, numbers))


def c_strides(shape: Sequence[int], item_bytes: int) -> tuple[int, ...]:
    return tuple(item_bytes * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def byte_strides(steps: Sequence[int] | None, shape: Sequence[int], item: int) -> tuple[int, ...]:
    return c_strides(shape, item) if steps is None else tuple(int(step) * item for step in steps)


def is_on_host(tensor: Any) -> bool:
    device = getattr(getattr(tensor, "device", None), "type", "cuda")
    if device not in ("cuda", "cpu"):
        raise ValueError(f"it is on the device {device!r}, which is not CUDA's")
    return device == "cpu"


def is_strided_tensor(array: object) -> bool:
    return all(hasattr(array, name) for name in ("shape", "element_size", "dtype", "stride"))


def from_data_ptr(tensor: Any) -> Layout:
    """PyTorch's tensors and their like; or a buffer, which has only `nbytes`."""
    on_host, first = is_on_host(tensor), int(tensor.data_ptr())
    if not is_strided_tensor(tensor):
        length = int(tensor.nbytes() if callable(tensor.nbytes) else tensor.nbytes)
        return Layout(first, "uint8", 1, (length,), (1,), on_host)
    shape, item_bytes = tuple(map(int, tensor.shape)), int(tensor.element_size())
    strides = byte_strides(tensor.stride(), shape, item_bytes)
    return Layout(first, str(tensor.dtype).rpartition(".")[2], item_bytes, shape, strides, on_host)


def from_cuda_array_interface(interface: dict[str, Any]) -> Layout:
    if interface.get("mask") is not None:
        raise ValueError("it is a masked array; protect its data and its mask separately")
    code, digits = interface["typestr"][1], interface["typestr"][2:].partition("[")[0]
    item_bytes = int(digits) * (4 if code == "U" else 1)
    dtype = "bool" if code == "b" else f"{TYPE_FAMILIES.get(code, 'void')}{8 * item_bytes}"
    shape, (first, is_read_only) = tuple(map(int, interface["shape"])), interface["data"]
    strides = tuple(map(int, interface.get("strides") or c_strides(shape, item_bytes)))
    return Layout(int(first or 0), dtype, item_bytes, shape, strides, is_read_only=is_read_only)


def from_dlpack(array: object) -> Layout:
    export = _dlpack.export(array)
    tensor = export.tensor
    item_bytes, odd_bits = divmod(tensor.bits * tensor.lanes, 8)
    if odd_bits:
        raise ValueError("its elements are not whole bytes; give a view of it as uint8")
    shape = tuple(tensor.shape[: tensor.ndim])
    steps = tensor.strides[: tensor.ndim] if tensor.strides else None
    return Layout(
        tensor.data + tensor.byte_offset,
        tensor.type_name(),
        item_bytes,
        shape,
        byte_strides(steps, shape, item_bytes),
        tensor.device_type in _dlpack.HOST_DEVICES,
        export.is_read_only,
        export,
    )


def find_layout(array: object) -> Layout | None:
    """data_ptr() comes first, because PyTorch refuses the other two for a parameter."""
    if isinstance(array, Span):
        return Layout(int(array.address), "", 1, (int(array.length),), (1,))
    if hasattr(array, "data_ptr") and is_strided_tensor(array):
        return from_data_ptr(array)
    if interface := getattr(array, "__cuda_array_interface__", None):
        return from_cuda_array_interface(interface)
    if hasattr(array, "__dlpack__"):
        return from_dlpack(array)
    return from_data_ptr(array) if hasattr(array, "data_ptr") and hasattr(array, "nbytes") else None


def layout_of(array: object) -> Layout:
    layout = find_layout(array)
    if layout is None:
        raise TypeError(
            f"a {type(array).__qualname__} has no __cuda_array_interface__, no __dlpack__() and "
            "no data_ptr() with a size; give a pkft.Span(address, length, owner)"
        )
    if layout.length and not layout.first:
        raise ValueError("it has no memory of its own; of a sharded tensor, give the local part")
    return layout


def stream_handle(stream: Any) -> int:
    """Of cuda.core's protocol, PyTorch, CuPy, Numba, PyCUDA, cuda.bindings or ctypes."""
    if protocol := getattr(stream, "__cuda_stream__", None):
        return int((protocol() if callable(protocol) else protocol)[1])
    for name in ("cuda_stream", "ptr", "handle", "value"):
        if hasattr(stream, name):
            return stream_handle(getattr(stream, name))
    if stream is not None and not hasattr(stream, "__int__"):
        raise TypeError(f"a {type(stream).__qualname__} is no CUDA stream; give its handle")
    return int(stream or 0)
