"""The calls of pkft.h as methods of a run."""

import contextlib
import ctypes
import enum
import errno
import math
import operator
import os
import signal
import threading
import time
from collections import Counter
from collections.abc import Iterator
from ctypes import byref, sizeof
from typing import Any, NamedTuple, Self

from pkft import _host, _library
from pkft._arrays import Layout, layout_of, stream_handle
from pkft._library import Error, WaitTimeoutError
from pkft._state import Piece, is_plain_value, leaves, outermost, piece_of

# Python handles a signal only between two calls into C.
WAIT_SLICE_SECONDS = 0.2
CLOSE_PATIENCE_SECONDS = 60


class Kind(enum.IntEnum):
    MUTABLE = 0
    """Anything may write it. After a kernel that pkft cannot track, a commit scans all of it."""
    IMMUTABLE = 1
    """Nothing writes it. It is not logged, and a resume checks that it holds the same bytes."""
    DECLARED = 2
    """`touch` names what untracked kernels write, so a commit never scans all of it."""


class Step(NamedTuple):
    step: int
    wall_ns: int
    blob_bytes: int
    on_every_rank: bool


class Region(NamedTuple):
    name: str
    tag: str
    length: int
    kind: Kind


class Resumed(NamedTuple):
    step: int
    blob: bytes


def unsigned(what: str, number: int) -> int:
    """ctypes would wrap a number that does not fit."""
    if not 0 <= operator.index(number) < _library.NEWEST:
        raise ValueError(f"{what} must be from 0 to 2**64 - 2, not {number}")
    return operator.index(number)


def step_or_newest(step: int | None) -> int:
    return _library.NEWEST if step is None else unsigned("a step", step)


def c_string(text: str | os.PathLike[str]) -> bytes:
    encoded = os.fsencode(text)
    if b"\0" in encoded:
        raise ValueError(f"{text!r} holds a NUL character")
    return encoded


def device_layout(array: object) -> Layout:
    layout = layout_of(array)
    if layout.on_host:
        raise ValueError("this call needs device memory, and the array is in host memory")
    return layout


@contextlib.contextmanager
def ended_by_interrupt() -> Iterator[None]:
    """A standby waits inside C, where Python cannot raise KeyboardInterrupt."""
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)


class Run:
    """This process's part in a run; `pkft.open` makes one. Any thread may use it.

    An array is anything with `data_ptr()`, `__cuda_array_interface__` or `__dlpack__()`, or a Span.
    """

    def __init__(self, handle: ctypes.c_void_p) -> None:
        self._handle: ctypes.c_void_p | None = handle
        self._calls = 0
        self._calls_changed = threading.Condition()
        self._groups: dict[str, list[Piece]] = {}
        self._groups_lock = threading.RLock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, cause: BaseException | None, __: object) -> None:
        """After a GPU fault the close fails too, which must not hide the first error."""
        try:
            self.close()
        except Error as error:
            if cause is None:
                raise
            cause.add_note(f"closing the run failed too: {error}")

    def close(self, *, finished: bool = False) -> None:
        """Waits until the last commit is durable. Unless the run is `finished`, the next start
        resumes it. Closing again does nothing."""
        with self._calls_changed:
            handle, self._handle = self._handle, None
            if handle is None:
                return
            if not self._calls_changed.wait_for(lambda: not self._calls, CLOSE_PATIENCE_SECONDS):
                self._handle = handle
                raise Error(errno.EBUSY, "another thread is still in a call on this run")
        try:
            _library.call("pkft_close", handle, _library.FINISHED if finished else 0)
        finally:
            self._groups = {}

    def protect(
        self,
        name: str,
        array: object,
        kind: Kind = Kind.MUTABLE,
        tag: str = "",
        *,
        block_bytes: int = 0,
    ) -> None:
        """Keeps an array, and holds on to it. A resume must give the same dtype, shape and `tag`.
        `block_bytes` is the size of a KV block or adapter page, if the array is made of such. An
        array in host memory is copied whole into each commit."""
        self._protect_group(name, [piece_of(name, array, tag)], Kind(kind), block_bytes)

    def protect_state(
        self,
        name: str,
        state: object,
        kind: Kind = Kind.MUTABLE,
        tag: str = "",
        *,
        block_bytes: int = 0,
    ) -> dict[str, object]:
        """Protects every array in nested mappings, lists, tuples and objects with `state_dict()`,
        each as `name.key.key`, or none if one is refused. Shared memory is protected once.

        Returns the values that are no arrays, such as learning rates. They are not kept, so those
        that change belong in the blob."""
        found = list(leaves(name, state))
        for path, count in Counter(path for path, _ in found).items():
            if count > 1:
                raise ValueError(f"{count} values of the state have the name {path}")
        plain = {path: value for path, value in found if is_plain_value(value)}
        pieces = [piece_of(path, value, tag) for path, value in found if path not in plain]
        if not pieces:
            raise ValueError(
                f"{name} holds no array; an optimizer makes its own only at its first step"
            )
        self._protect_group(name, pieces, Kind(kind), block_bytes)
        return plain

    def unprotect(self, name: str) -> None:
        """Undoes the `protect` or `protect_state` that had this name."""
        with self._groups_lock:
            if name not in self._groups:
                raise Error(errno.ESRCH, f"nothing was protected by the name '{name}'")
            pieces = self._groups[name]
            while pieces:
                if not pieces[-1].layout.on_host:
                    self._call("pkft_unprotect", c_string(pieces[-1].name))
                pieces.pop()
            del self._groups[name]

    def touch(self, array: object) -> None:
        """Work before the next commit writes this part of a declared region. A view with gaps
        counts from its first byte to its last."""
        layout = device_layout(array)
        if layout.length:
            self._call("pkft_touch", layout.address, layout.length)

    def discard(self, array: object) -> None:
        """This part of a region is free. Until it is written, a resume may give anything there."""
        layout = device_layout(array)
        layout.require_dense()
        if layout.length:
            self._call("pkft_discard", layout.address, layout.length)

    def commit(
        self, step: int, blob: bytes | bytearray | memoryview = b"", *, stream: object = None
    ) -> None:
        """Cuts after the work that `stream` has been given, and does not wait for storage."""
        step, handle = unsigned("a step", step), stream_handle(stream)
        with self._groups_lock:
            packed = _host.pack(memoryview(blob).tobytes(), self._checked_host_pieces())
            self._call("pkft_commit", handle, step, packed, len(packed))

    def wait(self, step: int, timeout: float = 60) -> None:
        """Waits up to `timeout` seconds until this step or a later one is durable."""
        if not timeout >= 0:
            raise ValueError(f"a timeout must be 0 or more seconds, not {timeout}")
        step, deadline = unsigned("a step", step), time.monotonic() + timeout
        while deadline - time.monotonic() > WAIT_SLICE_SECONDS:
            with contextlib.suppress(WaitTimeoutError):
                return self._call("pkft_wait", step, math.ceil(1000 * WAIT_SLICE_SECONDS))
        with contextlib.suppress(WaitTimeoutError):
            left = max(deadline - time.monotonic(), 0)
            return self._call("pkft_wait", step, math.ceil(1000 * left))
        raise WaitTimeoutError(errno.ETIMEDOUT, f"step {step} was not durable within {timeout} s")

    def steps(self) -> list[Step]:
        """The steps that can be restored, oldest first."""
        steps = []

        def visit(_: object, pointer: Any) -> int:
            item = pointer.contents
            steps.append(Step(item.step, item.wall_ns, item.blob_bytes, bool(item.on_every_rank)))
            return 0

        self._call("pkft_steps", _library.StepVisitor(visit), None)
        return steps

    def regions(self, step: int | None = None) -> list[Region]:
        """The device regions of a step; by default of the newest that every rank has."""
        found = []

        def visit(_: object, pointer: Any) -> int:
            item = pointer.contents
            found.append((os.fsdecode(item.name), item.tag or b"", item.length, item.kind))
            return 0

        self._call("pkft_regions", step_or_newest(step), _library.RegionVisitor(visit), None)
        return [Region(name, os.fsdecode(tag), size, Kind(kind)) for name, tag, size, kind in found]

    def release(self, step: int) -> None:
        """Steps before this one may go."""
        self._call("pkft_release", unsigned("a step", step))

    def resume(self, step: int | None = None) -> Resumed | None:
        """Refills every protected array from a step; by default from the newest that every rank
        has. None means that this is a first start. Under `pkft-restore --follow` it returns when
        this process has taken over.

        Arrays in host memory are checked last. If one is refused, the GPU's have been refilled
        and this call cannot be repeated, so the program must be corrected and started again."""
        taken = ctypes.c_uint64(step_or_newest(step))
        address, length = ctypes.c_void_p(), ctypes.c_size_t()
        with self._groups_lock:
            host_pieces = self._checked_host_pieces()
            try:
                with ended_by_interrupt():
                    self._call("pkft_resume", byref(taken), byref(address), byref(length))
            except Error as error:
                if error.errno == errno.ENOENT and step is None:
                    return None
                raise
            try:
                packed = _library.copy_from(address.value or 0, length.value)
            finally:
                _library.library().free(address)
            return Resumed(taken.value, _host.unpack(packed, host_pieces))

    def read(self, name: str, into: object, *, offset: int = 0, step: int | None = None) -> None:
        """Fills any device array from a saved region, starting `offset` bytes into that."""
        layout = device_layout(into)
        layout.require_dense()
        if layout.is_read_only:
            raise ValueError("the array to read into is read-only")
        source = step_or_newest(step), c_string(name), unsigned("an offset", offset)
        self._call("pkft_read", *source, layout.length, layout.address)

    def _call(self, function: str, *arguments: object) -> None:
        """pkft_close() frees the handle, so it waits for the calls that are counted here."""
        with self._calls_changed:
            handle = self._handle
            if handle is None:
                raise Error(errno.EBADF, "the run is closed")
            self._calls += 1
        try:
            _library.call(function, handle, *arguments)
        finally:
            with self._calls_changed:
                self._calls -= 1
                self._calls_changed.notify_all()

    def _pieces(self) -> Iterator[Piece]:
        return (piece for group in self._groups.values() for piece in group)

    def _checked_host_pieces(self) -> list[Piece]:
        for piece in self._pieces():
            piece.require_in_place()
        return [piece for piece in self._pieces() if piece.layout.on_host]

    def _protect_group(self, name: str, pieces: list[Piece], kind: Kind, block_bytes: int) -> None:
        pieces = outermost(pieces)
        with self._groups_lock:
            in_use = self._groups.keys() | {piece.name for piece in self._pieces()}
            if taken := in_use & {name, *(piece.name for piece in pieces)}:
                raise Error(errno.EEXIST, f"'{min(taken)}' is protected already; use another name")
            self._groups[name] = []
            try:
                for piece in pieces:
                    self._protect_piece(piece, kind, unsigned("block_bytes", block_bytes))
                    self._groups[name].append(piece)
            except BaseException:
                self.unprotect(name)
                raise

    def _protect_piece(self, piece: Piece, kind: Kind, block_bytes: int) -> None:
        layout = piece.layout
        if layout.is_read_only and (layout.on_host or kind != Kind.IMMUTABLE):
            raise ValueError(
                f"{piece.name}: it is read-only, so a resume could not refill it; "
                "on the GPU it can be protected as pkft.Kind.IMMUTABLE"
            )
        if not layout.on_host:
            texts = c_string(piece.name), c_string(piece.tag)
            size = sizeof(_library.Region)
            region = _library.Region(size, *texts, layout.address, layout.length, kind, block_bytes)
            self._call("pkft_protect", byref(region))


def open(
    dir: str | os.PathLike[str] | None = None,
    name: str | None = None,
    *,
    keep_until_released: bool = False,
    inside_kernels: bool = False,
) -> Run:
    """Joins this process's unfinished run, or starts one. Call it before the first CUDA call.
    `dir` and `name` default to PKFT_DIR and PKFT_NAME."""
    options = _library.Options(
        sizeof(_library.Options),
        None if dir is None else c_string(dir),
        None if name is None else c_string(name),
        (_library.KEEP_UNTIL_RELEASED if keep_until_released else 0)
        | (_library.INSIDE_KERNELS if inside_kernels else 0),
    )
    handle = ctypes.c_void_p()
    _library.call("pkft_open", byref(options), byref(handle))
    return Run(handle)
