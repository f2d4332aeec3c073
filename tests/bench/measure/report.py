"""Runs rows, and lays out their figures as a table and as JSON."""

import os
import platform
import subprocess
import sys
import tempfile
import time
import traceback
from dataclasses import dataclass, field
from pathlib import Path

from .bench import Bench, Missing, Row
from .figure import Figure

HEADINGS = ["row", "what", "pkft", "baseline", "result", "target", "met"]


@dataclass
class Outcome:
    name: str
    figures: list[Figure] = field(default_factory=list)
    skipped: str | None = None
    failed: str | None = None
    seconds: float = 0

    def lines(self) -> list[list[str]]:
        if self.figures:
            return [[f"`{self.name}`", *figure.cells()] for figure in self.figures]
        reason = f"not measured: {self.skipped}" if self.skipped else "**failed**"
        return [[f"`{self.name}`", reason, *[""] * (len(HEADINGS) - 2)]]

    def as_json(self) -> dict:
        return vars(self) | {"figures": [figure.as_json() for figure in self.figures]}


def run_row(row: Row, parent: Path, quick: bool) -> Outcome:
    outcome, start = Outcome(row.name), time.monotonic()
    with tempfile.TemporaryDirectory(
        prefix="bench-", dir=parent, ignore_cleanup_errors=True
    ) as folder:
        try:
            outcome.figures = row.figures(Bench(Path(folder).resolve(), quick))
        except Missing as lack:
            outcome.skipped = str(lack)
        except Exception:
            outcome.failed = traceback.format_exc()
            print(outcome.failed, file=sys.stderr)
    outcome.seconds = time.monotonic() - start
    return outcome


def field_of(path: str, name: str) -> str:
    lines = Path(path).read_text().splitlines()
    return next((line.split(":", 1)[1].strip() for line in lines if line.startswith(name)), "")


def hardware(folder: Path) -> str:
    processor = field_of("/proc/cpuinfo", "model name") or platform.machine()
    is_virtual = "hypervisor" in field_of("/proc/cpuinfo", "flags").split()
    memory = int(field_of("/proc/meminfo", "MemTotal").split()[0]) / 2**20
    file_system = subprocess.check_output(["df", "--output=fstype", folder], text=True).split()[-1]
    return (
        f"{len(os.sched_getaffinity(0))} {'virtual ' * is_virtual}cores of {processor}, "
        f"{memory:.0f} GiB of memory, {file_system}, Linux {platform.release().split('-')[0]}"
    )


def table(outcomes: list[Outcome]) -> str:
    lines = [line for outcome in outcomes for line in outcome.lines()]
    text = ["| " + " | ".join(line) + " |" for line in [HEADINGS, *lines]]
    text.insert(1, "|---" * len(HEADINGS) + "|")
    return "\n".join(text)
