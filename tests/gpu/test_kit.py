"""The packed kit runs on the software GPU, from its tarball alone and in an empty environment."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow_unsanitized

BUILD = Path(os.environ.get("TEST_BUILDDIR", Path(__file__).resolve().parents[2] / "build"))

# The software GPU has a watchdog only when it is asked for one.
KINDER = {"probe/errors/watchdog"}
# These meet their hazard by chance, or only on some machines.
EITHER_WAY = {
    "probe/host/unfenced_stores",
    "probe/copies/upload_lingers",
    "probe/host/file_on_disk",
}


@pytest.fixture(scope="module")
def kit(tmp_path_factory):
    command = ["make", "--silent", "--directory", BUILD, "gpu-kit", f"PYTEST_FROM={sys.executable}"]
    subprocess.run(command, check=True, timeout=600)
    folder = tmp_path_factory.mktemp("kit")
    subprocess.run(["tar", "-xzf", BUILD / "pkft-gpu-kit.tar.gz", "-C", folder], check=True)

    # A new virtual environment has no packages, whatever the machine's Python has.
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / "bare"], check=True)
    return folder / "pkft-gpu-kit"


def run(kit, folder, *words, prefix=(), **variables):
    environment = {"PATH": f"{kit.parent}/bare/bin:/usr/bin:/bin", **variables}
    command = [*prefix, kit / "run", *words]
    return subprocess.run(
        command,
        cwd=folder,
        env=environment,
        capture_output=True,
        text=True,
        timeout=500,
        check=False,
    )


def checks_in(folder):
    report = json.loads((folder / "report.json").read_text())
    return {check["name"]: check for check in report["checks"]}


def named(checks, verdict):
    return {name for name, check in checks.items() if check["verdict"] == verdict}


def test_the_software_gpu_is_as_pkft_assumes(kit, tmp_path):
    result = run(kit, tmp_path, "--simulated", "--jobs=3", "probe", "launches", "programs/pytorch")
    text = (tmp_path / "report.txt").read_text()
    assert result.returncode == 0, text
    assert "SIMULATED" in result.stdout.splitlines()[0]
    assert "SIMULATED" in text.splitlines()[0]

    checks = checks_in(tmp_path)
    assert named(checks, "note") - EITHER_WAY == KINDER, text
    needs_hardware = {name for name in checks if "cupti" in name or "pytorch" in name}
    assert len(needs_hardware) == 5
    assert named(checks, "skipped") - EITHER_WAY == needs_hardware
    assert all(check["seen"] for check in checks.values())
    assert all(name in result.stdout.partition("\n\n")[2] for name in needs_hardware)


def test_speed_checks_of_each_kind_run_to_the_end(kit, tmp_path):
    measured = {"speed/pages[apply]", "speed/stall", "speed/twins[decode]"}
    result = run(kit, tmp_path, "--simulated", *measured, "speed/checkpoint")
    assert result.returncode == 0, (tmp_path / "report.txt").read_text()
    checks = checks_in(tmp_path)
    assert named(checks, "passed") | named(checks, "note") == measured
    assert all(checks[name]["seen"].startswith("simulated: ") for name in measured)
    assert "has no cuCheckpointProcessLock" in checks["speed/checkpoint"]["seen"]


def test_the_way_it_runs_on_a_real_gpu(kit, tmp_path):
    """The software GPU takes the place of the machine's driver, and is still called simulated."""
    passed = {
        "e2e/restore/restores[steps]",
        "programs/runtime",
        "e2e/persistent/a_log_that_another_twin_made_is_refused",
    }
    skipped = {"e2e/restore/the_page_table_grows", "programs/pytorch[train]"}
    result = run(kit, tmp_path, *passed, *skipped, prefix=[kit / "bin/pkft-sim", "--quiet", "--"])
    assert result.returncode == 0, (tmp_path / "report.txt").read_text()
    assert "SIMULATED" in result.stdout
    checks = checks_in(tmp_path)
    assert (named(checks, "passed"), named(checks, "skipped")) == (passed, skipped)
    assert "--memory" in checks["e2e/restore/the_page_table_grows"]["seen"]
    assert "has no PyTorch" in checks["programs/pytorch[train]"]["seen"]


def test_the_tools_libraries_come_from_the_kit(kit):
    environment = {"LD_LIBRARY_PATH": str(kit / "lib/bundled")}
    listing = subprocess.check_output(["ldd", *kit.glob("bin/*")], env=environment, text=True)
    found = [line.split() for line in listing.splitlines() if " => " in line]
    assert "libelf.so.1" in {words[0] for words in found}
    assert {words[0] for words in found if str(kit) not in words[2]} <= {"libc.so.6", "libm.so.6"}


FAKE_PROBE = """#!/bin/sh
case $1 in
--list) printf 'x/%s\\t%s\\tit is so\\n' crash feared broken 'relied on' kinder feared \\
            fine 'relied on' hang feared late fault ;;
--describe) exec "$0.real" --describe ;;
x/crash) echo last words; kill -SEGV $$ ;;
x/broken | x/kinder) printf 'differs\\tit is not\\n' ;;
x/fine | x/late) printf 'holds\\tit is\\n' ;;
x/hang) setsid sleep 100 & echo "child $!"; wait ;;
esac
"""


def has_ended(pid):
    try:
        return ") Z" in Path("/proc", pid, "stat").read_text()
    except OSError:
        return True


def test_it_goes_on_after_failures_and_stops_in_time(kit, tmp_path):
    copy = kit.with_name("altered")
    shutil.copytree(kit, copy, copy_function=os.link)
    probe = copy / "tests/gpu/probes/probe"
    probe.rename(probe.with_suffix(".real"))
    probe.write_text(FAKE_PROBE)
    probe.chmod(0o755)

    # A busy machine needs longer to get as far as the probe that hangs. Its own limit is 30 s.
    for seconds in (2, 8, 30):
        result = run(copy, tmp_path, "--simulated", "--jobs=1", f"--seconds={seconds}", "probe")
        assert result.returncode == 1
        checks = checks_in(tmp_path)
        if checks["probe/x/hang"]["output"]:
            break
    assert {name[8:]: (check["verdict"], check["seen"]) for name, check in checks.items()} == {
        "crash": ("failed", "it died: Segmentation fault"),
        "broken": ("failed", "it is not"),
        "kinder": ("note", "it is not"),
        "fine": ("passed", "it is"),
        "hang": ("failed", "its time ran out"),
        "late": ("not run", "the kit's time was up"),
    }
    assert "last words" in (tmp_path / "report.txt").read_text()
    deadline = time.monotonic() + 30
    while not has_ended(checks["probe/x/hang"]["output"].split()[1]):
        assert time.monotonic() < deadline, "the probe's child outlives it"
        time.sleep(0.01)


def test_a_test_that_fails_is_reported_with_its_programs_words(kit, tmp_path):
    result = run(kit, tmp_path, "--simulated", "launches/trace[driver]", SIMGPU_MEMORY="8MiB")
    assert result.returncode == 1
    assert "FAILED   launches/trace[driver]" in result.stdout
    assert "OUT_OF_MEMORY" in (tmp_path / "report.txt").read_text()


def test_no_gpu_and_no_such_check_are_refused(kit, tmp_path):
    prefix = [kit / "bin/pkft-sim", "--quiet", "--devices", "0", "--"]
    result = run(kit, tmp_path, "probe", prefix=prefix)
    assert result.returncode == 69
    assert "CUDA_ERROR_NO_DEVICE" in result.stderr
    assert "try --simulated" in result.stderr
    assert run(kit, tmp_path, "--simulated", "probe/nothing").returncode == 64
    assert run(kit, tmp_path, "--simulated", "--jobs=0").returncode == 64
    assert not list(tmp_path.iterdir())
