"""Looks at processes, their words and their files from outside, and waits for them to change."""

import os
import time
from pathlib import Path

# For every wait. It only has to end a hang, so it leaves room for a very busy machine.
TIMEOUT = int(os.environ.get("TEST_TIMEOUT", "300"))


def looks():
    """Yields until TIMEOUT, ever more rarely, since a look often costs a process."""
    start = time.monotonic()
    while (waited := time.monotonic() - start) < TIMEOUT:
        yield
        time.sleep(min(0.01 + waited / 50, 0.25))


def await_condition(condition, what):
    """Gives the condition's first true result."""
    for _ in looks():
        if result := condition():
            return result
    raise AssertionError(f"hang: no {what} in {TIMEOUT} s")


def messages_in(errors):
    """What the shim said."""
    return [line for line in errors.splitlines() if line.startswith("pkft: ")]


def thread_states(pid):
    """The letters that ps would show; "?" if a thread has ended meanwhile."""
    try:
        files = Path(f"/proc/{pid}/task").glob("*/stat")
        return {file.read_text().rpartition(") ")[2][0] for file in files}
    except (FileNotFoundError, ProcessLookupError):
        return {"?"} if Path(f"/proc/{pid}").exists() else set()


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
