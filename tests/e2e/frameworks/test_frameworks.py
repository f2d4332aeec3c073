"""Ordinary programs on five frameworks, which know nothing of pkft, are killed in mid-run and
restored. `make check-frameworks` runs each in each tracking mode; the short form runs the three
that are quick to install, in one mode each."""

import itertools
import os
import sys
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import pytest
from harness import BUILD, Lab, Trace, check_log_against_gpu, cuda_root
from harness.lab import HOLD
from harness.truth import Process

from frameworks.programs import steps

pytestmark = pytest.mark.slow_unsanitized

PROGRAMS = Path(__file__).with_name("programs")
MODES = ["auto", "scan", "audit"]
ON_SMALL_PACKAGES = ["train_tinygrad", "springs_cuda_core", "life_numba"]
ON_LARGE_PACKAGES = ["heat_pycuda", "attend_triton"]
if "TEST_ALL_FRAMEWORKS" in os.environ:
    CASES = list(itertools.product(ON_SMALL_PACKAGES + ON_LARGE_PACKAGES, MODES))
else:
    CASES = list(zip(ON_SMALL_PACKAGES, MODES, strict=True))


@dataclass
class Program:
    """With what a run without pkft did."""

    command: list
    settings: dict
    output: str
    run: Process


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    """What a user sets. Numba looks for the toolkit's classic layout, which PyPI's lacks."""
    toolkit = cuda_root()
    libraries = next(toolkit.glob("lib*/libnvrtc.so.13")).parent
    classic = tmp_path_factory.mktemp("cuda")
    (classic / "nvvm").mkdir()
    for name, target in {
        "include": toolkit / "include",
        "lib64": libraries,
        "nvvm/lib64": next(toolkit.glob("nvvm/lib64"), libraries),
        "nvvm/libdevice": toolkit / "nvvm/libdevice",
    }.items():
        (classic / name).symlink_to(target)
    return {
        "CUDA_HOME": classic,
        "CUDA_PATH": classic,
        "DEV": "CUDA",
        "LD_LIBRARY_PATH": libraries,
        "NVRTC_PATH": libraries / "libnvrtc.so.13",
        "PARALLEL": 0,
        "PATH": f"{toolkit / 'bin'}:{os.environ['PATH']}",
        "PYCUDA_DEFAULT_NVCC_FLAGS": "-lineinfo",
        "TRITON_CACHE_DIR": BUILD / "test-cache/triton",
    }


def run_plain(name, folder, settings):
    command = [sys.executable, PROGRAMS / f"{name}.py"]
    trace = Trace(folder / "trace")
    output = Lab(folder, trace.options).plain(command, **settings).succeeded().output
    assert output.endswith("agrees with NumPy\n")
    (run,) = trace.processes()
    return Program(command, settings, output, run)


@pytest.fixture(scope="module")
def program(request, tmp_path_factory, settings):
    return run_plain(request.param, tmp_path_factory.mktemp(request.param), settings)


def kill_in_mid_run(lab, chance, program, mode):
    """Returns the last epoch."""
    # Up to two steps apart, so that cuts fall both between the steps and inside them.
    interval = f"{chance.randint(2, 2 * len(program.run.kernels) // steps.COUNT)}launches"
    job = lab.start_protected(
        program.command, PKFT_TRACK=mode, PKFT_INTERVAL=interval, **HOLD, **program.settings
    )
    step = chance.randrange(steps.HELD_AT // 2, steps.HELD_AT)
    job.wait_until(lambda: job.output().count("\n") >= step)
    time.sleep(chance.uniform(0, 0.02))
    killed = lab.crash(job)
    assert (killed.status, killed.messages) == (-9, [])
    assert program.output.startswith(killed.output)
    return lab.member()["epochs"][-1]


def check_kill_and_restore(lab, trace, chance, program, mode):
    cut = kill_in_mid_run(lab, chance, program, mode)
    # As on another machine, PyCUDA and cuda.core compile again, from other temporary files.
    elsewhere = {"PYCUDA_DISABLE_CACHE": 1, "TMPDIR": lab.folder}
    restored = lab.restore(**elsewhere, **program.settings).succeeded()
    assert restored.output == program.output
    (message,) = restored.messages
    assert f"restored epoch {cut['number']}:" in message
    assert lab.inspect("show")["state"] == "finished"
    assert lab.inspect("verify")["ok"]

    # By the GPU's own count, each kernel ran once: before the cut, or after the restore.
    first, second = trace.processes()
    before_cut = first.kernels[: first.kernels_at_snapshot[cut["attempt"] - 1]]
    assert len(before_cut) == cut["launches"] > len(program.run.kernels) / 8
    assert Counter(before_cut + second.kernels) == Counter(program.run.kernels)

    member = lab.member()
    check_log_against_gpu(member, 1, first)
    check_log_against_gpu(member, 2, second)
    for epoch in member["epochs"]:
        assert epoch["restorable"]
        assert epoch["missed_pages"] == 0
        assert epoch["audited"] == (mode == "audit")
    print(
        f"simulated: {len(set(program.run.kernels))} kernels, {program.run.graphs} graph launches,",
        f"cut at launch {cut['launches']} of {len(program.run.kernels)},",
        f"{len(member['epochs'])} epochs",
    )


def check_tracking(member, program, why_opaque):
    """A launch that falls back on the original kernel would make its epoch a scanned one."""
    verdicts = {(k["name"], k["tracked"], k["reason"]) for k in member["kernels"]}
    assert verdicts == {(name, not why_opaque, why_opaque) for name in program.run.kernels}
    assert {epoch["scanned"] for epoch in member["epochs"]} == {bool(why_opaque)}


@pytest.mark.parametrize(("program", "mode"), CASES, indirect=["program"], scope="module")
def test_killed_program_ends_as_a_plain_run_does(lab, trace, chance, program, mode):
    check_kill_and_restore(lab, trace, chance, program, mode)
    check_tracking(lab.member(), program, "PKFT_TRACK is scan" if mode == "scan" else None)


def test_only_the_last_detach_ends_a_context(lab):
    outcome = lab.protected([sys.executable, PROGRAMS / "detach.py"]).succeeded()
    assert outcome.output.split() == list("111222")
    assert outcome.messages == []
