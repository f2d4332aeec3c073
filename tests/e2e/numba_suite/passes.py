"""One pass over Numba's tests, plain or under the shim: shares them among worker processes, and
keeps a line of JSON for each process, so that an interrupted pass can go on."""

import itertools
import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import SOURCE, Lab

WORKER = Path(__file__).with_name("worker.py")
AUDIT = {"PKFT_TRACK": "audit", "PKFT_INTERVAL": "1launches"}

# Some tests need a second GPU, and some fill half of one.
GPU = ["--devices", "2", "--memory", "1GiB"]

# Numba's default, 5.0, is older than any target that CUDA 13 compiles for.
NUMBA_SETTINGS = {"NUMBA_CUDA_DEFAULT_PTX_CC": "7.5"}

# Numba takes seconds to start, so short modules share a process.
BATCH_TESTS = 40


def read_lines(path):
    """Leaves out a last line that is still being written."""
    text = path.read_text() if path.exists() else ""
    return [json.loads(line) for line in text.split("\n")[:-1]]


def source_version():
    command = ["git", "-C", SOURCE, "describe", "--always", "--dirty"]
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip()


def new_lab(folder):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    lab = Lab(folder, GPU)
    lab.environment |= {"TMPDIR": str(folder), **NUMBA_SETTINGS}
    return lab


def list_tests(folder):
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        lab = new_lab(Path(scratch))
        lab.plain([sys.executable, WORKER, "tests.json"]).succeeded()
        return json.loads((lab.folder / "tests.json").read_text())


def next_batch(tests):
    batch = []
    for _, module in itertools.groupby(tests, lambda name: name.rsplit(".", 2)[0]):
        batch += module
        if len(batch) >= BATCH_TESTS:
            break
    return batch


def await_worker(job, output, timeout):
    """Returns how it ended. The timeout starts anew with each test."""
    done, deadline = 0, time.monotonic() + timeout
    while job.process.poll() is None:
        if output.exists() and output.stat().st_size > done:
            done, deadline = output.stat().st_size, time.monotonic() + timeout
        if time.monotonic() > deadline:
            job.kill()
            return f"timed out after {timeout} s"
        time.sleep(0.2)
    return f"status {job.process.returncode}" if job.process.returncode else None


def read_audit(lab):
    """Sums up the logs of the worker and of the processes that its tests started."""
    members = []
    if lab.log.exists():
        lab.await_daemons()
        for run in lab.inspect("list")["runs"]:
            members += lab.inspect("show", "--name", f"{run['id']}/")["members"]
    epochs = [epoch for member in members for epoch in member["epochs"]]
    kernels = [k for member in members for k in member["kernels"] if k["name"] != "cut_here"]
    return {
        "epochs": len(epochs),
        "audited_epochs": sum(epoch["audited"] and not epoch["scanned"] for epoch in epochs),
        "missed_pages": sum(epoch["missed_pages"] for epoch in epochs),
        "tracked_kernels": sum(kernel["tracked"] for kernel in kernels),
        "opaque_kernels": [kernel["reason"] for kernel in kernels if not kernel["tracked"]],
        "protection_ended": [m["protection_ended"] for m in members if m["protection_ended"]],
    }


class Pass:
    def __init__(self, folder, name):
        self.name = name
        self.is_protected = name == "shim"
        self.file = folder / f"{name}.jsonl"
        self.scratch = folder / name

    def processes(self):
        return read_lines(self.file)

    def run_process(self, lab, tests, timeout):
        output = lab.folder / "results.jsonl"
        command = [sys.executable, WORKER, output, *tests]
        if self.is_protected:
            job = lab.start_protected([*command, "--cut-before-launches"], **AUDIT)
        else:
            job = lab.start(command)
        accident = await_worker(job, output, timeout)
        results = read_lines(output)
        if (accident and len(results) < len(tests)) or not results:
            results.append({"test": tests[len(results)], "messages": []})
        if accident or "outcome" not in results[-1]:
            detail = f"the process ended: {accident}\n{job.errors()[-1500:]}"
            results[-1] |= {"outcome": "failed", "detail": detail}
        return {"tests": results, "messages": job.messages(), **read_audit(lab)}

    def run(self, tests, timeout):
        version = source_version()
        while tests:
            lab = new_lab(self.scratch)
            try:
                process = self.run_process(lab, next_batch(tests), timeout)
            finally:
                lab.close()
            shutil.rmtree(lab.folder)
            with self.file.open("a") as file:
                print(json.dumps({"version": version, **process}), file=file)
            results = process["tests"]
            tests = tests[len(results) :]
            failures = sum(result["outcome"] == "failed" for result in results)
            print(
                f"{self.name}: {len(results)} tests up to {results[-1]['test']}, "
                f"{failures} failed, {len(tests)} to go",
                file=sys.stderr,
            )
