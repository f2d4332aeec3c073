"""pkft's speed on the GPU, against baselines from the same run. A missed target is a note. On the
software GPU the sizes are tiny and the figures mean nothing."""

from statistics import median

import pytest
from figure import Figure, at_least, at_most, stays_under
from harness import BUILD, IS_REAL
from workloads import run_plain, torch_program

EPOCHS = BUILD / "tests/bench/device/epochs"
WORKLOADS = BUILD / "tests/bench/device/workloads"
UNSUPPORTED = 77
MIB = 1024  # the workloads count in KiB
CONCORDIA_MICROSECONDS = 560
NO_CUTS = {"PKFT_INTERVAL": "10min", "PKFT_NAME": "timed"}


def size(real, simulated):
    return real if IS_REAL else simulated


@pytest.fixture
def report(record_property):
    def record(figure):
        words = figure.sentence() if IS_REAL else f"simulated: {figure.sentence()}"
        record_property("seen" if figure.is_met() else "note", words)

    return record


def number(outcome):
    assert outcome.succeeded().messages == []
    return float(outcome.output)


@pytest.mark.parametrize(
    ("name", "mebibytes", "baseline", "target"),
    [
        ("scan", 2048, "a plain read", 0.9),
        ("drain", 256, "a pinned cuMemcpy", 0.85),
        ("apply", 256, "a pinned cuMemcpy", 0.85),
    ],
    ids=["scan", "drain", "apply"],
)
def test_pages(lab, report, name, mebibytes, baseline, target):
    output = lab.plain([EPOCHS, name, size(mebibytes, 1), size(9, 2)]).succeeded().output
    pairs = [tuple(map(float, line.split())) for line in output.splitlines()]
    report(Figure(name, baseline, pairs, "GB/s", at_least(target)))


def stalls_in_microseconds(lab, kibibytes):
    """Of cuts after eight dirty pages. The first holds everything."""
    command = [WORKLOADS, "few-pages", kibibytes, size(30, 3)]
    number(lab.protected(command, PKFT_INTERVAL="1launch"))
    lab.await_daemons()
    epochs = lab.member()["epochs"][2:]
    assert not any(epoch["scanned"] for epoch in epochs)
    return [epoch["stall_ns"] / 1000 for epoch in epochs]


def test_stall(lab, report):
    stalls = stalls_in_microseconds(lab, size(256, 1) * MIB)
    pairs = [(stall, CONCORDIA_MICROSECONDS) for stall in stalls]
    report(Figure("stall of a cut", "Concordia, as published", pairs, "us", stays_under(50)))


@pytest.mark.parametrize("name", ["copy", "gemm", "sort", "decode"])
def test_twins(lab, report, name):
    kibibytes = size(64 * MIB, 8) if name == "sort" else size(512 * MIB, 256)
    command = [WORKLOADS, name, kibibytes, size(15, 1)]
    pairs = [
        (number(lab.protected(command, **NO_CUTS)), number(lab.plain(command)))
        for _ in range(size(2, 1))
    ]
    lab.await_daemons()
    for run in lab.inspect("list")["runs"]:
        (member,) = lab.inspect("show", "--name", run["id"])["members"]
        assert {kernel["tracked"] for kernel in member["kernels"]} == {True}
    report(Figure(f"the twins of {name}", "the originals", pairs, "ms", at_most(1.02)))


@pytest.mark.parametrize(
    ("task", "limit"), [("decode", 1.01), ("train", 1.02)], ids=["decode", "train"]
)
def test_pytorch(lab, report, task, limit):
    command = [*torch_program(task, 100), "--seconds", 6]
    del lab.environment["PKFT_KEEP"]
    plain = number(run_plain(lab, command))
    pairs = [(1000 / number(lab.protected(command)), 1000 / plain)]
    report(Figure(f"a step of PyTorch's {task}", "unprotected", pairs, "ms", at_most(limit)))


def test_checkpoint(lab, report):
    kibibytes = size(1024, 1) * MIB
    drivers = lab.plain([WORKLOADS, "checkpoint", kibibytes, 1])
    if drivers.status == UNSUPPORTED:
        pytest.skip(drivers.errors.strip())
    pairs = [(median(stalls_in_microseconds(lab, kibibytes)), 1000 * number(drivers))]
    report(Figure("a checkpoint's stall", "cuCheckpointProcess*", pairs, "us", at_most(1 / 500)))
