"""Checks pkft, and what it assumes of the driver, on this machine's GPU."""

import argparse
import os
import platform
import signal
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from runner import bounded
from runner.checks import KIT, Bench, CannotRunError
from runner.report import Report, headline, line

EXIT_USAGE = 64
EXIT_CANNOT_RUN = 69


def positive(text):
    if int(text) <= 0:
        raise ValueError(text)
    return int(text)


class Parser(argparse.ArgumentParser):
    def error(self, message):
        self.exit(EXIT_USAGE, f"run: {message}; try --help\n")


def read_options():
    parser = Parser(prog="run", description=__doc__)
    add = parser.add_argument
    add("--simulated", action="store_true", help="use the bundled software GPU")
    add("--list", action="store_true", help="only list the checks")
    add("--output", type=Path, default=Path(), metavar="DIR", help="for the reports (default: .)")
    add("--jobs", type=positive, metavar="N", help="checks at once (default: by the cores)")
    add("--seconds", type=positive, default=450, metavar="S", help="time for all (default: 450)")
    add("names", nargs="*", metavar="NAME", help="only the checks whose names start with one")
    return parser.parse_args()


def choose(bench, names):
    only_probes = names and all(name.startswith("probe") for name in names)
    checks = bench.find_probes() + ([] if only_probes else bench.find_tests())
    for name in names:
        if not any(check.name.startswith(name) for check in checks):
            print(f"run: no check's name starts with {name}; try --list", file=sys.stderr)
            sys.exit(EXIT_USAGE)
    return [check for check in checks if check.name.startswith(tuple(names) or "")]


def describe_machine(bench):
    gpu = bench.describe_gpu()
    return {
        "simulated": "simulated" in gpu["device"],
        **gpu,
        "Linux": platform.release(),
        "libc": platform.libc_ver()[1],
        "Python": platform.python_version(),
    }


def default_jobs(machine):
    """A GPU in an exclusive compute mode takes one process at a time."""
    cores = len(os.sched_getaffinity(0))
    return min(6, max(2, cores // 2)) if machine["compute_mode"] == "0" else 1


def run_checks(bench, checks, jobs, report):
    with ThreadPoolExecutor(jobs) as pool:
        for future in as_completed([pool.submit(bench.run, check) for check in checks]):
            print(line(future.result()), flush=True)
            report.write()


def run_kit(options, bench, started):
    checks = choose(bench, options.names)
    if options.list:
        print("\n".join(check.name for check in checks))
        return 0

    machine = describe_machine(bench)
    print(headline(machine), flush=True)
    report = Report(options.output, machine, checks, started)
    report.write()
    # Kernels that fault on purpose come last and alone, so that they can spoil no other result.
    faults = [check for check in checks if check.stake == "fault"]
    timed = [check for check in checks if check.is_timed]
    others = [check for check in checks if check not in timed + faults]
    run_checks(bench, others, options.jobs or default_jobs(machine), report)
    run_checks(bench, timed + faults, 1, report)

    print("", *report.entries("note", "skipped", "failed"), "", report.totals(), sep="\n")
    print(f"The details are in {options.output / 'report.txt'} and report.json.")
    return 1 if any(check.is_bad for check in checks) else 0


def main():
    started = time.monotonic()
    options = read_options()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: bounded.interrupted.set())
    try:
        if any(letter in str(KIT) for letter in " :;"):
            raise CannotRunError(f"the loader cannot preload from {KIT}: it has a ' ', ':' or ';'")
        options.output.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix="pkft-kit-", ignore_cleanup_errors=True) as folder:
            bench = Bench(options.simulated, Path(folder), started + options.seconds)
            return run_kit(options, bench, started)
    except (CannotRunError, OSError) as error:
        print(f"run: {error}", file=sys.stderr)
        if str(error).startswith("cannot use the GPU") and not options.simulated:
            print("run: without a GPU, try --simulated", file=sys.stderr)
        return EXIT_CANNOT_RUN


sys.exit(main())
