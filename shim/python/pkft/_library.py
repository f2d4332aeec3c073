"""pkft.h in ctypes, bound to the libpkft.so that is already in the process."""

import ctypes
import errno
import functools
from ctypes import CFUNCTYPE, POINTER, c_char_p, c_int, c_size_t, c_uint64, c_void_p

NEWEST = 2**64 - 1
KEEP_UNTIL_RELEASED = 1
INSIDE_KERNELS = 2
FINISHED = 1


class Error(OSError):
    """A call failed. `errno` is the C function's, and `strerror` names the cause."""


class NotLoadedError(Error):
    """The process was started without libpkft.so."""


class FencedError(Error):
    """Another process has taken the run over, so this one must stop serving."""


class WaitTimeoutError(Error, TimeoutError):
    """What the call waited for did not happen in time."""


class Options(ctypes.Structure):
    _fields_ = (("size", c_size_t), ("dir", c_char_p), ("name", c_char_p), ("flags", c_uint64))


class Region(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("name", c_char_p),
        ("tag", c_char_p),
        ("address", c_uint64),
        ("length", c_uint64),
        ("kind", c_uint64),
        ("block_bytes", c_uint64),
    )


class Step(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("step", c_uint64),
        ("wall_ns", c_uint64),
        ("blob_bytes", c_uint64),
        ("on_every_rank", c_uint64),
    )


StepVisitor = CFUNCTYPE(c_int, c_void_p, POINTER(Step))
RegionVisitor = CFUNCTYPE(c_int, c_void_p, POINTER(Region))

PARAMETERS = {
    "pkft_open": (POINTER(Options), POINTER(c_void_p)),
    "pkft_close": (c_void_p, c_uint64),
    "pkft_protect": (c_void_p, POINTER(Region)),
    "pkft_unprotect": (c_void_p, c_char_p),
    "pkft_touch": (c_void_p, c_uint64, c_uint64),
    "pkft_discard": (c_void_p, c_uint64, c_uint64),
    "pkft_commit": (c_void_p, c_void_p, c_uint64, c_char_p, c_size_t),
    "pkft_wait": (c_void_p, c_uint64, c_uint64),
    "pkft_steps": (c_void_p, StepVisitor, c_void_p),
    "pkft_regions": (c_void_p, c_uint64, RegionVisitor, c_void_p),
    "pkft_release": (c_void_p, c_uint64),
    "pkft_resume": (c_void_p, POINTER(c_uint64), POINTER(c_void_p), POINTER(c_size_t)),
    "pkft_read": (c_void_p, c_uint64, c_char_p, c_uint64, c_uint64, c_uint64),
}
ERROR_CLASSES = {
    errno.ESTALE: FencedError,
    errno.ETIMEDOUT: WaitTimeoutError,
}


@functools.cache
def library() -> ctypes.CDLL:
    """Loading the shim now would not do: it must come before the driver and all its users."""
    process = ctypes.CDLL(None)
    if not hasattr(process, "pkft_open"):
        raise NotLoadedError(
            errno.ENOTSUP,
            "libpkft.so is not preloaded in this process; start the program with "
            "`pkft-run -- COMMAND`, or with LD_PRELOAD set to the library's path",
        )
    for name, parameters in PARAMETERS.items():
        getattr(process, name).argtypes = parameters
    process.pkft_error.restype = c_char_p
    process.free.argtypes = (c_void_p,)
    process.free.restype = None
    return process


def call(name: str, *arguments: object) -> None:
    status = getattr(library(), name)(*arguments)
    if status:
        cause = library().pkft_error().decode(errors="replace")
        raise ERROR_CLASSES.get(-status, Error)(-status, cause)


def copy_from(address: int, length: int) -> bytes:
    """ctypes.string_at() stops at 2 GiB."""
    return bytes((ctypes.c_char * length).from_address(address)) if length else b""
