"""Runs programs plain, protected and restored, in a folder of their own."""

import fcntl
import json
import os
import re
import shutil
import signal
import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from unittest import SkipTest

from harness.watch import TIMEOUT, await_condition, looks, messages_in

SOURCE = Path(os.environ.get("TEST_SRCDIR", Path(__file__).resolve().parents[3]))
BUILD = Path(os.environ.get("TEST_BUILDDIR", SOURCE / "build"))

# Programs run on the machine's own GPU, and one that needs an option of pkft-sim skips its test.
IS_REAL = os.environ.get("TEST_GPU") == "real"

# A test program that sees this stops before it ends, so that a kill cannot come too late.
HOLD = {"TEST_HOLD": "1"}


def sanitizer_runtime():
    """ASan must come before every other preloaded library."""
    if not os.environ.get("TEST_SANITIZE"):
        return []
    return [subprocess.check_output(["gcc", "-print-file-name=libasan.so"], text=True).strip()]


RUNTIME = sanitizer_runtime()


@cache
def cuda_root():
    """The toolkit that the build was configured with."""
    return Path(re.search(r"^CUDA_ROOT = (.*)", (BUILD / "Makefile").read_text(), re.M)[1])


@dataclass
class Outcome:
    status: int
    output: str
    errors: str
    pid: int

    @property
    def messages(self):
        return messages_in(self.errors)

    def succeeded(self):
        assert self.status == 0, f"status {self.status}\n{self.errors}"
        return self


class NarrowPipe:
    """A pipe that is full after `room` more bytes."""

    def __init__(self, room):
        self.reader, self.writer = os.pipe()
        self.size = fcntl.fcntl(self.writer, fcntl.F_SETPIPE_SZ, room)
        self.padding = os.write(self.writer, bytes(self.size - room))

    def close(self):
        """Gives those bytes."""
        os.close(self.writer)
        text = os.read(self.reader, self.size)[self.padding :]
        os.close(self.reader)
        return text


class Job:
    """A process whose output goes to files, so that it never waits for the test.

    With `room`, it is held instead once it has printed that many bytes, which can be read only when
    it has ended. That keeps a kill from coming too late for a program that ignores TEST_HOLD."""

    def __init__(self, command, environment, folder, number, room=None):
        self.files = [folder / f"{number}.{name}" for name in ("out", "err")]
        self.pipe = NarrowPipe(room) if room else None
        with self.files[0].open("w") as output, self.files[1].open("w") as errors:
            self.process = subprocess.Popen(
                [str(word) for word in command],
                env=environment,
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=self.pipe.writer if self.pipe else output,
                stderr=errors,
                start_new_session=True,
            )

    def output(self):
        return self.files[0].read_text(errors="replace")

    def errors(self):
        return self.files[1].read_text(errors="replace")

    def messages(self):
        return messages_in(self.errors())

    def wait_until(self, condition):
        for _ in looks():
            has_ended = self.process.poll() is not None
            if condition():
                return
            assert not has_ended, f"it ended early\n{self.errors()}"
        raise AssertionError(f"timed out\n{self.errors()}")

    def wait(self):
        try:
            status = self.process.wait(TIMEOUT)
        except subprocess.TimeoutExpired:
            self.kill()
            raise AssertionError(f"it hung\n{self.errors()}") from None
        if self.pipe:
            self.files[0].write_bytes(self.pipe.close())
            self.pipe = None
        return Outcome(status, self.output(), self.errors(), self.process.pid)

    def kill(self):
        """SIGKILL for the job and its children. The daemon has a session of its own."""
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
        return self.wait()


class Lab:
    """`gpu` is the options for pkft-sim, or None for the machine's real GPU. Keyword arguments in
    capitals are environment variables."""

    def __init__(self, folder, gpu=()):
        self.folder = Path(folder)
        self.log = self.folder / "log"
        self.gpu = None if gpu is None else list(gpu)
        self.environment = {
            name: value for name, value in os.environ.items() if not name.startswith("PKFT_")
        }
        # Most tests look at every epoch. An empty value gives the default.
        self.environment["PKFT_KEEP"] = "1000000"
        self.environment["XDG_CACHE_HOME"] = str(BUILD / "test-cache")
        self.environment.setdefault("HF_HOME", str(Path.home() / ".cache/huggingface"))
        self.jobs = []

    def close(self):
        for job in self.jobs:
            job.kill()

    def start(self, command, preload=(), room=None, **variables):
        environment = {**self.environment, **{name: str(v) for name, v in variables.items()}}
        libraries = [*RUNTIME, *map(str, preload)]
        if libraries:
            command = ["env", f"LD_PRELOAD={' '.join(libraries)}", *command]
        if IS_REAL and self.gpu:
            raise SkipTest(f"it needs the software GPU's {self.gpu[0]}")
        if not IS_REAL and self.gpu is not None:
            command = [BUILD / "bin/pkft-sim", "--quiet", *self.gpu, "--", *command]
        self.jobs.append(Job(command, environment, self.folder, len(self.jobs), room))
        return self.jobs[-1]

    def start_protected(self, command, **variables):
        return self.start(
            command, [BUILD / "lib/libpkft.so"], **{"PKFT_DIR": self.log, **variables}
        )

    def start_restore(self, *options, command=(), log=None, **variables):
        words = [BUILD / "bin/pkft-restore", *options, log or self.log]
        return self.start([*words, "--", *command] if command else words, **variables)

    def plain(self, command, **variables):
        return self.start(command, **variables).wait()

    def protected(self, command, **variables):
        return self.start_protected(command, **variables).wait()

    def restore(self, *options, **more):
        return self.start_restore(*options, **more).wait()

    def inspect(self, verb, *options, log=None):
        command = [BUILD / "bin/pkft-inspect", verb, "--json", *options, log or self.log]
        result = subprocess.run(
            command, env=self.environment, capture_output=True, timeout=TIMEOUT, check=False
        )
        assert result.returncode == 0, result.stderr.decode() + result.stdout.decode()
        return json.loads(result.stdout)

    def epoch_count(self):
        return sum(run["epoch_count"] for run in self.inspect("list")["runs"])

    def durable_launches(self):
        """How many launches lie before the newest epoch's cut."""
        return self.member()["epochs"][-1]["launches"] if self.epoch_count() else 0

    def await_daemons(self):
        def are_gone():
            return all(run["state"] != "running" for run in self.inspect("list")["runs"])

        await_condition(are_gone, "end of the daemon")

    def member(self):
        (only,) = self.inspect("show")["members"]
        return only

    def crash(self, job):
        """Kills a protected job, and checks the log that it leaves."""
        outcome = job.kill()
        self.await_daemons()
        assert self.inspect("verify")["ok"]
        return outcome

    def crash_at_end(self, command, expected, launches=0, **variables):
        """For a program that obeys TEST_HOLD: a whole protected run that is left unfinished. The
        kill may take the last epoch with it, unless that is awaited by its number of `launches`."""
        job = self.start_protected(command, **HOLD, **variables)
        job.wait_until(lambda: len(job.output()) >= len(expected) and self.epoch_count())
        if launches:
            job.wait_until(lambda: self.durable_launches() >= launches)
        outcome = self.crash(job)
        assert outcome.output == expected, outcome.errors
        return outcome

    def restore_copy(self, *options, **more):
        """Restores a copy, since a run that has finished cannot be restored again."""
        copy = self.folder / f"log-{len(self.jobs)}"
        shutil.copytree(self.log, copy)
        outcome = self.restore(*options, log=copy, **more)
        if outcome.status == 0:
            assert self.inspect("verify", log=copy)["ok"]
        shutil.rmtree(copy)
        return outcome

    def check_restores(self, command, most=4, launches=0, **settings):
        """Compares a plain run, a protected one, and restores of up to `most` of its epochs."""
        expected = self.plain(command).succeeded().output
        assert expected
        assert self.crash_at_end(command, expected, launches, **settings).messages == []
        epochs = self.member()["epochs"]
        assert all(epoch["restorable"] and not epoch["missed_pages"] for epoch in epochs)

        count = min(most, len(epochs))
        for nth in range(count):
            number = epochs[-1 - nth * (len(epochs) - 1) // max(count - 1, 1)]["number"]
            restored = self.restore_copy("--epoch", number).succeeded()
            assert restored.output == expected, f"epoch {number}\n{restored.errors}"
            (message,) = restored.messages
            assert f"restored epoch {number}:" in message
        return epochs
