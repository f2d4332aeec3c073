"""Finds the kit's checks, runs one, and turns what it left into a verdict."""

import os
import re
import shutil
import signal
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from runner import bounded

KIT = Path(__file__).resolve().parents[1]
PROBE = KIT / "tests/gpu/probes/probe"
TESTS = KIT / "tests/e2e"
SIMULATOR = [KIT / "bin/pkft-sim", "--quiet", "--"]
PYTEST = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", f"--rootdir={TESTS}"]

PROBE_SECONDS = 30
TEST_SECONDS = 150
OUTPUT_KEPT = 20000

# These would change what the checks measure.
SETTINGS = re.compile(
    r"(PKFT|TEST|PYTEST)_.*|LD_PRELOAD"
    r"|CUDA_(LAUNCH_BLOCKING|DEVICE_MAX_CONNECTIONS|MODULE_LOADING|INJECTION64_PATH)"
)
# It is about the build, and needs binutils.
LEFT_OUT = "test_the_library_needs_only_libc"


class CannotRunError(Exception):
    pass


@dataclass
class Check:
    name: str
    target: str  # for the probe program, or for pytest
    stake: str = ""  # only probes have one
    assumed: str = ""
    verdict: str = "not run"
    seen: str = "the kit's time was up"
    output: str = ""
    seconds: float = 0

    @property
    def is_timed(self):
        return self.name.startswith("speed/")

    @property
    def is_bad(self):
        return self.verdict in ("failed", "not run")


def describe_end(status):
    if status is None:
        return "its time ran out"
    if status < 0:
        return f"it died: {signal.strsignal(-status)}"
    return f"it ended with status {status}"


def judge_probe(stake, status, output):
    answer = re.search(r"^(holds|differs|skipped|error)\t(.*)$", output, re.MULTILINE)
    if not answer:
        return "failed", describe_end(status)
    differs = "failed" if stake == "relied on" else "note"
    verdicts = {"holds": "passed", "differs": differs, "skipped": "skipped", "error": "failed"}
    return verdicts[answer[1]], answer[2]


def judge_test(status, results):
    try:
        case = ElementTree.parse(results).find(".//testcase")
    except (OSError, ElementTree.ParseError):
        case = None
    if case is None or status is None:
        return "failed", describe_end(status)

    seen = [fact.get("value") for fact in case.iter("property")]
    for tag, verdict in (("failure", "failed"), ("error", "failed"), ("skipped", "skipped")):
        if (element := case.find(tag)) is not None:
            return verdict, "; ".join([*seen, element.get("message", "")])
    if status != 0:
        return "failed", describe_end(status)
    is_noted = any(fact.get("name") == "note" for fact in case.iter("property"))
    return "note" if is_noted else "passed", "; ".join(seen)


class Bench:
    """Where checks run: on which GPU, in which folder, and until when."""

    def __init__(self, is_simulated, folder, deadline):
        self.folder = folder
        self.deadline = deadline
        self.prefix = SIMULATOR if is_simulated else []
        self.probe_environment = {"SIMGPU_DEVICES": "2"} if is_simulated else {}
        libraries = filter(None, [str(KIT / "lib/bundled"), os.environ.get("LD_LIBRARY_PATH")])
        self.environment = {
            **{name: value for name, value in os.environ.items() if not SETTINGS.fullmatch(name)},
            "LD_LIBRARY_PATH": ":".join(libraries),
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
            "TEST_SRCDIR": str(KIT),
            "TEST_BUILDDIR": str(KIT),
            "TEST_GPU": "simulated" if is_simulated else "real",
            "TEST_TIMEOUT": "60",
        }

    def ask(self, what, command, seconds=PROBE_SECONDS):
        """For the steps without which no check can run."""
        status, output = bounded.run(command, self.folder, self.environment, seconds)
        if status != 0:
            raise CannotRunError(f"cannot {what}: {describe_end(status)}\n{output.strip()}")
        return output.splitlines()

    def describe_gpu(self):
        lines = self.ask("use the GPU", [*self.prefix, PROBE, "--describe"])
        self.ask("start pkft's tools", [KIT / "bin/pkft-ptx", "--version"])
        return dict(line.split("\t") for line in lines if "\t" in line)

    def find_probes(self):
        """Listing them makes no CUDA call, so it needs no driver."""
        lines = self.ask("list the probes", [*SIMULATOR, PROBE, "--list"])
        rows = [line.split("\t") for line in lines if "\t" in line]
        return [Check(f"probe/{name}", name, stake, assumed) for name, stake, assumed in rows]

    def find_tests(self):
        checks = []
        files = [*sorted(TESTS.glob("check_*.py")), *sorted(TESTS.glob("test_*.py"))]
        command = [*PYTEST, "--collect-only", "-q", *files]
        for line in self.ask("list the tests", command, TEST_SECONDS):
            found = re.fullmatch(r"(check|test)_(\w+)\.py::test_(.+)", line)
            if found and LEFT_OUT not in line:
                group = found[2] if found[1] == "check" else f"e2e/{found[2]}"
                checks.append(Check(f"{group}/{found[3]}", line))
        return checks

    def run_probe(self, check, folder, seconds):
        environment = {**self.environment, **self.probe_environment}
        command = [*self.prefix, PROBE, check.target]
        status, output = bounded.run(command, folder, environment, min(seconds, PROBE_SECONDS))
        return *judge_probe(check.stake, status, output), output

    def run_test(self, check, folder, seconds):
        results = folder / "results.xml"
        options = ["-q", "--tb=short", f"--basetemp={folder}/lab", f"--junit-xml={results}"]
        command = [*PYTEST, *options, "-o", "junit_family=xunit1", f"{TESTS}/{check.target}"]
        status, output = bounded.run(command, folder, self.environment, min(seconds, TEST_SECONDS))
        for path in sorted(folder.glob("lab/*0/*.err")):
            if errors := path.read_text(errors="replace")[-2000:]:
                output += f"\n--- stderr of the test's job {path.stem}\n{errors}"
        return *judge_test(status, results), output

    def run(self, check):
        started = time.monotonic()
        if started >= self.deadline or bounded.interrupted.is_set():
            return check
        folder = self.folder / re.sub(r"\W", "-", check.name)
        run = self.run_probe if check.stake else self.run_test
        try:
            verdict, check.seen, output = run(check, folder, self.deadline - started)
        except OSError as error:
            verdict, check.seen, output = "failed", str(error), ""
        check.output = output[-OUTPUT_KEPT:] if verdict == "failed" else ""
        check.seconds = round(time.monotonic() - started, 2)
        check.verdict = verdict
        shutil.rmtree(folder, ignore_errors=True)
        return check
