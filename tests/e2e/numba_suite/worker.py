"""Runs some of Numba's tests in this process, and appends a line of JSON for each to a file.
It ends early after a test that spoils the process for the others, by a sticky error or by ending
protection. Without tests to run, it lists the whole suite."""

import argparse
import ctypes
import gc
import itertools
import json
import logging
import time
import unittest
from pathlib import Path

SUITE = "numba.cuda.tests"

# What cuCtxSynchronize gives in a healthy process: success, no cuInit, no context, a dead context.
HEALTHY = {0, 3, 201, 709}

EMPTY_KERNEL = b".version 7.0\n.target sm_75\n.address_size 64\n.entry cut_here() { ret; }\n"


def flatten(suite):
    for item in suite:
        if isinstance(item, unittest.TestSuite):
            yield from flatten(item)
        else:
            yield item


def load(name):
    # Spawned children import this file, and some change Numba's settings before they import it.
    from numba.testing.loader import TestLoader

    loader = TestLoader()
    tests = flatten(loader.loadTestsFromName(name))
    assert not loader.errors, loader.errors[0]
    return {test.id().removeprefix(f"{SUITE}."): test for test in tests}


class CutBeforeLaunch(logging.Handler):
    """Most tests allocate, upload and launch once. A cut after that launch finds every page a
    candidate already, so its audit could not fail. An empty kernel before each launch brings a cut
    that leaves only the twin's own marks to be audited. Numba logs each call before making it."""

    def __init__(self, driver):
        super().__init__()
        self.driver = driver
        self.kernels = {}

    def install(self):
        logger = logging.getLogger("numba.cuda.cudadrv.driver")
        logger.addHandler(self)
        logger.setLevel(logging.DEBUG)
        logger.propagate = False

    def call(self, name, *arguments):
        result = getattr(self.driver, name)(*arguments)
        assert result == 0, f"{name} gave {result} for the empty kernel"

    def kernel(self):
        context, module, kernel = ctypes.c_ulonglong(), ctypes.c_void_p(), ctypes.c_void_p()
        self.call("cuCtxGetId", None, ctypes.byref(context))
        if context.value not in self.kernels:
            self.call("cuModuleLoadData", ctypes.byref(module), EMPTY_KERNEL)
            self.call("cuModuleGetFunction", ctypes.byref(kernel), module, b"cut_here")
            self.kernels[context.value] = kernel
        return self.kernels[context.value]

    def emit(self, record):
        if record.getMessage().startswith("call driver api: cuLaunch"):
            self.call("cuLaunchKernel", self.kernel(), 1, 1, 1, 1, 1, 1, 0, None, None, None)


class Recorder(unittest.TestResult):
    def __init__(self, output, driver):
        super().__init__()
        self.output, self.driver = output, driver
        self.stderr = Path("/proc/self/fd/2").open(errors="replace")  # noqa: SIM115
        self.started = time.process_time()

    def take_outcome(self):
        problems = [text for _, text in self.errors + self.failures]
        if problems or self.unexpectedSuccesses:
            outcome = "failed", problems[0][-1500:] if problems else "unexpected success"
        elif self.skipped:
            outcome = "skipped", self.skipped[0][1]
        else:
            outcome = "passed", ""
        for seen in self.errors, self.failures, self.skipped, self.unexpectedSuccesses:
            seen.clear()
        return outcome

    def record(self, test, outcome, detail):
        lines = self.stderr.read().splitlines()
        messages = [line for line in lines if line.startswith("pkft: ")]
        if outcome == "failed":
            detail += "\n".join(lines[-3:])[-600:]
        result = {
            "test": test.id().removeprefix(f"{SUITE}."),
            "outcome": outcome,
            "detail": detail,
            "messages": messages,
            "cpu_seconds": round(time.process_time() - self.started, 2),
        }
        print(json.dumps(result), file=self.output, flush=True)
        self.started = time.process_time()
        if messages or self.driver.cuCtxSynchronize() not in HEALTHY:
            self.stop()

    def stopTest(self, test):
        super().stopTest(test)
        self.record(test, *self.take_outcome())

    def run_class(self, tests):
        before = self.testsRun
        unittest.TestSuite(tests).run(self)
        self._previousTestClass = None  # unittest would tear the class down a second time
        outcome = self.take_outcome()
        if self.testsRun == before:  # setUpClass failed or skipped
            for test in tests:
                self.record(test, *outcome)


def run(names, output, cuts_before_launches):
    driver = ctypes.CDLL("libcuda.so.1")
    if cuts_before_launches:
        CutBeforeLaunch(driver).install()
    recorder = Recorder(output, driver)
    for module, in_module in itertools.groupby(names, lambda name: name.rsplit(".", 2)[0]):
        tests = load(f"{SUITE}.{module}")
        gc.freeze()  # many tests call gc.collect(), which need not visit all of Numba each time
        for _, in_class in itertools.groupby((tests[name] for name in in_module), type):
            recorder.run_class(list(in_class))
            if recorder.shouldStop:
                return


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cut-before-launches", action="store_true")
    parser.add_argument("output", type=Path)
    parser.add_argument("tests", nargs="*")
    options = parser.parse_args()
    with options.output.open("a") as output:
        if options.tests:
            run(options.tests, output, options.cut_before_launches)
        else:
            json.dump(sorted(load(SUITE)), output)


if __name__ == "__main__":
    main()
