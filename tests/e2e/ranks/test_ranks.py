"""examples/ranks under real and imitated launchers: killed again and again, its four ranks resume
at one step and end with the result that arithmetic gives."""

import contextlib
import os
import re
import shutil
import signal
import time
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from harness import BUILD
from harness.lab import RUNTIME

RANKS, CELLS = 4, 2048
KILLS = int(os.environ.get("TEST_KILLS", "3"))
KILLS_IN_A_RUN = 10
PROGRAM = BUILD / "examples/ranks/ranks"
SETTINGS = {"PKFT_NAME": "job", "PKFT_KEEP": 1}
MPIRUN = [
    *("mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"),
    *("--mca", "plm", "isolated", "--mca", "oob_tcp_if_include", "lo"),
    *("--mca", "odls_base_sigkill_timeout", "0"),
]
needs_mpirun = pytest.mark.skipif(not shutil.which("mpirun"), reason="it needs openmpi-bin")


def result_after(steps):
    cells = np.repeat(np.arange(RANKS, dtype=np.uint64) * np.uint64(2**32 + 1), CELLS)
    index, everyone = np.tile(np.arange(CELLS, dtype=np.uint64), RANKS), np.uint64(0)
    for _ in range(steps):
        cells = (cells ^ everyone) * np.uint64(0x9E3779B97F4A7C15) + index
        cells ^= cells >> np.uint64(29)
        everyone = cells.sum()
    return f"{int(everyone):016x}"


def mpirun(lab):
    """Two at once would race to make and remove their common folder in /tmp."""
    return [*MPIRUN, "--mca", "orte_tmpdir_base", lab.folder]


def start_mpirun(lab, *options, ranks=RANKS):
    preload = " ".join([*RUNTIME, str(BUILD / "lib/libpkft.so")])
    command = [*mpirun(lab), "-np", ranks, "-x", f"LD_PRELOAD={preload}", PROGRAM, *options, "."]
    # Sanitizers are for the ranks, not for mpirun.
    return lab.start(["env", "-u", "LD_PRELOAD", *command], PKFT_DIR=lab.log, **SETTINGS)


def starts(output):
    return [int(step) for step in re.findall(r"starts after step (\d+)", output)]


def check_ends(output, steps):
    ends = re.findall(r"rank (\d) ends at step (\d+) with (\w+)", output)
    assert sorted(ends) == [(str(rank), str(steps), result_after(steps)) for rank in range(RANKS)]


def kill_some_ranks(job, chance):
    """At any moment: while they start, resume, compute or commit."""
    if chance.random() < 0.7:
        job.wait_until(lambda: starts(job.output()) or job.process.poll() is not None)
    time.sleep(chance.uniform(0, 0.1))
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        pid = job.process.pid
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        for child in chance.sample(children, min(len(children), chance.randint(1, RANKS))):
            os.kill(int(child), signal.SIGKILL)
            time.sleep(chance.uniform(0, 0.01))


def newest_steps(lab):
    lab.await_daemons()
    runs = [run for run in lab.inspect("list")["runs"] if run["state"] != "finished"]
    members = lab.inspect("show")["members"] if runs else []
    return {member["epochs"][-1]["step"] if member["epochs"] else 0 for member in members}


def run_with_kills(lab, chance, kills, tally):
    """The step to resume at lies between `least` and `most`."""
    least = most = 0
    for _ in range(kills):
        crash, is_killed_from_outside = most + chance.randint(1, 12), chance.random() < 0.5
        job = start_mpirun(
            lab, "--steps", 10**6, "--crash-step", crash, "--crash-rank", chance.randrange(RANKS)
        )
        if is_killed_from_outside:
            kill_some_ranks(job, chance)
        outcome = job.wait()
        assert outcome.status != 0
        assert not [line for line in outcome.errors.splitlines() if is_complaint(line)]
        resumed = starts(outcome.output)
        assert len(set(resumed)) <= 1, outcome.output
        assert all(least <= step <= most for step in resumed), (least, most, outcome.output)
        # A commit waits until the one before is durable.
        least = max([least, *resumed, 0 if is_killed_from_outside else crash - 2])
        most = crash - 1
        tally.update(kills=1, from_outside=is_killed_from_outside)
        if chance.random() < 0.5:  # Otherwise the next start meets the daemons still at work.
            tally.update(inspected=1, with_ranks_at_different_steps=len(newest_steps(lab)) > 1)

    output = start_mpirun(lab, "--steps", most + 3).wait().succeeded().output
    (step,) = set(starts(output))
    assert least <= step <= most
    check_ends(output, most + 3)


def is_complaint(line):
    return line.startswith("ranks: ") and "lost a neighbour" not in line


@needs_mpirun
def test_killed_ranks_resume_together_under_mpirun(lab, chance):
    tally = Counter()
    while tally["kills"] < KILLS:
        run_with_kills(lab, chance, min(KILLS_IN_A_RUN, KILLS - tally["kills"]), tally)
        lab.await_daemons()
        assert lab.inspect("show")["state"] == "finished"
        assert lab.inspect("verify")["ok"]
        shutil.rmtree(lab.log)
    print("simulated:", dict(tally))


@needs_mpirun
def test_another_number_of_ranks_is_refused(lab):
    assert start_mpirun(lab, "--crash-step", 6).wait().status != 0
    for ranks in 2, 5:
        refused = start_mpirun(lab, ranks=ranks).wait()
        assert refused.status != 0
        assert re.search(r"^ranks: .*\b4 ranks", refused.errors, re.MULTILINE), refused.errors
        assert not starts(refused.output)
    output = start_mpirun(lab, "--steps", 8).wait().succeeded().output
    assert set(starts(output)) in ({4}, {5})
    check_ends(output, 8)


@needs_mpirun
@pytest.mark.slow_unsanitized
def test_pkft_run_restarts_a_whole_mpirun(lab):
    """Only the first start has the crash."""
    script = 'mkdir crashed && set -- "$@" --crash-step 6; exec "$@" --steps 8 .'
    command = [*mpirun(lab), "-np", RANKS, PROGRAM]
    tool = [BUILD / "bin/pkft-run", "--dir", lab.log, "--", "sh", "-c", script, "sh"]
    output = lab.plain([*tool, *command], **SETTINGS).succeeded().output
    assert starts(output) in ([0] * RANKS + [step] * RANKS for step in (4, 5))
    check_ends(output, 8)


def torchrun(rank):
    """Inside a Slurm job of one task, whose variables every rank inherits."""
    slurm = {"SLURM_PROCID": 0, "SLURM_NTASKS": 1, "SLURM_STEP_NUM_TASKS": 1}
    return {"RANK": rank, "LOCAL_RANK": rank, "WORLD_SIZE": RANKS, **slurm}


def srun(rank):
    sizes = {"SLURM_NTASKS": RANKS, "SLURM_STEP_NUM_TASKS": RANKS}
    return {"SLURM_JOB_ID": 77, "SLURM_PROCID": rank, "SLURM_LOCALID": rank, **sizes}


@pytest.mark.parametrize("variables", [torchrun, srun])
def test_other_launchers_variables_name_the_ranks(lab, variables):
    def launch(*options):
        command = [BUILD / "bin/pkft-run", "--restarts", 0, "--", PROGRAM, *options, "."]
        settings = {"PKFT_DIR": lab.log, **SETTINGS}
        jobs = [lab.start(command, **settings, **variables(rank)) for rank in range(RANKS)]
        return [job.wait() for job in jobs]

    # Rank 2 dies at the last step, so the others finish and it does not.
    crashed = launch("--steps", 8, "--crash-step", 8, "--crash-rank", 2)
    assert [outcome.status for outcome in crashed] == [0, 0, 128 + signal.SIGKILL, 0]
    output = "".join(outcome.succeeded().output for outcome in launch("--steps", 8))
    assert starts(output) in ([6] * RANKS, [7] * RANKS)
    check_ends(output, 8)
