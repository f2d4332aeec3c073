"""The main loop and the report that the programs in this folder share."""

import hashlib
import os
import signal

COUNT = 32
HELD_AT = 24


def each():
    """Under TEST_HOLD the run stops short, so that a kill cannot come too late."""
    for step in range(COUNT):
        if step == HELD_AT and "TEST_HOLD" in os.environ:
            signal.pause()
        yield step


def report(*words):
    print(*words, flush=True)


def report_state(**arrays):
    """One changed bit anywhere changes what is printed."""
    for name, array in arrays.items():
        report(name, hashlib.sha256(array.tobytes()).hexdigest())
