"""Runs a command for a limited time, and ends whatever it has started when the time is up."""

import contextlib
import os
import signal
import subprocess
import threading
import time
from pathlib import Path

GRACE_SECONDS = 3

# Once it is set, every command's time is up.
interrupted = threading.Event()


def descendants(pid):
    """The tests' jobs have sessions of their own, so a process group does not reach them."""
    children = {}
    for path in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError, IndexError):
            parent = int(path.read_text(errors="replace").rpartition(")")[2].split()[1])
            children.setdefault(parent, []).append(int(path.parent.name))
    found = [pid]
    for parent in found:
        found += children.get(parent, [])
    return found


def wait_until(process, deadline):
    while process.poll() is None and time.monotonic() < deadline and not interrupted.is_set():
        time.sleep(0.01)
    return process.returncode


def stop(process):
    """An interrupt lets pytest say where it was, and end its jobs. A process that is stuck in the
    driver may outlast even SIGKILL, and is then left behind."""
    family = descendants(process.pid)
    process.send_signal(signal.SIGINT)
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(GRACE_SECONDS)
    for pid in family:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(GRACE_SECONDS)


def run(command, folder, environment, seconds):
    """Returns the exit status, or None if the time ran out, and all that the command printed."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / "output.txt"
    with path.open("w") as output:
        process = subprocess.Popen(
            [str(word) for word in command],
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    status = wait_until(process, time.monotonic() + seconds)
    if status is None:
        stop(process)
    return status, path.read_text(errors="replace")
