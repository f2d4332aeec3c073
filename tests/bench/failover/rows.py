"""A standby taking over from a killed owner, beside a restore from disk and a cold restart."""

import contextlib
import os
import select
import shutil
import signal
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from failover.gpu_time import software_gpu_ns
from harness import SOURCE
from measure import Figure, row
from measure.figure import Target
from measure.simulated import open_lab
from server.serving import (
    PATIENCE,
    SETTINGS,
    Port,
    Stream,
    await_following,
    await_serving,
    await_tokens,
)

UNDER_50_MS = Target(lambda ours, _: ours, 50, False, "under {} {unit}")
KEEPER = [sys.executable, Path(__file__).with_name("keeper.py")]
KEEPER_SETTINGS = SETTINGS | {"PYTHONPATH": f"{SOURCE}/shim/python:{SOURCE}/examples/server"}
SESSIONS = 4


@dataclass
class Takeover:
    """In milliseconds."""

    since_signal: float
    since_death: float
    in_software_gpu: float
    until_durable: float


def ms_between(start_ns, end_ns):
    return (end_ns - start_ns) / 1e6


def program_of(job):
    """The job itself, or what its pkft-restore has started."""
    pid = job.process.pid
    while not Path(f"/proc/{pid}/exe").samefile(sys.executable):
        pid = int(Path(f"/proc/{pid}/task/{pid}/children").read_text().split()[0])
    return pid


@contextlib.contextmanager
def first_in_line():
    """Seeing a death late would flatter the standby. Only a privileged user can rule that out."""
    before = os.sched_getscheduler(0), os.sched_getparam(0)
    with contextlib.suppress(PermissionError):
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))
    try:
        yield
    finally:
        os.sched_setscheduler(0, *before)


def kill(job):
    """Returns when the signal was sent, and when the kernel had taken the process apart."""
    descriptor = os.pidfd_open(program_of(job))
    with first_in_line():
        sent = time.monotonic_ns()
        signal.pidfd_send_signal(descriptor, signal.SIGKILL)
        assert select.select([descriptor], [], [], PATIENCE)[0]
        dead = time.monotonic_ns()
    os.close(descriptor)
    return sent, dead


def await_steps(keeper, more):
    count = keeper.output().count("durable") + more
    keeper.wait_until(lambda: keeper.output().count("durable") >= count)


def first_times(keeper):
    await_steps(keeper, 1)
    return map(int, keeper.output().split()[:3])


def take_over(bench, lab, owner):
    """Returns the new owner too."""
    standby = await_following(lab.start_restore("--follow", **KEEPER_SETTINGS))
    await_steps(owner, 3)
    with bench.timed():
        gpu_before = software_gpu_ns(program_of(standby))
        sent, dead = kill(owner)
        ready, gpu_after, durable = first_times(standby)
    spans = (sent, ready), (dead, ready), (gpu_before, gpu_after), (dead, durable)
    return standby, Takeover(*(ms_between(*span) for span in spans))


def restore_from_disk(bench, lab, owner):
    with bench.timed():
        _, dead = kill(owner)
        ready, *_ = first_times(lab.start_restore(**KEEPER_SETTINGS))
    return ms_between(dead, ready)


@contextlib.contextmanager
def laboratory(bench, name):
    with open_lab(bench, name) as lab:
        yield lab
    lab.await_daemons()
    shutil.rmtree(lab.folder)


def measure_keeper(bench, mib, rounds):
    with laboratory(bench, f"{mib}") as lab:
        owner, takeovers = lab.start_protected([*KEEPER, mib], **KEEPER_SETTINGS), []
        await_steps(owner, 1)
        for _ in range(rounds):
            owner, takeover = take_over(bench, lab, owner)
            takeovers.append(takeover)
        return takeovers, restore_from_disk(bench, lab, owner)


@row("failover")
def failover(bench):
    for mib in bench.size([16, 128, 1024], [1]):
        takeovers, from_disk = measure_keeper(bench, mib, bench.size(3, 1))
        what = f"owner's death to standby ready, {mib} MiB cache, simulated"
        pairs = [(takeover.since_death, from_disk) for takeover in takeovers]
        yield Figure(what, "a new process restores from disk", pairs, "ms", UNDER_50_MS)
    for what, part in {
        "the last, beside the time with the kernel's teardown of the owner": "since_death",
        "the software GPU's part of it": "in_software_gpu",
        "owner's death to the new owner's first durable step": "until_durable",
    }.items():
        pairs = [(getattr(takeover, part), takeover.since_signal) for takeover in takeovers]
        yield Figure(what, "`SIGKILL` to standby ready", pairs, "ms")


def prompt(session, tokens):
    return [1000 + session * tokens + index for index in range(tokens)]


def ms_to_next_tokens(start_ns, job, streams, counts):
    job.wait_until(lambda: all(len(s.tokens()) > n for s, n in zip(streams, counts, strict=True)))
    return ms_between(start_ns, time.monotonic_ns())


def interrupt(bench, owner, streams, start_successor):
    """From the owner's death until the successor has given every session a token."""
    with bench.timed():
        _, dead = kill(owner)
        successor = await_serving(start_successor())
        counts = [len(stream.tokens()) for stream in streams]
        return successor, ms_to_next_tokens(dead, successor, streams, counts)


def measure_server(bench, lab, tokens):
    port = Port()
    owner = await_serving(lab.start_protected(port.command, **SETTINGS))
    standby = await_following(lab.start_restore("--follow", **SETTINGS))
    streams = [
        Stream(port, id=f"s{n}", prompt=prompt(n, tokens), max_tokens=200) for n in range(SESSIONS)
    ]
    await_tokens(owner, streams, 2)
    owner, by_standby = interrupt(bench, owner, streams, lambda: standby)
    owner, from_disk = interrupt(bench, owner, streams, lambda: lab.start_restore(**SETTINGS))
    for stream in streams:
        stream.cancel()
    texts = [stream.fields["prompt"] + stream.join().tokens() for stream in streams]

    with bench.timed():
        _, dead = kill(owner)
        cold = await_serving(lab.start([*port.command, "--unprotected"], **SETTINGS))
        again = [Stream(port, prompt=text, max_tokens=1) for text in texts]
        by_prefill = ms_to_next_tokens(dead, cold, again, [0] * SESSIONS)
    for stream in again:
        stream.join()
    return by_standby, from_disk, by_prefill


@row("failover-server", in_quick=False)
def failover_server(bench):
    for tokens in 8, 32:
        with laboratory(bench, f"{tokens}") as lab:
            by_standby, from_disk, by_prefill = measure_server(bench, lab, tokens)
        what = f"owner's death to the next token of {SESSIONS} sessions with {tokens}-token prompts"
        cold = "cold restart with prefill"
        yield Figure(f"{what}, by a standby, simulated", cold, [(by_standby, by_prefill)], "ms")
        yield Figure("the same by a restore from disk", cold, [(from_disk, by_prefill)], "ms")
