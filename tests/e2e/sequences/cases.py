"""Runs seeded call sequences plain, then protected, killed and restored. A seed fixes the calls,
the settings and the kills, but not the timing, so a failure may need several tries to repeat."""

import argparse
import random
import re
import signal
import sys
import tempfile
import traceback
from collections import Counter
from pathlib import Path

from harness import BUILD, Lab, Trace, check_log_against_gpu

FOLDER = BUILD / "tests/e2e/sequences"
IN_MEMORY = "/dev/shm" if Path("/dev/shm").is_dir() else None
KILLED = (-signal.SIGKILL, 128 + signal.SIGKILL)
RESTORED = re.compile(r"pkft: restored epoch (\d+):")


def choose_settings(chance, steps):
    settings = {
        "PKFT_TRACK": chance.choice(["auto", "auto", "auto", "audit", "scan"]),
        "PKFT_STAGING": chance.choice(["64KiB", "64KiB", "128KiB", "1MiB"]),
    }
    if chance.random() < 0.5:
        settings["PKFT_INTERVAL"] = f"{chance.randint(1 + steps // 50, steps // 10)}launches"
    else:
        settings["PKFT_INTERVAL"] = f"{chance.choice([1, 2, 5])}ms"
        settings["PKFT_BUDGET"] = chance.choice(["50%", "100%"])
    return settings


class Case:
    def __init__(self, seed, folder):
        self.chance = random.Random(seed)
        self.steps = self.chance.randint(40, 160)
        images = [FOLDER / "kernels.ptx", FOLDER / "kernels.fatbin"]
        self.command = [FOLDER / "sequence", seed, self.steps, *images]
        self.settings = choose_settings(self.chance, self.steps)
        self.lab = Lab(folder)
        self.member = {"epochs": []}
        self.tally = Counter()

    def prepare_gpu(self):
        """Each run gets another order of events."""
        self.lab.gpu = ["--memory", "256MiB", "--seed", self.chance.getrandbits(32)]
        self.lab.environment["CUDA_DEVICE_MAX_CONNECTIONS"] = self.chance.choice(["1", "8"])
        return Trace(self.lab.folder / f"{len(self.lab.jobs)}.trace")

    def read_log(self):
        self.lab.await_daemons()
        member = self.lab.member()
        assert not member["protection_ended"]
        return member

    def check_new_epochs(self, trace):
        known = len(self.member["epochs"])
        self.member = self.read_log()
        epochs = self.member["epochs"][known:]
        if not epochs:
            return
        assert all(epoch["restorable"] and not epoch["missed_pages"] for epoch in epochs)
        (process,) = trace.processes()
        check_log_against_gpu(self.member, epochs[0]["branch"], process)
        self.tally["epochs"] += len(epochs)
        for way in ("scanned", "pre_copied", "streamed"):
            self.tally[f"epochs {way.replace('_', '-')}"] += sum(e[way] for e in epochs)

    def start(self, **variables):
        """Restores the newest epoch or, now and then, an older one; with none, starts afresh."""
        if not self.member["epochs"]:
            self.lab.log = self.lab.folder / f"{len(self.lab.jobs)}.log"
            return self.lab.start_protected(self.command, **self.settings, **variables), None
        back = int(len(self.member["epochs"]) * max(self.chance.uniform(-2, 1), 0))
        number = self.member["epochs"][-1 - back]["number"]
        return self.lab.start_restore("--epoch", number, **variables), number

    def run_protected(self, expected, kill_step=None):
        trace = self.prepare_gpu()
        self.lab.gpu += trace.options
        microseconds = int(10 ** self.chance.uniform(1, 4))
        fuse = {"TEST_KILL": f"{kill_step},{microseconds}"} if kill_step else {}
        job, epoch = self.start(**fuse)
        outcome = job.wait()

        assert outcome.status in (KILLED if fuse else (0,)), f"{outcome.status}: {outcome.errors}"
        restored = [int(number) for number in RESTORED.findall(outcome.errors)]
        assert len(outcome.messages) == len(restored), outcome.errors
        assert restored == ([epoch] if epoch else []) or (fuse and not restored), outcome.errors
        assert expected.startswith(outcome.output) if fuse else outcome.output == expected
        self.check_new_epochs(trace)
        self.tally["kills"] += bool(fuse)
        self.tally["restores"] += len(restored)
        self.tally["kills during a restore"] += bool(epoch and not restored)

    def run(self):
        self.prepare_gpu()
        expected = self.lab.plain(self.command).succeeded().output
        assert expected
        self.run_protected(expected, self.chance.randint(self.steps // 4, self.steps))
        while self.chance.random() < 0.25:
            self.run_protected(expected, self.chance.randint(1, self.steps))
        self.run_protected(expected)
        assert self.lab.inspect("verify")["ok"]


def run_case(seed):
    """Returns counts of what happened, or raises an error that says how to repeat it."""
    with tempfile.TemporaryDirectory(prefix="pkft-sequence-", dir=IN_MEMORY) as folder:
        case = Case(seed, folder)
        try:
            case.run()
        except Exception as error:
            error.add_note(f"seed {seed}, run {len(case.lab.jobs)}, with {case.settings}")
            error.add_note(f"to repeat it: make check-sequences SEED={seed} CASES=1")
            raise
        finally:
            case.lab.close()
    return case.tally


def report(tally):
    print(", ".join(f"{number} {what}" for what, number in tally.items()), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=10000)
    parser.add_argument("--seed", type=int, default=random.getrandbits(32), help="the first")
    options = parser.parse_args()

    tally = Counter(passed=0, failed=0)
    print(f"{options.cases} cases from seed {options.seed}, on the software GPU", flush=True)
    for count, seed in enumerate(range(options.seed, options.seed + options.cases), start=1):
        try:
            tally.update(run_case(seed), passed=1)
        except Exception:
            traceback.print_exc(limit=-1)
            tally.update(failed=1)
        except KeyboardInterrupt:
            break
        if count % 100 == 0 and count < options.cases:
            report(tally)
    report(tally)
    return 0 if tally["passed"] == options.cases else 1


if __name__ == "__main__":
    sys.exit(main())
