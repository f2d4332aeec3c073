"""What each kind of region costs, and what becomes of a promise that is broken."""

import errno
import re
import time

import pytest
from harness import IS_REAL
from puppetry import DECLARED, IMMUTABLE, KEEP_UNTIL_RELEASED, MUTABLE, NEWEST, PAGE, prune

MIB = 1 << 20
GROUP = 32 * PAGE
SLICES = 256
IDLE_AUDIT_SECONDS = 0.25
LEASE_BYTES = PAGE  # for the mailbox


def reads_by_kernel(text):
    reads = {}
    for kernel, count in re.findall(r"^\d+ end (pkft_\w+) \d+ (\d+)$", text, re.MULTILINE):
        reads[kernel] = reads.get(kernel, 0) + int(count)
    return reads


@pytest.mark.slow_unsanitized
@pytest.mark.skipif(IS_REAL, reason="it needs the software GPU's counts")
def test_a_token_in_a_declared_gibibyte_costs_its_blocks(lab, start):
    size, block, blob = 1024 * MIB, 16 * PAGE, "b" * 1000
    trace = lab.folder / "trace"
    lab.gpu += ["--trace", trace]
    puppet = start().begin()
    cache = puppet.region("cache", size, DECLARED, byte=None, block=block)
    puppet.discard(cache, size)
    puppet.opaque(cache, block, 1)
    puppet.touch(cache, block)
    puppet.save(1)

    started, before = time.monotonic(), trace.stat().st_size
    places = [cache + layer * 100 * MIB for layer in range(6)]
    for address in places:
        puppet.opaque(address, block, 2)
        puppet.touch(address, block)
    puppet.save(2, blob)
    lab.crash(puppet.job)
    reads = reads_by_kernel(trace.read_text()[before:])
    # One slice may have been under way, and the commit posts one. Each round of a slice may take a
    # lease, which loads the key.
    slices = 3 + (time.monotonic() - started) // IDLE_AUDIT_SECONDS
    slice_bytes = 1.01 * size / SLICES + 4 * (2 * PAGE + LEASE_BYTES)
    assert reads.pop("pkft_executor") <= 1.01 * 7 * block + slices * slice_bytes
    # The rest is four or eight bytes for each 128 KiB, the key, and the blocks' own fingerprints.
    assert 6 * block <= sum(reads.values()) <= 6 * block + size * 0.0002
    first, token = lab.member()["epochs"]
    assert first["data_pages"] == 16
    assert token["data_pages"] == 6 * 16
    assert token["bytes"] <= 1.05 * 6 * block + PAGE + len(blob)


def test_an_opaque_kernel_has_only_mutable_regions_scanned(lab, start):
    puppet = start().begin()
    weights = puppet.region("weights", 8 * PAGE, IMMUTABLE)
    state = puppet.region("state", 8 * PAGE)
    cache = puppet.region("cache", 8 * PAGE, DECLARED)
    puppet.save(1)
    puppet.opaque(state + PAGE, 1, 1)
    puppet.opaque(cache, 2 * PAGE, 1)
    puppet.touch(cache, 2 * PAGE)
    puppet.touch(weights, PAGE)
    puppet.save(2)
    assert lab.crash(puppet.job).messages == []
    assert [epoch["data_pages"] for epoch in lab.member()["epochs"]] == [16, 3]


def test_the_later_of_a_discard_and_a_write_holds(lab, start):
    puppet = start().begin()
    cache = int(puppet.allocate(4 * MIB, "mapped"))
    puppet.fill(cache, 8 * PAGE, 7)
    puppet.protect("cache", cache, 8 * PAGE, DECLARED, "v1")
    puppet.discard(cache + 1, 8 * PAGE - 1)
    puppet.touch(cache + 2 * PAGE, 1)
    puppet.fill(cache + 4 * PAGE, 1, 1)
    puppet.save(1)
    puppet.tracked(cache + 6 * PAGE, 1, 1)
    puppet.save(2)
    kept = {page: puppet.digest(cache + page * PAGE, PAGE) for page in (0, 2, 4, 6)}
    lab.crash(puppet.job)
    assert sum(epoch["data_pages"] for epoch in lab.member()["epochs"]) == 4

    second = start().begin()
    cache = second.region("cache", 8 * PAGE, DECLARED, byte=None)
    second.resume(NEWEST)
    assert {page: second.digest(cache + page * PAGE, PAGE) for page in kept} == kept


def commit_until_reported(puppet, first_step):
    for step in range(first_step, 10000):
        puppet.save(step)
        if puppet.messages():
            return step
    raise AssertionError("the audit has found nothing")


@pytest.mark.parametrize("kind", [IMMUTABLE, DECLARED])
def test_a_broken_promise_revokes_the_steps_since_the_write(lab, start, kind):
    size = 30 * GROUP + 100
    puppet = start().begin(KEEP_UNTIL_RELEASED)
    puppet.region("sound", 2 * GROUP, kind)
    address = puppet.region("broken", size, kind)
    for step in range(1, 13):
        puppet.save(step)
    puppet.opaque(address + 20 * GROUP + 5, 1, 1)
    found = commit_until_reported(puppet, 13)

    (message,) = puppet.messages()
    assert 'region "broken" was written' in message
    assert f"offset {20 * GROUP};" in message
    *clean, last = map(int, puppet.steps().split())
    assert last == found
    assert clean == list(range(1, len(clean) + 1))
    assert 1 <= len(clean) <= 12
    assert f"epochs revoked: {found - 1 - len(clean)};" in message
    assert puppet.regions(NEWEST).split() == [
        f"sound:v1:{2 * GROUP}:{kind}",
        f"broken:v1:{size}:{MUTABLE}",
    ]
    if len(clean) < found - 1:
        assert "cannot be restored" in puppet.refuses(errno.ESRCH, "regions", found - 1)

    puppet.opaque(address + size - 1, 1, 1)
    puppet.save(found + 1)
    state = puppet.digest(address, size)
    assert len(lab.crash(puppet.job).messages) == 1
    second = start().begin()
    second.region("sound", 2 * GROUP, kind)
    address = second.region("broken", size, kind)
    assert second.resume(NEWEST) == str(found + 1)
    assert second.digest(address, size) == state


def test_auditing_everything_finds_a_missing_touch_at_once(start):
    puppet = start(PKFT_TRACK="audit").begin()
    address = puppet.region("cache", 20 * GROUP, DECLARED)
    puppet.save(1)
    puppet.opaque(address + 19 * GROUP, 1, 1)
    puppet.save(2)
    (message,) = puppet.messages()
    assert "without pkft_touch" in message
    assert puppet.steps() == "1 2"


@pytest.mark.parametrize("is_resumed", [False, True])
@pytest.mark.parametrize("track", ["auto", "audit"])
def test_an_untouched_write_to_a_discarded_block_is_found_and_saved(lab, start, is_resumed, track):
    size, block = 20 * GROUP, 16 * PAGE  # more pages than the staging buffer has slots

    def begin(byte):
        puppet = start(PKFT_TRACK=track).begin(KEEP_UNTIL_RELEASED)
        return puppet, puppet.region("cache", size, DECLARED, byte=byte, block=block)

    puppet, cache = begin(7)
    if is_resumed:
        puppet.save(1)
        lab.crash(puppet.job)
        puppet, cache = begin(None)
        puppet.resume(NEWEST)
    puppet.discard(cache, size)
    puppet.save(2)
    puppet.opaque(cache + size - 1, 1, 1)
    found = commit_until_reported(puppet, 3)
    (message,) = puppet.messages()
    assert f"without pkft_touch, in the page at offset {size - PAGE};" in message
    *clean, last = map(int, puppet.steps().split())
    assert last == found
    assert max(clean, default=0) <= 2
    assert track != "audit" or (found, clean[-1]) == (3, 2)

    state = puppet.digest(cache, size)
    lab.crash(puppet.job)
    second, cache = begin(None)
    assert second.resume(NEWEST) == str(found)
    assert second.digest(cache, size) == state


def test_declared_writes_to_discarded_blocks_are_no_breach(lab, start):
    size, block = 2 * GROUP, 2 * PAGE
    puppet = start(PKFT_TRACK="audit").begin()
    cache = puppet.region("cache", size, DECLARED)
    puppet.discard(cache, size)
    puppet.save(1)
    puppet.opaque(cache, block, 1)
    puppet.touch(cache, block)
    puppet.tracked(cache + block, block, 2)
    puppet.fill(cache + 2 * block, block, 3)
    puppet.touch(cache + 3 * block, block)
    puppet.opaque(cache + 3 * block, 2 * block, 4)
    puppet.discard(cache + 3 * block, 2 * block)
    puppet.save(2)
    puppet.save(3)
    state = puppet.digest(cache, 3 * block)
    assert lab.crash(puppet.job).messages == []
    assert [epoch["data_pages"] for epoch in lab.member()["epochs"]] == [0, 6, 0]

    second = start().begin()
    cache = second.region("cache", size, DECLARED, byte=None)
    assert second.resume(NEWEST) == "3"
    assert second.digest(cache, 3 * block) == state


def test_a_write_to_weights_that_pkft_sees_revokes_nothing(start):
    puppet = start().begin()
    address = puppet.region("weights", 3 * GROUP, IMMUTABLE)
    puppet.save(1)
    puppet.save(2)
    puppet.tracked(address + GROUP, 1, 1)
    puppet.save(3)
    (message,) = puppet.messages()
    assert "epochs revoked: 0;" in message
    assert puppet.steps() == "1 2 3"


@pytest.mark.parametrize(("released", "kept"), [(2, "2 3 4 5"), (NEWEST, "3 4 5")])
def test_steps_are_kept_until_they_are_released(lab, start, released, kept):
    puppet = start(PKFT_KEEP=1).begin(KEEP_UNTIL_RELEASED)
    puppet.region("state", PAGE)
    for step in (1, 2, 3):
        puppet.save(step)
    prune(lab)
    assert puppet.steps() == "1 2 3"
    puppet.release(released)
    for step in (4, 5):
        puppet.save(step)
    prune(lab)
    assert puppet.steps() == kept
