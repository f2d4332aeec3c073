"""Runs the probe on the logging driver, and reads what the two print."""

import os
import re
import subprocess
from dataclasses import dataclass, field
from functools import cache

import pytest
from cuda_headers import read_functions
from harness import BUILD, SOURCE, Lab, cuda_root

BUILT = BUILD / "tests/e2e/runtime"
SHIM = BUILD / "lib/libpkft.so"
OPEN_DRIVER = ["open", "libcuda.so.1", "local"]


@cache
def functions():
    return {function.symbol: function for function in read_functions(cuda_root())}


@cache
def table():
    """The shim's own call table: each symbol's policy and version."""
    rows = re.findall(
        r"^([A-Z]+)\((\w+),\s*(\d+)", (SOURCE / "shim/driver/table.def").read_text(), re.M
    )
    return {symbol: (policy, int(version)) for policy, symbol, version in rows}


def is_wrapped(symbol):
    return symbol in table() and table()[symbol][0] != "PASS"


def due_place(symbol):
    """What a program under the shim must get where the driver gives this symbol."""
    if symbol == "nothing":
        return "nothing"
    return f"{'libpkft.so' if is_wrapped(symbol) else 'libcuda.so.1'}:{symbol}"


def toolkit_library(name):
    for folder in ("lib64", "lib"):
        if (path := cuda_root() / folder / name).exists():
            return path
    return pytest.skip(f"the toolkit in {cuda_root()} has no {name}")


def link_probe(output, *more):
    sanitize = ["-fsanitize=address,undefined"] if os.environ.get("TEST_SANITIZE") else []
    command = ["gcc", *sanitize, "-o", output, BUILT / "libprobe.a", "-Wl,--no-as-needed", *more]
    subprocess.run(command, check=True)
    return output


@dataclass
class Call:
    symbol: str
    reached: list = field(default_factory=list)  # the driver's calls: symbol, then arguments
    returned: list = None


class Transcript:
    def __init__(self, outcome):
        self.outcome = outcome
        self.lines = [line.split() for line in outcome.output.splitlines()]

    def of(self, kind):
        return [words for first, *words in self.lines if first == kind]

    def calls(self):
        calls = []
        for kind, *words in self.lines:
            if kind == "calling":
                calls.append(Call(words[0]))
            elif kind == "call" and calls and not calls[-1].returned:
                calls[-1].reached.append(words)
            elif kind == "returned":
                calls[-1].returned = words
        return calls


class Probe:
    def __init__(self, folder, program):
        self.lab = Lab(folder, gpu=None)
        self.program = program

    def run(self, steps, preload=(), **variables):
        """Neither the probe nor NVIDIA's libraries free what they hold."""
        path = f"{BUILT / 'logging'}:{cuda_root() / 'lib64'}:{cuda_root() / 'lib'}"
        settings = {
            "LD_LIBRARY_PATH": path,
            "PKFT_DIR": self.lab.log,
            "ASAN_OPTIONS": "detect_leaks=0",
        }
        job = self.lab.start([self.program, *steps], preload, **settings, **variables)
        return Transcript(job.wait().succeeded())

    def both(self, steps, before=(), after=(), **variables):
        """Without the shim and with it. Other libraries may be preloaded on either side of it."""
        return [self.run(steps, [*before, *shim, *after], **variables) for shim in ([], [SHIM])]


def program_arguments(words):
    """Blanks the one argument that the shim chooses: its own copy of a node's parameters, in which
    a twin can stand, or the address at which a reservation repeats."""
    symbol, *arguments = words
    if re.match(r"cuGraphExec\w*NodeSetParams", symbol):
        arguments[2] = None
    elif symbol == "cuMemAddressReserve":
        arguments[3] = None
    return [symbol, *arguments]


def check_calls_arrive(plain, shimmed):
    """Each call reaches the same symbol with the same arguments, once, and returns the same. The
    shim may ask the driver questions of its own beside it."""
    wrong = []
    for expected, call in zip(plain.calls(), shimmed.calls(), strict=True):
        name = functions()[call.symbol].name
        namesakes = [words for words in call.reached if words[0].split("_")[0] == name]
        arrived, due = (
            list(map(program_arguments, each)) for each in (namesakes, expected.reached)
        )
        if arrived != due or call.returned != expected.returned:
            wrong.append(f"{expected}\n{call}")
    assert not wrong, "\n".join(wrong[:5])
    return len(plain.calls())


def check_receipts(plain, shimmed):
    """The same look-ups get the same answers from the driver, and the asker gets what is due."""
    receipts = shimmed.of("received")
    assert [words[:4] for words in receipts] == [words[:4] for words in plain.of("received")]
    assert [words for words in receipts if words[4] != due_place(words[3])] == []
    return receipts
