"""pkft-ctl, and what the tools say about their storage and their progress."""

import os
import pty
import shutil
import tempfile
import time
from pathlib import Path

import pytest
from harness import BUILD

from .stepping import (
    COMMAND,
    OUTPUT,
    await_hold,
    freeze,
    leave_unfinished,
    run,
    skipped,
    start_run,
)


def control(lab, *words):
    return lab.plain([BUILD / "bin/pkft-ctl", *words, lab.log])


def epochs(lab):
    return [epoch["number"] for epoch in lab.member()["epochs"]]


def test_a_cut_is_durable_when_the_command_ends_also_with_nothing_new(lab):
    job = lab.start_protected(COMMAND, PKFT_INTERVAL="1h", PERMIT=5)
    await_hold(job)
    for number in (1, 2):
        outcome = control(lab, "cut", "--timeout", "5min").succeeded()
        assert outcome.output == f"stepper-1: epoch {number} is durable\n"
        assert lab.member()["restore_epoch"] == number
    lab.crash(job)
    assert control(lab, "cut").status == 66
    assert skipped(lab.restore().succeeded()) == [5]


def test_a_cut_that_does_not_come_fails_within_the_timeout(lab):
    freeze(start_run(lab, PERMIT=5))
    outcome = control(lab, "cut", "--timeout", "100ms")
    assert (outcome.status, outcome.output) == (74, "")


def test_pruning_leaves_the_newest_epochs_restorable(lab):
    leave_unfinished(lab)
    before = epochs(lab)
    assert "job.1: freed" in control(lab, "prune", "--keep", 1).succeeded().output
    assert epochs(lab) == before[-1:] != before
    assert lab.restore().succeeded().output == OUTPUT


def test_a_running_program_is_pruned_by_its_daemon(lab):
    job = start_run(lab, PERMIT=11, PKFT_KEEP=2)
    await_hold(job)
    job.wait_until(lambda: lab.member()["restore_epoch"] == 5)
    control(lab, "prune", "--timeout", "5min").succeeded()
    assert epochs(lab) == [4, 5]


def test_among_several_runs_one_must_be_named_or_all(lab):
    for _ in range(2):
        run(lab).succeeded()
    outcome = control(lab, "prune")
    assert outcome.status == 64
    assert "job.2 (finished)" in outcome.errors
    assert control(lab, "prune", "--name", "job.2").succeeded().output.count("freed") == 1
    assert control(lab, "prune", "--all").succeeded().output.count("freed") == 2
    assert control(lab, "prune", "--name", "other").status == 66


def test_a_restore_says_when_it_has_to_take_an_older_epoch(lab):
    leave_unfinished(lab)
    member = lab.member()
    newest, lost_bytes = member["epochs"][-1]["number"], member["epochs"][-1]["bytes"]
    (segment,) = Path(member["path"]).glob("*.seg")
    os.truncate(segment, segment.stat().st_size - member["branches"][0]["tail_bytes"] - lost_bytes)
    outcome = lab.restore().succeeded()
    assert outcome.output == OUTPUT
    assert skipped(outcome)[0] < 2 * newest
    assert f"epoch {newest} " in outcome.errors


def test_a_log_in_memory_says_what_it_survives(lab):
    if " /dev/shm tmpfs " not in Path("/proc/mounts").read_text():
        pytest.skip("/dev/shm is no tmpfs")
    folder = tempfile.mkdtemp(dir="/dev/shm")
    lab.log = Path(folder) / "not/yet"
    try:
        assert "is in memory, so the log survives" in run(lab, "--restarts", 0, CRASH_AT=9).errors
        assert "but not a reboot" in lab.restore().succeeded().errors
    finally:
        shutil.rmtree(folder)


def test_a_replay_shows_its_progress_on_a_terminal(lab):
    leave_unfinished(lab)
    os.mkfifo(lab.folder / "permits")
    permits = os.open(lab.folder / "permits", os.O_RDWR)
    screen, terminal = pty.openpty()
    script = f'exec "$@" <permits 2>{os.ttyname(terminal)}'
    job = lab.start(["sh", "-c", script, "sh", BUILD / "bin/pkft-restore", lab.log], PERMIT=2)
    job.wait_until(lambda: "step 2" in job.output())
    time.sleep(1)  # a line appears only once the work has lasted a moment
    os.write(permits, b"100\n")
    job.wait().succeeded()
    os.write(terminal, b"THE END")
    shown = ""
    while "THE END" not in shown:
        shown += os.read(screen, 1 << 16).decode()
    for fd in (permits, screen, terminal):
        os.close(fd)
    assert "\rreplaying: " in shown
    assert " left" in shown
