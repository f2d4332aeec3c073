"""Runs programs on the software GPU, and reads the counts in its trace."""

import contextlib
from dataclasses import dataclass
from pathlib import Path

from .bench import Bench


@dataclass
class Run:
    """Of a kernel. Instructions count once for each warp."""

    name: str
    blocks: int
    instructions: int = 0
    bytes_read: int = 0

    @property
    def is_pkfts(self) -> bool:
        return self.name.startswith("pkft_")


def kernel_runs(trace: Path) -> list[Run]:
    """In the order in which they started."""
    runs, running = [], {}
    for _, event, *words in map(str.split, trace.read_text().splitlines()):
        if event == "start":
            x, y, z = map(int, words[1].split(","))
            runs.append(Run(words[0], x * y * z))
            running.setdefault(words[0], []).append(runs[-1])
        elif event == "end":
            run = running[words[0]].pop(0)
            run.instructions, run.bytes_read = map(int, words[1:3])
    return runs


def open_lab(bench: Bench, name: str = "lab", *options):
    """The end-to-end tests' Lab, in a folder of its own, with options for pkft-sim."""
    from harness import Lab

    (bench.folder / name).mkdir()
    return contextlib.closing(Lab(bench.folder / name, options))
