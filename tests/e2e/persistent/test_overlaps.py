"""Another thread's call falls into a resumable launch, or the launch into it, at each lock."""

import pytest
from harness.lab import BUILD

OVERLAPS = BUILD / "tests/e2e/persistent/overlaps"
NAMES = ["launches", "download_in_launch", "launch_in_allocation", "launch_in_free"]


@pytest.mark.slow_unsanitized
@pytest.mark.parametrize("name", NAMES)
def test_calls_that_overlap_a_launch_keep_their_results_and_every_epoch_restores(lab, name):
    lab.environment["SIMGPU_PATIENCE"] = "300s"
    command = [OVERLAPS, name]
    expected = lab.plain(command).succeeded().output
    outcome = lab.crash_at_end(command, expected, PKFT_INTERVAL="2safepoints", TEST_INTERLEAVE=1)
    assert outcome.messages == []
    assert outcome.errors.count("overlapped") > 1
    epochs = [epoch for epoch in lab.member()["epochs"] if epoch["in_kernel"]]
    assert len(epochs) > 1
    # The first is of the launch that loads the twin.
    for epoch in epochs[1:]:
        lab.restore("--rehearse", "--epoch", epoch["number"]).succeeded()
