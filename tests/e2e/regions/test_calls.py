"""Each call of pkft.h, as a program that links libpkft.so makes it."""

import errno
import os
import signal

import pytest
from harness import TIMEOUT, thread_states
from puppetry import DECLARED, FINISHED, IMMUTABLE, MUTABLE, NEWEST, PAGE

MIB = 1 << 20


def test_every_allocator_and_alignment_comes_back_with_the_blob(lab, start):
    shapes = {
        "plain": {"length": 2 * MIB + 5, "skew": 3},
        "byte": {"length": 1, "skew": 1},
        "pooled": {"length": 3 * PAGE, "allocator": "pooled", "kind": DECLARED},
        "mapped": {"length": 4 * MIB, "allocator": "mapped", "kind": DECLARED, "block": 2 * PAGE},
    }

    def set_up(puppet, byte):
        puppet.begin()
        puppet.region("weights", 40 * PAGE + 9, IMMUTABLE)
        return [
            (puppet.region(name, byte=byte, **shape), shape["length"])
            for name, shape in shapes.items()
        ]

    def digests(puppet, regions):
        return [puppet.digest(*region) for region in regions]

    first = start()
    regions = set_up(first, 9)
    first.refuses(errno.ENOENT, "resume", NEWEST)
    states = {}
    for step in (10, 20, 30):
        for address, length in regions:
            first.tracked(address + length - min(length, 5000), min(length, 5000), step)
        first.save(step, f"at-{step}")
        states[step] = digests(first, regions)
    assert lab.crash(first.job).messages == []

    second = start()
    regions = set_up(second, None)
    assert second.steps() == "10 20 30"
    assert second.regions(NEWEST).split()[:2] == [
        f"weights:v1:{40 * PAGE + 9}:{IMMUTABLE}",
        f"plain:v1:{2 * MIB + 5}:{MUTABLE}",
    ]
    second.refuses(errno.ESRCH, "resume", 25)
    assert second.resume(20) == "20 at-20"
    assert digests(second, regions) == states[20]
    second.refuses(errno.EINVAL, "commit", 20)
    second.tracked(regions[0][0], 1, 1)
    second.save(21)
    state = digests(second, regions)
    assert second.steps() == "10 20 21"
    lab.crash(second.job)
    assert lab.member()["epochs"][-1]["data_pages"] == 1

    third = start()
    regions = set_up(third, 0)
    assert third.resume(NEWEST) == "21"
    assert digests(third, regions) == state


def test_only_a_finished_run_gives_way_to_a_new_one(lab, start):
    puppet = start().begin()
    assert "in use by process" in start().refuses(errno.EBUSY, "open")
    address = puppet.region("state", PAGE)
    puppet.commit(1, "one")
    puppet.close(0)
    puppet.refuses(errno.EINVAL, "commit", 2)
    puppet.open()
    puppet.protect("state", address, PAGE, MUTABLE, "v1")
    assert puppet.resume(NEWEST) == "1 one"
    puppet.close(FINISHED)
    puppet.open()
    puppet.refuses(errno.ENOENT, "resume", NEWEST)
    puppet.save(0)
    puppet.refuses(errno.EALREADY, "open")
    puppet.send("exit")
    assert puppet.job.wait().succeeded().messages == []
    lab.await_daemons()
    assert sorted(run["state"] for run in lab.inspect("list")["runs"]) == ["finished", "unfinished"]


def test_opening_late_needs_the_setting(start):
    late = start()
    late.device(0)
    assert "PKFT_MODE=regions" in late.refuses(errno.EALREADY, "open")

    told = start(PKFT_MODE="regions")
    told.device(0)
    address = int(told.allocate(PAGE))
    told.tracked(address, PAGE, 1)
    told.open()
    told.protect("state", address, PAGE, MUTABLE)
    told.save(1)


def test_bad_arguments_are_named(start):
    puppet = start().begin()
    address = puppet.region("state", 2 * PAGE)
    other = int(puppet.allocate(PAGE))
    pinned = int(puppet.allocate(PAGE, "pinned"))
    for code, phrase, *words in [
        (errno.EEXIST, "protected already", "protect", "state", other, PAGE, MUTABLE),
        (errno.EINVAL, 'overlaps region "state"', "protect", "b", address + PAGE, 1, MUTABLE),
        (errno.EINVAL, "not in device memory", "protect", "b", pinned, PAGE, MUTABLE),
        (errno.EINVAL, "not in device memory", "protect", "b", 4096, PAGE, MUTABLE),
        (errno.EINVAL, "are allocated", "protect", "b", other, 1 << 40, MUTABLE),
        (errno.EINVAL, "is empty", "protect", "b", other, 0, MUTABLE),
        (errno.EINVAL, "unknown kind", "protect", "b", other, 1, 3),
        (errno.EINVAL, "1 to 255 bytes", "protect", "b" * 256, other, 1, MUTABLE),
        (errno.ESRCH, 'no region "b"', "unprotect", "b"),
        (errno.EINVAL, "not all in protected", "touch", address, 2 * PAGE + 1),
        (errno.EINVAL, "too many", "discard", address, NEWEST),
        (errno.EINVAL, "no step to commit", "commit", NEWEST),
        (errno.ETIMEDOUT, "not durable", "wait", 1, 0),
    ]:
        assert phrase in puppet.refuses(code, *words)
    puppet.save(1)
    assert "before the first commit" in puppet.refuses(errno.EINVAL, "resume", NEWEST)


def test_a_resume_into_other_regions_is_refused_by_name(lab, start):
    first = start().begin()
    first.region("weights", 33 * PAGE, IMMUTABLE)
    saved = first.digest(first.region("cache", 2 * PAGE, DECLARED, "fp16"), 2 * PAGE)
    first.save(1)
    lab.crash(first.job)

    second = start().begin()
    weights = second.region("weights", 33 * PAGE, IMMUTABLE)
    assert '"cache" was saved, but is not' in second.refuses(errno.EILSEQ, "resume", NEWEST)
    cache = second.region("cache", 2 * PAGE, DECLARED, "bf16", byte=1)
    untouched = second.digest(cache, 2 * PAGE)
    assert '"cache" has the tag "bf16"' in second.refuses(errno.EILSEQ, "resume", NEWEST)
    second.unprotect("cache")
    second.protect("cache", cache, PAGE, DECLARED, "fp16")
    assert '"cache" has 4096 bytes' in second.refuses(errno.EILSEQ, "resume", NEWEST)
    second.unprotect("cache")
    second.protect("cache", cache, 2 * PAGE, DECLARED, "fp16")
    second.region("extra", 1)
    assert '"extra" was not saved' in second.refuses(errno.EILSEQ, "resume", NEWEST)
    second.unprotect("extra")
    second.fill(weights + 33 * PAGE - 1, 1, 8)
    assert '"weights" holds other bytes' in second.refuses(errno.EILSEQ, "resume", NEWEST)
    assert second.digest(cache, 2 * PAGE) == untouched

    second.fill(weights + 33 * PAGE - 1, 1, 7)
    assert second.resume(NEWEST) == "1"
    assert second.digest(cache, 2 * PAGE) == saved


def test_saved_blocks_are_read_into_other_slots_of_a_smaller_cache(lab, start):
    block = 3 * PAGE + 512
    first = start().begin()
    first.region("weights", PAGE, IMMUTABLE)
    cache = first.region("cache", 16 * block, DECLARED)
    for slot in range(16):
        first.fill(cache + slot * block + slot, block - 16, slot)
    saved = {slot: first.digest(cache + slot * block, block) for slot in (15, 0, 6)}
    first.save(1)
    lab.crash(first.job)

    for is_from_read in (True, False):
        puppet = start().begin()
        cache = puppet.region("cache", 3 * block, DECLARED, byte=None)
        if is_from_read:
            puppet.refuses(errno.EINVAL, "read", 1, "cache", 15 * block + 1, block, cache)
            puppet.refuses(errno.EINVAL, "read", 1, "cache", 0, 4 * block, cache)
            puppet.refuses(errno.ESRCH, "read", 1, "weights", 0, 1, cache)
            for target, slot in enumerate(saved):
                puppet.read(NEWEST, "cache", slot * block, block, cache + target * block)
            puppet.save(2)
            assert puppet.steps() == "1 2"
        else:
            assert puppet.resume(NEWEST) == "2"
        assert [puppet.digest(cache + i * block, block) for i in range(3)] == list(saved.values())
        lab.crash(puppet.job)


def test_a_read_comes_after_the_default_streams_work(start):
    puppet = start().begin()
    address = puppet.region("state", PAGE)
    saved = puppet.digest(address, PAGE)
    puppet.save(1)
    puppet.delay()
    puppet.fill(address, PAGE, 0)
    puppet.read(1, "state", 0, PAGE, address)
    assert puppet.digest(address, PAGE) == saved


def resumed_digest(lab, start, first, length, kind=MUTABLE, **options):
    lab.crash(first.job)
    second = start().begin()
    address = second.region("state", length, kind, byte=None, **options)
    second.resume(NEWEST)
    return second.digest(address, length)


def test_a_commit_passes_a_persistent_kernel_and_a_thread_that_waits_for_it(lab, start):
    puppet = start(SIMGPU_PATIENCE=f"{TIMEOUT}s").begin()
    address = puppet.region("state", 40 * PAGE, DECLARED)
    puppet.synchronise()
    puppet.stream(1)
    puppet.persistent(address)
    puppet.synchronise_in_background()
    puppet.stream(2)
    for step in range(2, 6):
        puppet.order(step)
        puppet.tracked(address + step * PAGE, PAGE, step)
        puppet.save(step)
    state = puppet.digest(address, 40 * PAGE)
    assert puppet.messages() == []
    assert resumed_digest(lab, start, puppet, 40 * PAGE, DECLARED) == state


def test_a_copy_that_is_queued_in_another_stream_is_saved_once_it_has_run(lab, start):
    puppet = start().begin()
    address = puppet.region("state", 40 * PAGE, DECLARED)
    puppet.save(1)
    puppet.stream(1)
    puppet.persistent(address)
    puppet.fill(address + 35 * PAGE, PAGE, 99)
    puppet.stream(2)
    puppet.save(2)
    puppet.order(0)
    puppet.stream(1)
    puppet.graph(address + PAGE, PAGE, 1)
    puppet.save(3)
    state = puppet.digest(address, 40 * PAGE)
    assert puppet.messages() == []
    assert resumed_digest(lab, start, puppet, 40 * PAGE, DECLARED) == state


def test_managed_memory_that_the_host_writes_is_saved(lab, start):
    puppet = start().begin()
    address = puppet.region("state", 70 * PAGE, allocator="managed")
    puppet.save(1)
    puppet.fill_from_host(address + 69 * PAGE, 1, 1)
    puppet.save(2)
    state = puppet.digest(address, 70 * PAGE)
    assert puppet.messages() == []
    assert resumed_digest(lab, start, puppet, 70 * PAGE, allocator="managed") == state


def test_threads_commit_at_once(lab, start):
    puppet = start().begin()
    address = puppet.region("state", 4 * PAGE)
    puppet.synchronise()
    puppet.threads(address, 5)
    puppet.save(1000)
    state = puppet.digest(address, 4 * PAGE)
    assert puppet.messages() == []
    assert resumed_digest(lab, start, puppet, 4 * PAGE) == state


def test_one_step_covers_two_gpus(lab, start):
    lab.gpu += ["--devices", "2"]
    states = []
    for is_first in (True, False):
        puppet = start().begin()
        near = puppet.region("near", 40 * PAGE, DECLARED, byte=is_first + 0)
        puppet.device(1)
        far = puppet.region("far", 40 * PAGE, byte=is_first + 2)
        puppet.save(1) if is_first else puppet.resume(NEWEST)
        states.append([puppet.digest(address, 40 * PAGE) for address in (near, far)])
        lab.crash(puppet.job)
    assert states[0] == states[1]


@pytest.mark.parametrize("way", ["free", "unmap", "reset"])
def test_a_region_that_loses_its_memory_stops_commits_until_it_is_unprotected(start, way):
    puppet = start().begin()
    allocator = "mapped" if way == "unmap" else "plain"
    address = puppet.region("gone", 4 * MIB - 8, IMMUTABLE, allocator=allocator, skew=8)
    puppet.commit(1)
    if way == "reset":
        puppet.reset()
        puppet.device(0)
    else:
        puppet.free(address - 8, 4 * MIB if way == "unmap" else 0)
    assert '"gone" has been freed' in puppet.refuses(errno.EFAULT, "commit", 2)
    puppet.unprotect("gone")
    puppet.region("new", PAGE)
    puppet.save(2)
    assert puppet.messages() == []


def kill_daemon(lab):
    pid = lab.member()["daemon_pid"]
    os.kill(pid, signal.SIGKILL)
    return pid


def test_a_daemon_that_dies_is_replaced_before_the_first_step_and_after_it(lab, start):
    puppet = start().begin()
    puppet.region("weights", PAGE, IMMUTABLE)
    address = puppet.region("state", 40 * PAGE, DECLARED)
    pid = kill_daemon(lab)
    puppet.job.wait_until(lambda: thread_states(pid) <= {"Z"})
    puppet.save(1)

    kill_daemon(lab)
    puppet.job.wait_until(puppet.messages)
    puppet.tracked(address, PAGE, 1)
    puppet.job.wait_until(lambda: puppet.ask("commit", 2, "two")[0] == 0)
    puppet.wait(2, 1000 * TIMEOUT)
    state = puppet.digest(address, 40 * PAGE)
    lab.crash(puppet.job)

    second = start().begin()
    second.region("weights", PAGE, IMMUTABLE)
    address = second.region("state", 40 * PAGE, DECLARED, byte=None)
    assert second.resume(NEWEST) == "2 two"
    assert second.digest(address, 40 * PAGE) == state


def test_hundreds_of_small_regions_come_back_in_any_order(lab, start):
    states = []
    for is_first in (True, False):
        puppet = start().begin()
        address = int(puppet.allocate(300 * 5))
        puppet.fill(address, 300 * 5, is_first + 0)
        for i in range(300) if is_first else reversed(range(300)):
            if i % 3 == IMMUTABLE:
                puppet.fill(address + 5 * i, 5, i % 256)
            puppet.protect(f"tensor-{i}", address + 5 * i, 5, i % 3)
        puppet.save(1) if is_first else puppet.resume(NEWEST)
        states.append(puppet.digest(address, 300 * 5))
        lab.crash(puppet.job)
    assert states[0] == states[1]
