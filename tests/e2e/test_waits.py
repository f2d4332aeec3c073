"""Calls that wait for every running kernel do not hang behind the executor."""

import os
import re
import signal

import pytest
from harness import BUILD, check_log_against_gpu

WAITS = [BUILD / "tests/e2e/programs/scenario", "waits"]
LAUNCHES = 12


@pytest.mark.parametrize(
    "settings",
    [
        {"PKFT_INTERVAL": "1launch"},
        {"PKFT_INTERVAL": "1ms", "PKFT_BUDGET": "100%", "PKFT_STAGING": "256KiB"},
    ],
    ids=["draining", "pre-copying"],
)
def test_with_an_epoch_in_flight(lab, trace, settings):
    epochs = lab.check_restores(WAITS, most=1, launches=LAUNCHES, **settings)
    if trace:
        protected = trace.processes()[1]
        check_log_against_gpu(lab.member(), 1, protected)
        assert protected.own_kernels.count("pkft_executor") > len(epochs)
    assert any(epoch["pre_copied"] for epoch in epochs) == ("PKFT_STAGING" in settings)


@pytest.mark.parametrize("variable", ["CUDA_DEVICE_MAX_CONNECTIONS", "CUDA_LAUNCH_BLOCKING"])
def test_with_one_queue_or_blocking_launches(lab, variable):
    lab.environment[variable] = "1"
    lab.check_restores(WAITS, most=1, PKFT_INTERVAL="5launches")


@pytest.mark.slow_unsanitized
def test_an_allocation_beside_a_kernel_that_spins_on_later_work_gives_up_protection(lab):
    command = [WAITS[0], "spin", "allocate"]
    outcome = lab.protected(command).succeeded()
    assert outcome.output == lab.plain(command).output
    (said,) = outcome.messages
    assert "an allocation has waited 30 s" in said


def test_with_a_daemon_that_takes_nothing(lab):
    expected = lab.plain(WAITS).succeeded().output
    job = lab.start_protected(
        WAITS, TEST_HOLD=1, TEST_AWAIT_FILE="go", PKFT_INTERVAL="1ms", PKFT_BUDGET="100%"
    )
    job.wait_until(lambda: any(run["members"] for run in lab.inspect("list")["runs"]))
    # It holds the lock before it serves, and the shim waits for that.
    job.wait_until(lambda: lab.member()["branches"])
    daemon = lab.member()["daemon_pid"]
    os.kill(daemon, signal.SIGSTOP)
    try:
        (lab.folder / "go").touch()
        job.wait_until(lambda: job.output() == expected)
    finally:
        os.kill(daemon, signal.SIGCONT)
    job.wait_until(lambda: lab.durable_launches() == LAUNCHES)
    # On a busy machine the daemon is stopped for so long that the shim says so.
    passing = "no progress for 10|protected again|slower than the program"
    assert all(re.search(passing, line) for line in lab.crash(job).messages), job.errors()
    assert lab.restore().succeeded().output == expected
