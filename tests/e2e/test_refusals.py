"""A restore that cannot be exact is refused with the reason, and the log is left as it was."""

import pytest
from harness import BUILD, contents

SCENARIO = BUILD / "tests/e2e/programs/scenario"


def record(lab, *words):
    command = [SCENARIO, *words]
    expected = lab.plain(command).succeeded().output
    lab.crash_at_end(command, expected, PKFT_INTERVAL="1launch")
    return expected


CHANGES = {
    "argument": ["cuLaunchKernel (stir), where the log has cuLaunchKernel (stir)", "arguments"],
    "kernel": ["cuLaunchKernel (shake), where the log has cuLaunchKernel (stir)"],
    "upload": ["calls cuMemcpyHtoD of 32 bytes", "uploaded bytes differ"],
    "size": ["calls cuMemAlloc", "the log has cuMemAlloc of 1000 bytes"],
    "extra": ["calls cuMemsetD8", "the log has cuMemAlloc"],
    "managed": ["cuMemAllocManaged uses managed memory"],
    "short": ["before"],
}


def test_a_changed_program_ends_with_76_and_the_log_still_restores(lab):
    expected = record(lab, "steps")
    before = contents(lab.log)
    for variant, words in CHANGES.items():
        refused = lab.restore(command=[SCENARIO, "steps", variant])
        assert refused.status == 76, refused.errors
        assert all(word in refused.errors.splitlines()[-1] for word in words), refused.errors
        assert refused.output == "".join(expected.splitlines(keepends=True)[:2])
        assert contents(lab.log) == before
    assert lab.restore().succeeded().output == expected


def test_an_upload_that_a_callback_fills_is_compared_too(lab):
    record(lab, "transfers")
    refused = lab.restore(command=[SCENARIO, "transfers", "callback"])
    assert refused.status == 76
    assert "cuMemcpyHtoDAsync" in refused.messages[0]
    assert "uploaded bytes differ" in refused.messages[0]


def test_a_thread_that_never_comes_ends_the_wait_with_76(lab):
    record(lab, "threads")
    refused = lab.restore(command=[SCENARIO, "steps"])
    assert refused.status == 76
    assert "which no thread has made" in refused.messages[0]


def test_no_log_ends_with_66(lab):
    assert lab.restore().status == 66
    lab.protected([SCENARIO, "steps"], PKFT_INTERVAL="1launch").succeeded()
    lab.await_daemons()
    finished = lab.restore()
    assert finished.status == 66
    assert "finished" in finished.errors


def test_no_device_ends_with_69(lab):
    expected = record(lab, "steps")
    lab.gpu += ["--devices", "0"]
    refused = lab.restore()
    assert refused.status == 69
    assert "CUDA_ERROR_NO_DEVICE" in refused.messages[0]
    lab.gpu += ["--devices", "1"]
    assert lab.restore().succeeded().output == expected


def test_too_little_memory_ends_with_69(lab):
    expected = record(lab, "pointers")
    lab.gpu += ["--memory", "8MiB"]
    refused = lab.restore()
    assert refused.status == 69
    assert "OUT_OF_MEMORY" in refused.messages[0]
    lab.gpu += ["--memory", "1GiB"]
    assert lab.restore().succeeded().output == expected


def test_a_live_run_ends_with_75(lab):
    job = lab.start_protected([SCENARIO, "steps"], TEST_HOLD=1, PKFT_INTERVAL="1launch")
    job.wait_until(lab.epoch_count)
    assert lab.restore().status == 75


def test_a_damaged_page_ends_with_65(lab):
    record(lab, "pointers")
    segment = max((p for p in lab.log.rglob("*") if p.is_file()), key=lambda p: p.stat().st_size)
    data = bytearray(segment.read_bytes())
    data[len(data) // 2] ^= 1
    segment.write_bytes(data)
    refused = lab.restore()
    assert refused.status == 65
    assert segment.name in refused.errors


def test_a_stored_address_of_a_variable_is_refused(lab):
    expected = record(lab, "variables", "address")
    refused = lab.restore()
    assert refused.status == 69
    assert "has moved" in refused.messages[0]
    assert lab.restore("--epoch", 7).succeeded().output == expected


@pytest.mark.parametrize("track", ["audit", "auto"])
def test_a_write_that_pkft_did_not_see_is_found_and_revokes_epochs(lab, track):
    command = [SCENARIO, "unseen-write"]
    expected = lab.plain(command).output
    (said,) = lab.crash_at_end(
        command, expected, launches=12, PKFT_INTERVAL="1launch", PKFT_TRACK=track
    ).messages
    assert "the audit found a changed page" in said

    epochs = lab.member()["epochs"]
    (found,) = [epoch["number"] for epoch in epochs if epoch["missed_pages"]]
    assert (found == 3) == (track == "audit")
    for epoch in epochs[: found + 1]:
        restored = lab.restore_copy("--epoch", epoch["number"])
        if 3 <= epoch["number"] < found:
            assert not epoch["restorable"]
        assert restored.status == (0 if epoch["restorable"] else 66)
        assert restored.status or restored.output == expected
    assert all(epoch["restorable"] and epoch["scanned"] for epoch in epochs[found - 1 :])
