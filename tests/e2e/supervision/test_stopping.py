"""SIGTERM, as a scheduler or a container's runtime sends it."""

import os
import signal
import subprocess

import pytest

from .stepping import (
    COMMAND,
    OUTPUT,
    await_hold,
    freeze,
    leave_unfinished,
    run,
    skipped,
    start_run,
    states,
)

NO_CUTS = {"PKFT_INTERVAL": "1h", "PERMIT": 7}
PATIENT = ["--grace", "5min"]
WRAPPED = ["sh", "-c", '"$@"; true', "sh", *COMMAND]


def stop(job):
    await_hold(job)
    job.process.terminate()
    return job.wait()


def check_stopped(lab, outcome):
    assert outcome.status == 143, outcome.errors
    assert "stopped by SIGTERM; run job.1 is unfinished" in outcome.errors
    assert "restart" not in outcome.errors
    assert states(lab) == {"job.1": "unfinished"}
    assert lab.member()["state"] == "unfinished"


@pytest.mark.parametrize(
    ("command", "catches"), [(COMMAND, 0), (COMMAND, 1), (WRAPPED, 1)], ids=["dies", "exits", "sh"]
)
def test_it_takes_a_last_cut_from_which_the_same_line_resumes(lab, command, catches):
    outcome = stop(start_run(lab, *PATIENT, command=command, ON_TERM=catches, **NO_CUTS))
    check_stopped(lab, outcome)
    assert "the last cut of stepper-1 is epoch 1" in outcome.errors
    assert ("shutting down" in outcome.errors) == catches

    resumed = run(lab, command=command).succeeded()
    assert (resumed.output, skipped(resumed)) == (OUTPUT, [7])
    assert states(lab) == {"job.1": "finished"}


def test_so_does_pkft_restore(lab):
    leave_unfinished(lab)
    check_stopped(lab, stop(lab.start_restore(*PATIENT, PKFT_INTERVAL="1h", PERMIT=11)))
    assert skipped(lab.restore().succeeded()) == [11]


def test_a_program_that_is_signalled_too_and_exits_with_0_before_the_tool_wakes_is_unfinished(lab):
    job = start_run(lab, ON_TERM=1, PERMIT=7)
    await_hold(job)
    job.process.send_signal(signal.SIGSTOP)
    os.waitpid(job.process.pid, os.WUNTRACED)
    os.killpg(job.process.pid, signal.SIGTERM)
    lab.await_daemons()
    job.process.send_signal(signal.SIGCONT)
    check_stopped(lab, job.wait())
    assert skipped(run(lab).succeeded())[0] >= 4


def test_the_wait_for_the_last_cut_has_a_bound(lab):
    job = start_run(lab, "--grace", "200ms", ON_TERM=1, PERMIT=7)
    program = freeze(job)
    job.process.terminate()
    job.wait_until(lambda: "no last cut of stepper-1" in job.errors())
    os.kill(program, signal.SIGCONT)
    check_stopped(lab, job.wait())


def test_in_a_replay_there_is_nothing_to_wait_for(lab):
    leave_unfinished(lab)
    outcome = stop(start_run(lab, "--grace", "1h", ON_TERM=1, PERMIT=2))
    check_stopped(lab, outcome)
    assert "last cut" not in outcome.errors


@pytest.mark.slow_unsanitized
def test_as_process_1_of_a_container(lab):
    namespace = ["unshare", "--map-root-user", "--pid", "--fork", "--mount-proc"]
    if subprocess.run([*namespace, "true"], capture_output=True, check=False).returncode:
        pytest.skip("no pid namespace can be made here")
    job = start_run(lab, *PATIENT, inside=namespace, command=WRAPPED, ON_TERM=1, **NO_CUTS)
    await_hold(job)
    (tool,) = subprocess.check_output(["pgrep", "-P", str(job.process.pid)]).split()
    os.kill(int(tool), signal.SIGTERM)
    check_stopped(lab, job.wait())
    assert skipped(run(lab, inside=namespace, command=WRAPPED).succeeded()) == [7]
