"""The verdict on Numba's suite can fail, for each reason that it should. Numba is not needed."""

import pytest

from numba_suite.verdict import find_faults, read_known_failures, summarise

TESTS = [f"t{number}" for number in range(10)]
MANAGED = "pkft: protection has ended: it uses managed memory, which replay cannot restore"


def process(tests=TESTS, failed=(), skipped=(), messages=(), **fields):
    outcomes = dict.fromkeys(failed, "failed") | dict.fromkeys(skipped, "skipped")
    results = [{"test": t, "outcome": outcomes.get(t, "passed"), "messages": []} for t in tests]
    results[-1]["messages"] = messages
    counts = {"epochs": 2, "audited_epochs": 2, "missed_pages": 0, "tracked_kernels": 1}
    record = {"version": "v", "tests": results, "messages": messages, "opaque_kernels": []}
    return record | counts | fields


@pytest.mark.parametrize(
    ("plain", "shim", "known", "words"),
    [
        (process(failed=["t1"]), process(), [], "t1 is a new failure"),
        (process(), process(), ["t1"], "t1 is listed as a known failure, but passed"),
        (process(), process(failed=["t1"]), [], "t1 passed plain, but failed under"),
        (process(), process(skipped=["t1"]), [], "t1 passed plain, but skipped under"),
        (process(), process(missed_pages=1), [], "missed pages"),
        (process(), process(messages=["pkft: the audit found 1 changed"]), [], "missed pages"),
        (process(), process(messages=["pkft: protection has ended: no disk"]), [], "no disk"),
        (process(), process(audited_epochs=0), [], "no epoch was audited"),
        (process(), process(TESTS[:7]), [], "3 tests have not run in the shim pass"),
        (process(failed=TESTS[:2]), process(), TESTS[:2], "fewer than 90%"),
    ],
)
def test_each_fault_is_found(plain, shim, known, words):
    (fault,) = find_faults(TESTS, [plain], [shim], known)
    assert words in fault


def test_known_failures_and_unrestorable_uses_are_counted_but_are_no_faults(tmp_path):
    listing = tmp_path / "known"
    listing.write_text("# A comment\n\nA cause\n    t1\n")
    plain, shim = [process(failed=["t1"])], [process(failed=["t1"], messages=[MANAGED])]
    arguments = TESTS, plain, shim, read_known_failures(listing)
    assert list(find_faults(*arguments)) == []
    summary = "\n".join(summarise(*arguments))
    assert "9 passed (90.0%), 1 failed" in summary
    assert "1 A cause" in summary
    assert "8 tests passed while protected" in summary


def test_running_one_test_again_does_not_hide_its_neighbours_missed_page():
    missed = process(missed_pages=1)
    assert list(find_faults(TESTS, [process()], [missed, process(["t9"])], []))
    assert not list(find_faults(TESTS, [process()], [missed, process()], []))
