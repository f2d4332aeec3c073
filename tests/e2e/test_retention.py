"""A long run's log stays small, and so does its daemon. `make check-retention` runs this file as a
script, which measures the same at full size and at ten times the state and the epochs."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest
from harness import BUILD

MIB = 1 << 20
PAGE = 4096
TIMEOUT = 3000
MEMORY = "/dev/shm"


def verify(folder):
    command = [BUILD / "bin/pkft-inspect", "verify", folder]
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True, timeout=TIMEOUT)


def fits_in_memory(state_bytes):
    return (
        os.access(MEMORY, os.W_OK) and state_bytes <= 16 * MIB < shutil.disk_usage(MEMORY).free / 16
    )


def run_workload(state_bytes, epochs, runs, run_pages=1, keep=2, readers=0):
    """A small log lies in memory. Syncs cost nothing there, so the writer is as far ahead of
    compaction as it can be. Up to `readers` times, the log is verified while it grows."""
    parent = MEMORY if fits_in_memory(state_bytes) else None
    with tempfile.TemporaryDirectory(dir=parent, prefix="pkft-") as folder:
        shape = [state_bytes // PAGE, epochs, runs, run_pages, keep, 100]
        command = [BUILD / "tests/bench/log/workload", "checked", folder, *map(str, shape)]
        with subprocess.Popen(command, cwd=BUILD, stdout=subprocess.PIPE) as writer:
            while readers and writer.poll() is None:
                if any(Path(folder).glob("*/*/*.base")):
                    verify(folder)
                    readers -= 1
                time.sleep(0.01)
            output = writer.communicate(timeout=TIMEOUT)[0]
        assert writer.returncode == 0
        verify(folder)
        return json.loads(output)


@pytest.mark.slow_unsanitized
def test_ten_thousand_epochs_stay_within_three_times_the_state():
    figures = run_workload(10 * MIB, 10_000, 2, readers=20)
    assert figures["live_bytes"] < figures["peak_disk_bytes"] <= 3 * figures["live_bytes"]
    assert figures["peak_files"] < 64
    assert figures["peak_memory_bytes"] - figures["halfway_memory_bytes"] < 24 * MIB


def test_a_program_that_changes_everything_needs_room_for_one_epoch_more_than_it_keeps():
    figures = run_workload(8 * MIB, 12, 1, 8 * MIB // PAGE, keep=1)
    assert figures["peak_disk_bytes"] <= 2.5 * figures["live_bytes"]


def main():
    print("   state   epochs    CPU s  disk/live  daemon halfway  daemon peak  longest commit")
    shapes = [(16, 10_000, 1), (16, 100_000, 1), (820, 10_000, 5), (8192, 10_000, 50)]
    for state_mib, epochs, runs in shapes:
        figures = run_workload(state_mib * MIB, epochs, runs, 4)
        share = figures["peak_disk_bytes"] / figures["live_bytes"]
        halfway, peak = (figures[f"{when}_memory_bytes"] / MIB for when in ("halfway", "peak"))
        print(
            f"{state_mib:4} MiB {epochs:8} {figures['daemon_cpu_ns'] / 1e9:8.1f} {share:10.2f}"
            f" {halfway:11.0f} MiB {peak:8.0f} MiB {figures['longest_commit_ns'] / 1e6:12.0f} ms",
            flush=True,
        )
        if share > 3 or peak >= 256:
            sys.exit("that is over the limit of 3 times the live bytes, or of 256 MiB")


if __name__ == "__main__":
    main()
