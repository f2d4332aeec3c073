"""A standby follows its owner's steps, and takes over."""

import errno
import os
import signal

from harness import thread_states
from puppetry import DECLARED, FINISHED, IMMUTABLE, NEWEST, PAGE

SIZE = 100 * PAGE


def load(puppet, byte=7):
    puppet.begin()
    puppet.region("weights", 40 * PAGE, IMMUTABLE, byte=byte)
    return puppet.region("cache", SIZE, DECLARED, byte=None, block=4 * PAGE)


def start_owner(start, **variables):
    owner = start(**variables)
    cache = load(owner)
    owner.save(1, "one")
    return owner, cache


def start_standby(start):
    standby = start(follows=True)
    cache = load(standby)
    standby.send("resume", NEWEST)
    standby.job.wait_until(lambda: "pkft: following" in standby.job.errors())
    return standby, cache


def work(puppet, cache, step):
    puppet.tracked(cache + step % 50 * PAGE, 2 * PAGE, step)
    puppet.save(step, f"blob-{step}")
    return puppet.digest(cache, SIZE)


def test_of_two_standbys_one_takes_over_and_the_other_follows_on(lab, start):
    owner, cache = start_owner(start)
    waiting = [start_standby(start), start_standby(start)]
    for step in (2, 3):
        state = work(owner, cache, step)
        os.kill(int(owner.pid()), signal.SIGKILL)
        waiting[0][0].job.wait_until(lambda: any(each.has_answer() for each, _ in waiting))
        (winner,) = (pair for pair in waiting if pair[0].has_answer())
        waiting.remove(winner)
        owner, cache = winner
        assert owner.receive() == (0, f"{step} blob-{step}")
        assert owner.digest(cache, SIZE) == state
    work(owner, cache, 4)
    lab.crash(owner.job)
    assert [epoch["data_pages"] <= 3 for epoch in lab.member()["epochs"]] == [False, *[True] * 3]


def test_a_standby_takes_over_from_an_owner_that_outlives_its_gpu(start):
    owner, cache = start_owner(start)
    standby, copy = start_standby(start)
    state = work(owner, cache, 2)
    owner.tracked(8, 1, 1)
    assert standby.receive() == (0, "2 blob-2")
    assert standby.digest(copy, SIZE) == state
    assert "ILLEGAL_ADDRESS" in owner.refuses(errno.ENODEV, "commit", 3)
    owner.refuses(errno.ENODEV, "close", FINISHED)
    work(standby, copy, 3)


def test_a_former_owner_that_wakes_cannot_write(lab, start):
    owner, cache = start_owner(start)
    standby, copy = start_standby(start)
    pid = int(owner.pid())
    daemon = lab.member()["daemon_pid"]
    os.kill(pid, signal.SIGSTOP)
    owner.job.wait_until(lambda: thread_states(pid) == {"T"})
    os.kill(daemon, signal.SIGKILL)
    assert standby.receive() == (0, "1 one")
    work(standby, copy, 2)

    os.kill(pid, signal.SIGCONT)
    owner.fill(cache, SIZE, 1)
    owner.job.wait_until(lambda: "protection has ended" in owner.job.errors())
    owner.refuses(errno.ESTALE, "commit", 7)
    owner.refuses(errno.ESTALE, "wait", 1, 0)
    owner.refuses(errno.ESTALE, "close", FINISHED)
    work(standby, copy, 3)
    assert standby.steps() == "1 2 3"


def test_a_dead_owners_stopped_daemon_is_fenced(lab, start):
    owner, cache = start_owner(start)
    standby, copy = start_standby(start)
    daemon = lab.member()["daemon_pid"]
    os.kill(daemon, signal.SIGSTOP)
    try:
        owner.job.wait_until(lambda: thread_states(daemon) == {"T"})
        owner.fill(cache, PAGE, 1)
        owner.commit(2, "late")
        owner.job.kill()
        assert standby.receive() == (0, "1 one")
        work(standby, copy, 3)
    finally:
        os.kill(daemon, signal.SIGCONT)
    standby.job.wait_until(lambda: thread_states(daemon) <= {"Z"})
    assert standby.steps() == "1 3"
    lab.crash(standby.job)


def test_a_standby_keeps_up_through_compaction_and_a_broken_promise(start):
    owner, cache = start_owner(start, PKFT_KEEP=1)
    standby, copy = start_standby(start)
    step = 1
    while owner.steps().startswith("1 ") or step == 1:
        step += 1
        owner.fill(cache, SIZE, step % 255 + 1)
        owner.save(step)
        assert step < 2000
    owner.opaque(cache + SIZE - 1, 1, 1)
    while not owner.messages():
        step += 1
        state = work(owner, cache, step)
        assert step < 10000
    owner.job.kill()
    assert standby.receive() == (0, f"{step} blob-{step}")
    assert standby.digest(copy, SIZE) == state


def test_a_standby_with_other_weights_is_refused_before_it_is_needed(start):
    start_owner(start)
    standby = start(follows=True)
    load(standby, byte=8)
    assert '"weights" holds other bytes' in standby.refuses(errno.EILSEQ, "resume", NEWEST)
    standby.refuses(errno.EINVAL, "commit", 2)


def test_an_owner_that_finishes_ends_the_standby(start):
    owner, _ = start_owner(start)
    standby, _ = start_standby(start)
    owner.close(FINISHED)
    assert "the owner has finished" in standby.job.wait().succeeded().errors
