"""A launch that repeats an earlier one goes round the runtime's lock. A replay never does, so each
restore checks the one way against the other."""

from harness import BUILD, check_log_against_gpu

REPEATS = [BUILD / "tests/e2e/programs/scenario", "repeats"]
EVERY_17 = {"PKFT_INTERVAL": "17launches"}


def test_cuts_by_count_fall_where_they_should(lab):
    epochs = lab.check_restores(REPEATS, most=2, **EVERY_17)
    assert [epoch["launches"] for epoch in epochs[:4]] == [17, 34, 51, 68]


def test_threads_race_with_cuts(lab, trace):
    command = [*REPEATS, "threads"]
    lab.check_restores(command, most=3, **EVERY_17)
    if trace:
        check_log_against_gpu(lab.member(), 1, trace.processes()[1])


def test_pinned_memory_in_a_repeated_launch_is_reported(lab):
    (message,) = lab.protected([*REPEATS, "pinned"]).succeeded().messages
    assert "cuLaunchKernel (stir) is handed pinned host memory" in message
