"""The shim sees every launch: its count equals that of a witness which knows nothing of pkft."""

import re
from collections import Counter

import pytest
from harness import BUILD, IS_REAL
from workloads import SCENARIO, nvidia_library, run_plain, runtime_program, torch_program

PROGRAMS = {
    "driver": lambda lab: [SCENARIO, "graphs"],
    "runtime": runtime_program,
    "pytorch": lambda lab: torch_program("train", 1),
}

# pkft's own, and those with which the driver carries out a graph's copies and memsets.
NOT_THE_PROGRAMS = re.compile(r"pkft_\w+|mem(set|cpy)\d+\w*")


def launches_seen(lab, command, **variables):
    """With a cut after every launch, the last epoch has counted them all."""
    outcome = lab.protected(command, PKFT_INTERVAL="1launch", **variables).succeeded()
    assert outcome.messages == []
    lab.await_daemons()
    return max((epoch["launches"] for epoch in lab.member()["epochs"]), default=0)


class Cupti:
    def __init__(self, path):
        self.path = path
        self.variables = {
            "CUDA_INJECTION64_PATH": BUILD / "tests/gpu/libcupti-counter.so",
            "TEST_CUPTI": nvidia_library("libcupti.so.13"),
            "TEST_KERNELS": path,
        }

    def kernels(self):
        assert self.path.exists(), "the driver did not load the counter"
        lines = self.path.read_text().splitlines()
        troubles = [line for line in lines if line.startswith("!")]
        assert not troubles, troubles
        return Counter(name for name in lines if not NOT_THE_PROGRAMS.fullmatch(name))


@pytest.mark.parametrize("program", PROGRAMS)
def test_cupti(lab, program, record_property):
    """The first comparison does not depend on CUPTI and the shim working in one process."""
    if not IS_REAL:
        pytest.skip("CUPTI needs NVIDIA's driver; launches/trace stands in")
    command = PROGRAMS[program](lab)
    alone, beside = Cupti(lab.folder / "alone"), Cupti(lab.folder / "beside")
    run_plain(lab, command, **alone.variables)
    record_property("seen", f"CUPTI counted {alone.kernels().total()} without pkft")
    seen = launches_seen(lab, command)
    record_property("seen", f"the shim counted {seen}")
    assert seen == alone.kernels().total() > 0, alone.kernels()

    lab.log = lab.folder / "second-log"
    seen = launches_seen(lab, command, **beside.variables)
    record_property("seen", f"in one process, {beside.kernels().total()} and {seen}")
    assert beside.kernels() == alone.kernels()
    assert seen == beside.kernels().total()


@pytest.mark.parametrize("program", ["driver", "runtime"])
def test_trace(lab, trace, program, record_property):
    if not trace:
        pytest.skip("only the software GPU has a trace")
    seen = launches_seen(lab, PROGRAMS[program](lab))
    (process,) = trace.processes()
    record_property("seen", f"the trace has {len(process.kernels)}, and the shim counted {seen}")
    assert seen == len(process.kernels) > 0
