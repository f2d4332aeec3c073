"""Registers rows, and runs a subject and its baseline in turns."""

import contextlib
import fcntl
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

SOURCE = Path(os.environ.get("TEST_SRCDIR", Path(__file__).resolve().parents[3]))
BUILD = Path(os.environ.get("TEST_BUILDDIR", SOURCE / "build"))
sys.path.append(str(SOURCE / "tests/e2e"))  # rows may use the tests' harness
LOCK = Path("/tmp/pkft-bench.lock")
TIMEOUT = 900

# One (subject, baseline) for each round.
Pairs = list[tuple[float, float]]


class Missing(Exception):
    """A row cannot run here. The message says what it lacks, and how to get it."""


@dataclass
class Row:
    name: str
    measure: Callable
    programs: dict[str, str] = field(default_factory=dict)
    in_quick: bool = True

    def figures(self, bench: "Bench") -> list:
        for program, package in self.programs.items():
            if not shutil.which(program):
                raise Missing(f"it needs {program}: apt-get install {package}")
        return list(self.measure(bench))


ROWS: list[Row] = []


def row(name: str, programs: dict[str, str] | None = None, in_quick: bool = True):
    """Registers a function that takes a Bench and yields Figures. `programs` maps each program that
    it runs to its Debian package. A row that has no short form sets `in_quick` to False."""

    def register(measure):
        ROWS.append(Row(name, measure, programs or {}, in_quick))
        return measure

    return register


@contextlib.contextmanager
def exclusive_lock() -> Iterator[None]:
    # Read-only, so that another user's lock file serves too.
    descriptor = os.open(LOCK, os.O_RDONLY | (0 if LOCK.exists() else os.O_CREAT), 0o644)
    try:
        deadline = time.monotonic() + TIMEOUT
        while True:
            with contextlib.suppress(BlockingIOError):
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            if time.monotonic() > deadline:
                raise TimeoutError(f"another benchmark has held {LOCK} for {TIMEOUT} s")
            time.sleep(0.02)
        yield
    finally:
        os.close(descriptor)


@dataclass
class Bench:
    """`folder` is the row's own, empty at first and removed afterwards. A quick run only shows that
    the row still works, so it uses the least sizes, one round and no lock."""

    folder: Path
    quick: bool

    def size(self, full, quick):
        return quick if self.quick else full

    def timed(self):
        """Keeps other benchmarks on this machine out of a timed region."""
        return contextlib.nullcontext() if self.quick else exclusive_lock()

    def interleave(self, subject, baseline, rounds: int = 7, lock: bool = True) -> Pairs:
        """Both are called with no argument, and return what they measured. They take turns at going
        first. Functions with much untimed work pass lock=False, and use timed() themselves."""

        def call(function) -> float:
            with self.timed() if lock else contextlib.nullcontext():
                return function()

        pairs = []
        for number in range(self.size(rounds, 1)):
            if number % 2:
                theirs = call(baseline)
                pairs.append((call(subject), theirs))
            else:
                pairs.append((call(subject), call(baseline)))
        return pairs

    def run(self, *command, **variables) -> str:
        """The output of a command that must succeed. Keywords are environment variables."""
        inherited = {key: value for key, value in os.environ.items() if not key.startswith("PKFT_")}
        result = subprocess.run(
            [str(word) for word in command],
            env=inherited | {key: str(value) for key, value in variables.items()},
            cwd=self.folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=TIMEOUT,
            check=False,
        )
        if result.returncode != 0:
            raise RuntimeError(f"{command[0]}: status {result.returncode}\n{result.stderr}")
        return result.stdout

    def number(self, *command, **variables) -> float:
        """For a program that prints one number."""
        return float(self.run(*command, **variables))
