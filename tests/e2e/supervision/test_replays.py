"""Restores that are relaxed, rehearsed, diverge or run out of memory."""

import pytest
from harness import contents

from .stepping import (
    COMMAND,
    OUTPUT,
    await_hold,
    leave_unfinished,
    run,
    skipped,
    start_run,
    states,
)


def test_a_relaxed_restore_counts_the_calls_that_differ(lab):
    leave_unfinished(lab, NOISE=1)
    assert "no call differed" in lab.restore_copy("--relaxed", NOISE=1).succeeded().errors
    assert lab.restore(NOISE=2).status == 76
    outcome = run(lab, "--relaxed", NOISE=2).succeeded()
    assert outcome.output == OUTPUT
    assert "relaxed: 3 of " in outcome.errors
    assert "the uploaded bytes differ" in outcome.errors


def test_it_still_refuses_other_calls(lab):
    leave_unfinished(lab, NOISE=1)
    assert lab.restore("--relaxed").status == 76


def test_a_divergence_fails_or_sets_the_run_aside(lab):
    leave_unfinished(lab, NOISE=1)
    outcome = run(lab, NOISE=2)
    assert outcome.status == 76
    assert "restart" not in outcome.errors

    outcome = run(lab, "--on-diverge", "fresh", NOISE=2).succeeded()
    assert (outcome.output, skipped(outcome)) == (OUTPUT, [])
    assert states(lab) == {"job-diverged.1": "unfinished", "job.1": "finished"}
    assert skipped(lab.restore("--name", "job-diverged", NOISE=1).succeeded())


def test_a_rehearsal_stops_at_the_cut_and_writes_nothing(lab):
    leave_unfinished(lab)
    before = contents(lab.log)
    wrapped = ["sh", "-c", '"$@"; touch went-on', "sh", *COMMAND]
    outcome = lab.restore("--rehearse", "--epoch", 2, command=wrapped).succeeded()
    assert "rehearsed epoch 2" in outcome.errors
    assert "the rehearsal has passed" in outcome.errors
    assert outcome.output == "step 1\nstep 2\nstep 3\n"
    assert not (lab.folder / "went-on").exists()
    assert lab.restore("--rehearse", NOISE=1).status == 76
    assert lab.restore("--rehearse", command=[COMMAND[0], 1]).status == 76
    assert contents(lab.log) == before


def test_a_run_can_be_rehearsed_while_it_runs_but_not_followed(lab):
    job = start_run(lab, PERMIT=7)
    await_hold(job)
    assert skipped(lab.restore("--rehearse").succeeded())[0] >= 4
    assert states(lab) == {"job.1": "running"}
    outcome = lab.restore("--follow")
    assert outcome.status == 69
    assert "needs a run in regions mode" in outcome.errors


@pytest.mark.slow_unsanitized
def test_a_restore_that_ran_out_of_gpu_memory_works_when_tried_again(lab):
    """As the GPU grows, first pkft's own memory does not fit, and then the program's."""
    leave_unfinished(lab)
    before = contents(lab.log)
    for mebibytes in range(16, 64):
        lab.gpu = ["--memory", f"{mebibytes}MiB"]
        outcome = lab.restore()
        if outcome.status != 69:
            break
        print(outcome.messages)
        assert "OUT_OF_MEMORY" in outcome.errors or "gives error 2 here" in outcome.errors
        assert contents(lab.log) == before
    assert mebibytes > 17
    assert outcome.succeeded().output == OUTPUT
