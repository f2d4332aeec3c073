"""Runs stepper.c under the tools, on a small GPU."""

import os
import re
import signal

from harness import BUILD, thread_states

STEPPER = BUILD / "tests/e2e/supervision/stepper"
STEPS = 12
COMMAND = [STEPPER, STEPS]
OUTPUT = "".join(f"step {step}\n" for step in range(1, STEPS + 1))
SETTINGS = {"PKFT_INTERVAL": "2launches", "PKFT_STAGING": "1MiB"}


def start_run(lab, *options, command=COMMAND, inside=(), **variables):
    tool = [BUILD / "bin/pkft-run", "--dir", lab.log, "--name", "job", *options, "--"]
    return lab.start([*inside, *tool, *command], **variables)


def run(lab, *options, **more):
    return start_run(lab, *options, **more).wait()


def await_hold(job):
    """Gives the program's pid."""
    job.wait_until(lambda: re.search(r"holding \d+\n", job.errors()))
    return int(re.search(r"holding (\d+)", job.errors())[1])


def freeze(job):
    """Stops the program once it holds, and gives its pid when all of its threads have stopped."""
    pid = await_hold(job)
    os.kill(pid, signal.SIGSTOP)
    job.wait_until(lambda: thread_states(pid) == {"T"})
    return pid


def leave_unfinished(lab, **variables):
    """With epochs after steps 2, 4 and so on, to 6 at least."""
    assert run(lab, "--restarts", 0, CRASH_AT=9, **variables).status == 139


def states(lab):
    return {run["id"]: run["state"] for run in lab.inspect("list")["runs"]}


def skipped(outcome):
    """For each restore, how many kernels it did not run again."""
    return [int(count) for count in re.findall(r"skipped (\d+) kernels", outcome.errors)]


def buses(outcome):
    return [int(bus) for bus in re.findall(r"^bus 0000:(\d+)", outcome.errors, re.MULTILINE)]
