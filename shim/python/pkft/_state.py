"""Turns an array, or a nested state of them, into named pieces that do not overlap."""

import contextlib
import numbers
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from pkft._arrays import Layout, Span, layout_of

ARRAY_MARKS = ("data_ptr", "__cuda_array_interface__", "__dlpack__", "shape")


@dataclass(frozen=True)
class Piece:
    name: str
    tag: str
    array: object  # held, so that its memory is not freed while it is protected
    layout: Layout

    def require_in_place(self) -> None:
        """A DLPack export pins its memory, and the other protocols do not."""
        with named(self.name):
            if self.layout.export is None and layout_of(self.array) != self.layout:
                raise ValueError(
                    "it has moved or changed its shape since it was protected; "
                    "unprotect it, and protect it again"
                )


@contextlib.contextmanager
def named(name: str) -> Iterator[None]:
    """Says which array an error is about, since a state has hundreds."""
    try:
        yield
    except TypeError as error:
        raise TypeError(f"{name}: {error}") from error
    except (ValueError, BufferError, RuntimeError) as error:
        raise ValueError(f"{name}: {error}") from error


def is_plain_value(value: object) -> bool:
    """What looks like an array of an unknown library is none, so that it is refused."""
    if isinstance(value, numbers.Number | str | bytes):  # NumPy's have a shape.
        return True
    marked = (hasattr(type(value), mark) or hasattr(value, mark) for mark in ARRAY_MARKS)
    return not isinstance(value, Span) and not any(marked)


def leaves(name: str, state: object) -> Iterator[tuple[str, object]]:
    if isinstance(state, Mapping):
        for key, value in state.items():
            yield from leaves(f"{name}.{key}", value)
    elif isinstance(state, list | tuple):
        for index, value in enumerate(state):
            yield from leaves(f"{name}.{index}", value)
    elif callable(state_dict := getattr(state, "state_dict", None)):
        yield from leaves(name, state_dict())
    else:
        yield name, state


def piece_of(name: str, array: object, tag: str) -> Piece:
    with named(name):
        layout = layout_of(array)
    return Piece(name, f"{layout.tag()} {tag}".strip(), array, layout)


def outermost(pieces: list[Piece]) -> list[Piece]:
    """Leaves out what is empty or lies inside another piece, as tied weights and views do. Of
    equal pieces the first stays, so the choice does not depend on the addresses."""
    kept: list[Piece] = []
    for piece in sorted(pieces, key=lambda p: (p.layout.address, -p.layout.length)):
        end = kept[-1].layout.end if kept else 0
        if not piece.layout.length or piece.layout.end <= end:
            continue
        with named(piece.name):
            piece.layout.require_dense()
            if piece.layout.address < end:
                raise ValueError(
                    f"it overlaps {kept[-1].name}; give the array that both are views of"
                )
        kept.append(piece)
    chosen = {id(piece) for piece in kept}
    return [piece for piece in pieces if id(piece) in chosen]
