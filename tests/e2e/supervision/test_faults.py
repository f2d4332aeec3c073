"""Faults that pkft-sim injects, and what pkft-run makes of them."""

import pytest

from .stepping import COMMAND, OUTPUT, buses, leave_unfinished, run, skipped, states

pytestmark = pytest.mark.slow_unsanitized

ALWAYS = ["--fault-times", "100"]


def inject(lab, kind, *options, at=9):
    lab.gpu = ["--fault", kind, "--fault-at", str(at), *options]


def check_recovered(lab, outcome, restarts=1):
    assert outcome.succeeded().output.endswith(OUTPUT)
    assert outcome.errors.count("pkft-run: restart ") == restarts, outcome.errors
    assert len(skipped(outcome)) == restarts
    assert states(lab) == {"job.1": "finished"}


@pytest.mark.parametrize(("kind", "code"), [("sticky", 700), ("ecc", 214), ("lost", 719)])
def test_a_fault_comes_at_the_chosen_launch_of_only_the_first_process(lab, kind, code):
    inject(lab, kind, "--devices", "2", at=4)
    outcome = lab.plain(["sh", "-c", '"$@"; "$@"', "sh", *COMMAND]).succeeded()
    assert outcome.output == "step 1\nstep 2\nstep 3\n" + OUTPUT
    assert f"caught error {code}\n" in outcome.errors
    assert buses(outcome) == [1, 2 if kind == "lost" else 1]


def test_a_fault_keeps_to_its_device_and_its_record_holds_for_later_commands(lab):
    inject(lab, "lost", "--devices", "2", "--fault-device", "1", "--fault-record", "faults")
    lab.plain(COMMAND).succeeded()
    assert "caught error 719" in lab.plain(COMMAND, CUDA_VISIBLE_DEVICES=1).errors
    assert "caught error 100" in lab.plain(COMMAND, CUDA_VISIBLE_DEVICES=1).errors


@pytest.mark.parametrize(
    "options",
    [["--fault", "fire"], ["--fault-at", "3"], ["--fault", "ecc", "--fault-device", "1"]],
)
def test_a_fault_that_cannot_be_is_refused(lab, options):
    lab.gpu = options
    outcome = lab.plain(COMMAND)
    assert (outcome.status, outcome.output) == (64, "")
    assert "give" in outcome.errors


@pytest.mark.parametrize("reaction", ["", "exit0", "abort"])
def test_a_sticky_error_is_survived_however_the_program_ends(lab, reaction):
    inject(lab, "sticky")
    outcome = run(lab, ON_ERROR=reaction)
    check_recovered(lab, outcome)
    assert "an illegal address (700)" in outcome.errors
    assert skipped(outcome)[0] >= 6


@pytest.mark.parametrize("reaction", ["exit0", "_exit0", "release", "destroy"])
def test_so_is_one_that_only_a_call_which_passes_through_has_met(lab, reaction):
    inject(lab, "sticky")
    check_recovered(lab, run(lab, ON_ERROR=reaction, BLIND_AT=9))


def test_a_program_that_lives_on_after_one_is_killed(lab):
    inject(lab, "sticky")
    outcome = run(lab, "--grace", "100ms", ON_ERROR="hang")
    check_recovered(lab, outcome)
    assert "killing the command" in outcome.errors


def test_without_a_restart_status_0_neither_finishes_the_run_nor_is_passed_on(lab):
    inject(lab, "ecc")
    assert run(lab, "--restarts", 0, ON_ERROR="exit0").status == 69
    lab.protected(COMMAND, ON_ERROR="exit0", BLIND_AT=9, PKFT_NAME="bare").succeeded()
    lab.await_daemons()
    assert states(lab) == {"job.1": "unfinished", "bare.1": "unfinished"}

    lab.gpu = []
    assert skipped(lab.restore("--name", "bare").succeeded())[0] >= 6


@pytest.mark.parametrize("kind", ["ecc", "lost"])
def test_a_device_fault_moves_the_program_to_a_spare_gpu(lab, kind):
    inject(lab, kind, "--devices", "2", "--fault-device", "0", *ALWAYS, at=5)
    outcome = run(lab)
    check_recovered(lab, outcome)
    assert buses(outcome) == [1, 2]


def test_it_stays_within_the_gpus_that_it_was_given(lab):
    inject(lab, "ecc", "--devices", "4", "--fault-times", "2", at=5)
    outcome = run(lab, CUDA_VISIBLE_DEVICES="2,1")
    check_recovered(lab, outcome, restarts=2)
    assert buses(outcome) == [3, 2, 2]


def test_an_error_that_programs_cause_moves_it_only_the_second_time(lab):
    inject(lab, "sticky", "--devices", "2", "--fault-times", "2", at=5)
    outcome = run(lab)
    check_recovered(lab, outcome, restarts=2)
    assert buses(outcome) == [1, 1, 2]


def test_a_fault_during_a_restore_is_no_divergence(lab):
    leave_unfinished(lab)
    inject(lab, "ecc", "--devices", "2", "--fault-kernel", "pkft_executor", at=1)
    outcome = run(lab, "--on-diverge", "fresh")
    check_recovered(lab, outcome)
    assert "cannot restore" in outcome.errors
    assert buses(outcome) == [1, 2]


def test_with_the_only_gpu_lost_the_run_waits_for_another_machine(lab):
    inject(lab, "lost")
    outcome = run(lab)
    assert outcome.status == 69
    assert "no GPU can be used here" in outcome.errors
    lab.gpu = []
    assert skipped(run(lab).succeeded())[0] >= 6
