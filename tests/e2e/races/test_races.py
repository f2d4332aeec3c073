"""The host's threads under ThreadSanitizer. `make check-races` builds all of pkft with it, and
names that build in TEST_RACES; without that, only the rings are run."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from harness import TIMEOUT
from harness import lab as harness

pytestmark = pytest.mark.slow_unsanitized

RACES = os.environ.get("TEST_RACES")


def test_the_rings_have_no_race_and_their_histories_are_linearizable():
    command = [harness.BUILD / "tests/e2e/races/histories", "1000000" if RACES else "20000"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT, check=False)
    if "unexpected memory mapping" in result.stderr:
        pytest.skip("this kernel places mappings where ThreadSanitizer cannot have them")
    print(result.stdout)
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.count(" are linearizable") == 2


@pytest.fixture
def watched(lab, monkeypatch):
    """A lab whose processes, the daemon too, write each race to a file. None may."""
    monkeypatch.setattr(harness, "BUILD", Path(RACES))
    suppressions = Path(__file__).with_name("suppressions.txt")
    # A suppression needs the earlier access's stack, which only a long history keeps.
    options = f"log_path={lab.folder}/race exitcode=0 history_size=7 suppressions={suppressions}"
    lab.environment["TSAN_OPTIONS"] = options
    yield lab
    reports = "".join(path.read_text() for path in lab.folder.glob("race.*"))
    assert not reports, reports


@pytest.mark.skipif(not RACES, reason="`make check-races` runs it")
@pytest.mark.parametrize("scenario", ["threads", "transfers", "graphs", "contexts"])
@pytest.mark.parametrize("interval", ["1launch", "1ms"])
def test_a_protected_run_and_its_restores_have_no_race(watched, scenario, interval):
    program = [harness.BUILD / "tests/e2e/programs/scenario", scenario]
    watched.check_restores(program, most=2, PKFT_INTERVAL=interval, PKFT_BUDGET="100%")


@pytest.mark.skipif(not RACES, reason="`make check-races` runs it")
@pytest.mark.parametrize(
    "tests",
    [
        "regions/test_standby.py",
        "regions/test_promises.py::test_a_broken_promise_revokes_the_steps_since_the_write",
        "test_retention.py::"
        "test_a_program_that_changes_everything_needs_room_for_one_epoch_more_than_it_keeps",
    ],
)
def test_standbys_the_audit_and_compaction_have_no_race(watched, tests):
    # The shim's pthread_create() must come before ThreadSanitizer's, in linked programs too.
    preload = f"os.environ['LD_PRELOAD'] = '{RACES}/lib/libpkft.so'"
    start = f"import os, sys, pytest; {preload}; sys.exit(pytest.main())"
    command = [sys.executable, "-c", start, Path(__file__).parents[1] / tests]
    subprocess.run(command, env={**watched.environment, "TEST_BUILDDIR": RACES}, check=True)
