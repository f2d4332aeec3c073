"""Kills the program, its daemon, both, or a restore, at seeded moments, and checks that no restore
is wrong, no durable epoch is lost, and nothing hangs.

A seed gives a chain of kills on one run. It decides the victims, the events that each kill follows
and the delay after them, but not what the other processes have done by then."""

import argparse
import json
import math
import os
import random
import re
import shutil
import signal
import sys
import tempfile
import time
import traceback
from collections import Counter
from contextlib import suppress
from pathlib import Path

from harness import BUILD, Lab, await_condition
from harness.lab import RUNTIME

from .stepping import STEPPER
from .victim import Compaction, Victim, Witness

KINDS = ("program", "daemon", "both", "restore")
KILLS_PER_SEED = 40
STEPS_BETWEEN_FULL_CHECKS = 16
SETTINGS = {"PKFT_INTERVAL": "1launch", "PKFT_KEEP": "2", "PKFT_STAGING": "1MiB"}
RESTORED = r"restored epoch (\d+): .* skipped (\d+) kernels"
IO_ERROR, KILLED = 74, 137


def kill(pid):
    os.kill(pid, signal.SIGKILL)


class Chain:
    def __init__(self, seed, folder):
        self.chance = random.Random(seed)
        self.lab = Lab(folder)
        self.environment = {**self.lab.environment, **SETTINGS, "LD_PRELOAD": " ".join(RUNTIME)}
        self.simulator = [BUILD / "bin/pkft-sim", "--quiet", "--memory=64MiB", f"--seed={seed}"]
        self.victim = self.witness = self.member = None
        self.durable_epoch = 0  # the newest that a daemon has reported
        self.epoch = self.steps = 0  # where the log stood when it was last at rest
        self.counts = Counter()

    def start(self, permit, tool=None):
        command = [*self.simulator, "--", *(tool or [BUILD / "bin/pkft-restore", self.lab.log])]
        self.victim = Victim(command, self.environment, self.lab.folder, permit)

    def begin(self):
        tool = [BUILD / "bin/pkft-run", "--restarts=0", "--dir", self.lab.log]
        self.start(3, [*tool, "--", STEPPER, "1000000"])
        self.victim.await_step(3)
        self.meet_daemon()
        await_condition(self.witness.durable_epoch, "first epoch")

    def meet_daemon(self):
        member = self.lab.member()
        self.member = Path(member["path"])
        self.hear_witness()
        self.witness = Witness(member["daemon_pid"])

    def hear_witness(self):
        if self.witness:
            self.durable_epoch = max(self.durable_epoch, self.witness.durable_epoch())

    def check_log(self, member):
        """Against what the witnesses had said before `member` was read."""
        epoch = member["restore_epoch"] or 0
        assert epoch >= max(self.durable_epoch, self.epoch), (
            f"lost: epoch {self.durable_epoch} was durable, and the log restores {epoch}"
        )
        (steps,) = (each["launches"] for each in member["epochs"] if each["number"] == epoch)
        assert self.steps <= steps <= max(self.victim.permit, self.steps), f"it is at step {steps}"
        assert self.lab.inspect("verify")["ok"]
        return epoch, steps

    def check_restore(self):
        """Whether it has gone live. The program itself compares the bytes."""
        assert "wrong bytes" not in self.victim.text
        restored = re.search(RESTORED, self.victim.text)
        if restored:
            assert (int(restored[1]), int(restored[2])) == (self.epoch, self.steps)
        return bool(restored)

    def member_at_rest(self):
        member = self.lab.member()
        return member["state"] != "running" and member

    def bury(self, *statuses):
        """Gives the member as the dead have left it."""
        status = self.victim.await_end()
        was_live = self.check_restore() or not self.epoch
        assert status in statuses, f"status {status}"
        member = await_condition(self.member_at_rest, "end of the daemon")
        assert member["state"] == "unfinished"
        self.hear_witness()
        place = self.check_log(member)
        assert was_live or place == (self.epoch, self.steps), "a restore has changed the log"
        self.epoch, self.steps = place
        self.victim = None
        return member

    def revive(self):
        """Leaves a live program that waits for its next permit."""
        if self.victim:
            return
        self.start(self.steps + 1)
        self.victim.await_step(self.steps + 1)
        assert self.check_restore()
        self.meet_daemon()

    def dawdle(self, most_seconds):
        time.sleep(most_seconds * self.chance.random() ** 2)

    def await_moment(self):
        """Sets the program going, and gives the compaction that it has asked for, if any."""
        self.revive()
        compaction = Compaction(self.member) if self.chance.random() < 0.4 else None
        first, count = self.victim.permit, self.chance.randint(1, 4)
        self.victim.allow(first + count)
        if not compaction:
            self.victim.await_step(first + self.chance.randrange(count))
        self.dawdle(0.003 if compaction else 0.008)
        return compaction

    def await_protection(self):
        self.victim.await_step(self.victim.permit)
        self.victim.expect("protected again")
        self.victim.forget_text()
        self.victim.allow(self.victim.permit + 1)
        self.victim.await_step(self.victim.permit)
        self.meet_daemon()

    def kill_while_live(self, kind):
        compaction = self.await_moment()
        program, daemon = self.victim.program(), self.witness.daemon
        pids = {"program": [program], "daemon": [daemon], "both": [program, daemon]}[kind]
        first, *others = self.chance.sample(pids, len(pids))
        kill(first)
        phase = "compacting" if compaction and compaction.is_under_way() else "logging"
        for pid in others:
            self.dawdle(0.002)
            # A daemon ends by itself soon after its program.
            with suppress(ProcessLookupError):
                kill(pid)
        if kind == "daemon":
            self.await_protection()
            self.check_log(self.lab.member())
        else:
            self.bury(KILLED)
        return phase

    def kill_daemon_in_replay(self):
        self.start(self.chance.randint(1, self.steps - 1))
        self.victim.await_step(self.victim.permit)
        kill(self.lab.member()["daemon_pid"])
        self.victim.allow(self.steps + 1)
        if self.victim.await_text(RESTORED):
            self.await_protection()
        else:
            self.bury(IO_ERROR)
        return "its daemon, in the replay"

    def phase_of_restore(self, victim, steps):
        if re.search(RESTORED, victim.text):
            return "going live"
        if victim.last_step() >= steps - 1:
            return "applying pages"
        return "replaying" if victim.last_step() else "starting"

    def kill_restore(self):
        """There must be no live program."""
        steps = self.steps
        target = self.chance.choice(["tool", "group", "program"] * 2 + ["daemon"])
        if target == "daemon" and steps > 1:
            return self.kill_daemon_in_replay()
        midway = self.chance.randint(1, max(steps - 2, 1))
        event, delay = self.chance.choice(
            [
                ("pid \\d+\n" if target == "program" else "", 0.03),
                (f"step {midway}\n", 0.001),
                (f"step {max(steps - 1, 1)}\n", 0.004),
                (RESTORED, 0.004),
            ]
        )
        # A replay is so quick that it would often be over before the kill.
        self.start(midway if event == f"step {midway}\n" else steps + 3)
        victim = self.victim
        victim.expect(event)
        self.dawdle(delay)
        pid = victim.process.pid
        kill(victim.program() if target == "program" else -pid if target == "group" else pid)
        self.bury(KILLED, -signal.SIGKILL)
        return self.phase_of_restore(victim, steps)

    def kill_once(self):
        kind = self.chance.choices(KINDS, [1, 1, 1, 0 if self.victim else 1.7])[0]
        phase = self.kill_restore() if kind == "restore" else self.kill_while_live(kind)
        self.counts[f"{kind}: {phase}"] += 1

    def check_all_bytes(self):
        self.revive()
        self.victim.allow(self.victim.permit + STEPS_BETWEEN_FULL_CHECKS)
        self.victim.await_step(self.victim.permit)
        kill(self.victim.program())
        self.bury(KILLED)


def run_chain(seed, folder, kills=KILLS_PER_SEED):
    """Gives the number of kills of each kind and phase."""
    chain = Chain(seed, folder)
    try:
        chain.begin()
        for _ in range(kills):
            chain.kill_once()
        chain.check_all_bytes()
    except Exception as error:
        lines = chain.victim.text.splitlines() if chain.victim else []
        said = [line for line in lines[:-1] if not line.startswith("step ")] + lines[-1:]
        error.add_note("\n".join([f"seed {seed}, after {chain.counts.total()} kills", *said]))
        raise
    finally:
        if chain.victim:
            chain.victim.abandon()
    return chain.counts


def try_seed(seed):
    """A chain that fails leaves its folder."""
    folder = tempfile.mkdtemp(prefix=f"pkft-kills-{seed}-")
    try:
        counts = run_chain(seed, folder)
    except Exception:
        print(f"{traceback.format_exc()}its log is in {folder}", flush=True)
        return {"seed": seed, "failed": True, "counts": {}}
    shutil.rmtree(folder)
    return {"seed": seed, "failed": False, "counts": counts}


def read_results(path):
    lines = path.read_text().splitlines() if path and path.exists() else []
    return {result["seed"]: result for result in map(json.loads, lines)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1, help="the first")
    parser.add_argument("--kills", type=int, default=10000, help=f"{KILLS_PER_SEED} to a seed")
    parser.add_argument("--results", type=Path, help="keep results there, and skip their seeds")
    options = parser.parse_args()

    results = []
    for seed in range(options.seed, options.seed + math.ceil(options.kills / KILLS_PER_SEED)):
        known = read_results(options.results).get(seed)
        results.append(known or try_seed(seed))
        if options.results and not known:
            with options.results.open("a") as file:
                file.write(json.dumps(results[-1]) + "\n")

    counts = sum((Counter(result["counts"]) for result in results), Counter())
    failed = [result["seed"] for result in results if result["failed"]]
    for name, count in sorted(counts.items()):
        print(f"{count:6}  {name}")
    print(
        f"{counts.total():6}  kills passed (simulated GPU); seeds that failed: {failed or 'none'}"
    )
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
