"""When pkft-run starts a command again, and when it does not."""

import os
import signal

import pytest

from .stepping import COMMAND, OUTPUT, await_hold, run, skipped, start_run, states


@pytest.mark.slow_unsanitized
def test_it_restarts_for_as_long_as_the_program_gets_further(lab):
    outcome = run(lab, command=[COMMAND[0], 26], CRASH_EVERY=6, PKFT_INTERVAL="1launch")
    assert outcome.succeeded().output.endswith("step 26\n")
    assert [count >= 6 * nth - 1 for nth, count in enumerate(skipped(outcome), 1)] == [True] * 4
    assert states(lab) == {"job.1": "finished"}


def test_it_stops_at_the_given_number_and_the_same_line_goes_on(lab):
    outcome = run(lab, "--restarts", 1, CRASH_EVERY=5)
    assert outcome.status == 139
    assert "giving up after 1 restart;" in outcome.errors
    assert run(lab, "--restarts", 1, CRASH_EVERY=5).succeeded().output == OUTPUT


@pytest.mark.slow_unsanitized
def test_it_stops_when_restarts_make_no_progress(lab):
    outcome = run(lab, "--restarts", 1000, CRASH_AT=7)
    assert outcome.status == 139
    assert "3 attempts in a row have made no progress" in outcome.errors
    assert 3 <= len(skipped(outcome)) <= 6
    assert states(lab) == {"job.1": "unfinished"}


def test_a_crash_before_the_first_epoch_starts_a_new_run(lab):
    outcome = run(lab, CRASH_EVERY=7, PKFT_INTERVAL="1h")
    assert outcome.succeeded().output.endswith(OUTPUT)
    assert states(lab) == {"job.1": "unfinished", "job.2": "finished"}


def test_the_rest_of_a_crashed_command_is_killed_before_the_restart(lab):
    script = """
        if [ -e first ]; then exec "$@"; fi
        "$@" 2>first & until grep -q holding first; do sleep 0.02; done
        exit 137
    """
    command = ["sh", "-c", "test -e first || export PERMIT=7;" + script, "sh", *COMMAND]
    outcome = run(lab, command=command).succeeded()
    assert skipped(outcome)[0] >= 4


def test_a_killed_program_is_restarted(lab):
    job = start_run(
        lab, command=["sh", "-c", 'mkdir first && export PERMIT=7; "$@"', "sh", *COMMAND]
    )
    os.kill(await_hold(job), signal.SIGKILL)
    assert skipped(job.wait().succeeded())[0] >= 4


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGUSR1])
def test_a_signal_that_it_has_passed_on_is_no_crash(lab, number):
    job = start_run(lab, command=["env", "--default-signal", *COMMAND], PERMIT=7)
    await_hold(job)
    job.process.send_signal(number)
    outcome = job.wait()
    assert outcome.status == 128 + number
    assert "restart" not in outcome.errors


def test_nor_is_an_ordinary_failure(lab):
    outcome = run(lab, command=["sh", "-c", '"$@"; exit 3', "sh", *COMMAND])
    assert (outcome.status, outcome.output) == (3, OUTPUT)
    assert "warning" not in outcome.errors


def test_a_command_without_cuda_gets_a_warning_and_no_restart(lab):
    outcome = run(lab, command=["sh", "-c", "echo once; kill -9 $$"])
    assert (outcome.status, outcome.output) == (137, "once\n")
    assert "warning: the command never used the CUDA driver" in outcome.errors
