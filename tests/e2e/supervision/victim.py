"""One start of stepper.c under a tool, as kills.py watches and steers it."""

import ctypes
import mmap
import os
import re
import select
import signal
import struct
import subprocess
from contextlib import suppress
from functools import cache
from pathlib import Path

from harness import BUILD, TIMEOUT

IN_CREATE, IN_DELETE = 0x100, 0x200


def await_readable(fd, what):
    assert select.select([fd], [], [], TIMEOUT)[0], f"hang: no {what} in {TIMEOUT} s"


@cache
def channel_layout():
    words = subprocess.check_output([BUILD / "tests/e2e/supervision/channel_layout"]).split()
    return [int(word) for word in words]


class Witness:
    """What a daemon has told its program is durable. It shares the daemon's channel, so it knows
    that after both are dead, and without reading the log."""

    def __init__(self, daemon):
        self.daemon = daemon
        with Path(f"/proc/{daemon}/fd/0").open("rb") as channel:
            self.header = mmap.mmap(channel.fileno(), channel_layout()[0], prot=mmap.PROT_READ)

    def durable_epoch(self):
        first, commits = (
            struct.unpack_from("Q", self.header, at)[0] for at in channel_layout()[1:]
        )
        return first + commits - 1 if commits else 0


class Compaction:
    """Asks a member's daemon to compact, as pkft-ctl does, and sleeps until that touches a file."""

    def __init__(self, member):
        self.request = member / "prune.request"
        self.request.touch(0o600)
        libc = ctypes.CDLL(None)
        watch = libc.inotify_init1(os.O_CLOEXEC)
        try:
            assert libc.inotify_add_watch(watch, bytes(member), IN_CREATE | IN_DELETE) >= 0
            if self.is_under_way():
                await_readable(watch, "compaction")
        finally:
            os.close(watch)

    def is_under_way(self):
        return self.request.exists()


class Victim:
    def __init__(self, command, environment, folder, permit):
        self.process = subprocess.Popen(
            command,
            env={**environment, "PERMIT": str(permit)},
            cwd=folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            bufsize=0,
            start_new_session=True,
        )
        self.permit = permit
        self.text = ""
        self.searched = 0

    def read_more(self, what):
        await_readable(self.process.stdout, what)
        more = os.read(self.process.stdout.fileno(), 1 << 16)
        self.text += more.decode()
        return bool(more)

    def await_text(self, pattern):
        """The next match, or None if all of its processes end first."""
        while not (match := re.compile(pattern).search(self.text, self.searched)):
            if not self.read_more(repr(pattern)):
                return None
        return match

    def expect(self, pattern):
        match = self.await_text(pattern)
        assert match, f"it ended without {pattern!r}"
        return match

    def await_step(self, step):
        self.expect(f"step {step}\n")

    def forget_text(self):
        self.searched = len(self.text)

    def allow(self, step):
        self.permit = step
        with suppress(BrokenPipeError):
            self.process.stdin.write(f"{step}\n".encode())

    def program(self):
        return int(re.search(r"^pid (\d+)\n", self.text, re.MULTILINE)[1])

    def last_step(self):
        return int(self.text.rpartition("step ")[2].split()[0]) if "step " in self.text else 0

    def await_end(self):
        while self.read_more("end"):
            pass
        self.process.stdin.close()
        self.process.stdout.close()
        return self.process.wait()

    def abandon(self):
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
