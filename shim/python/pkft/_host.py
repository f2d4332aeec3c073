"""Carries arrays in host memory, such as an optimizer's step counts, behind the program's blob.

    the program's blob | the arrays' bytes | index | the index's length | MARK

The index is JSON: a list of [name, tag, length]. The length is 8 bytes, little-endian. A blob with
no arrays is stored as it is, unless it happens to end in MARK.
"""

import ctypes
import errno
import json

from pkft._library import Error, copy_from
from pkft._state import Piece

MARK = b"\x00pkft host arrays 1\x00"
LENGTH_BYTES = 8


def pack(blob: bytes, pieces: list[Piece]) -> bytes:
    if not pieces and not blob.endswith(MARK):
        return blob
    contents = [copy_from(piece.layout.address, piece.layout.length) for piece in pieces]
    index = json.dumps([[piece.name, piece.tag, piece.layout.length] for piece in pieces]).encode()
    return b"".join([blob, *contents, index, len(index).to_bytes(LENGTH_BYTES, "little"), MARK])


def split(packed: bytes) -> tuple[bytes, dict[str, tuple[str, bytes]]]:
    """The program's blob, and each array's tag and bytes."""
    if not packed.endswith(MARK):
        return packed, {}
    index_end = len(packed) - len(MARK) - LENGTH_BYTES
    end = index_end - int.from_bytes(packed[index_end : -len(MARK)], "little")
    saved = {}
    for name, tag, length in reversed(json.loads(packed[end:index_end])):
        saved[name] = tag, packed[end - length : end]
        end -= length
    return packed[:end], saved


def unpack(packed: bytes, pieces: list[Piece]) -> bytes:
    """Refills the pieces if all match, and returns the program's blob."""
    blob, saved = split(packed)
    then = {name: f"'{tag}' of {len(content)} bytes" for name, (tag, content) in saved.items()}
    now = {piece.name: f"'{piece.tag}' of {piece.layout.length} bytes" for piece in pieces}
    for name in sorted(then.keys() | now.keys()):
        if then.get(name) != now.get(name):
            raise Error(
                errno.EILSEQ,
                f"the host array '{name}' was {then.get(name, 'absent')} in the saved step, and is "
                f"{now.get(name, 'absent')} now; restart with the same arrays, or start a new run",
            )
    for piece in pieces:
        ctypes.memmove(piece.layout.address, saved[piece.name][1], piece.layout.length)
    return blob
