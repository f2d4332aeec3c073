"""Runs Numba's CUDA test suite on the software GPU, plain and under the shim, and judges the
results, which it keeps in FOLDER."""

import argparse
import re
import signal
import sys
from pathlib import Path

from numba_suite.passes import Pass, list_tests
from numba_suite.verdict import find_faults, outcomes, read_known_failures, summarise

PASSES = ["plain", "shim"]

# For each choice of --run, the earlier outcomes that make a test run.
DUE = {
    "all": {"not run", "failed", "passed", "skipped"},
    "failed": {"not run", "failed"},
    "missing": {"not run"},
    "none": set(),
}


def parse_options():
    parser = argparse.ArgumentParser(prog="numba_suite", description=__doc__)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("--run", choices=DUE, default="all", help="which tests (default: all)")
    parser.add_argument("--only", choices=PASSES, help="run just this pass")
    parser.add_argument("--match", default="", metavar="REGEX", help="only tests with such a name")
    parser.add_argument("--timeout", type=int, default=600, help="seconds for one test")
    return parser.parse_args()


def run_passes(passes, tests, options):
    if options.run == "all" and not options.match:
        for each in passes:
            each.file.unlink(missing_ok=True)
    for each in passes:
        before = outcomes(tests, each.processes())
        each.run([test for test in tests if before[test] in DUE[options.run]], options.timeout)


def main():
    options = parse_options()
    # Workers have sessions of their own, so they must be ended on the way out.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    folder = options.folder.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    tests = [test for test in list_tests(folder) if re.search(options.match, test)]
    if not tests:
        sys.exit(f"no test matches {options.match}")
    passes = [Pass(folder, name) for name in PASSES]
    run_passes([each for each in passes if options.only in (None, each.name)], tests, options)

    known = read_known_failures(Path(__file__).with_name("known-failures.txt"))
    plain, shim = (each.processes() for each in passes)
    print(*summarise(tests, plain, shim, known), sep="\n")
    faults = list(find_faults(tests, plain, shim, known))
    for fault in faults:
        print(f"FAIL: {fault}")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
