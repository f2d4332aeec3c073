"""Drives puppet.c, one call at a time."""

import errno
import os
import select
import time

from harness import BUILD, TIMEOUT

PUPPET = BUILD / "tests/e2e/regions/puppet"
PAGE = 4096
MUTABLE, IMMUTABLE, DECLARED = range(3)
NEWEST = 2**64 - 1
FINISHED = KEEP_UNTIL_RELEASED = 1


def prune(lab):
    lab.plain([BUILD / "bin/pkft-ctl", "prune", f"--timeout={TIMEOUT}s", lab.log]).succeeded()


class Puppet:
    """`puppet.commit(1, "blob")` gives that order, which must succeed, and returns its answer."""

    def __init__(self, lab, follows=False, **variables):
        stem = lab.folder / f"puppet-{len(lab.jobs)}"
        self.fifos = []
        for suffix in (".in", ".out"):
            os.mkfifo(stem.with_suffix(suffix))
            self.fifos.append(os.open(stem.with_suffix(suffix), os.O_RDWR))
        variables = {"PUPPET": stem, "PKFT_STAGING": "1MiB", **variables}
        if follows:
            self.job = lab.start_restore("--follow", **variables)
        else:
            self.job = lab.start([PUPPET], PKFT_DIR=lab.log, **variables)

    def send(self, *words):
        os.write(self.fifos[0], f"{' '.join(map(str, words))}\n".encode())

    def has_answer(self, timeout=0):
        return bool(select.select([self.fifos[1]], [], [], timeout)[0])

    def receive(self):
        deadline = time.monotonic() + TIMEOUT
        while not self.has_answer(0.1):
            assert self.job.process.poll() is None, f"it ended early\n{self.job.errors()}"
            assert time.monotonic() < deadline, f"timed out\n{self.job.errors()}"
        text, status = os.read(self.fifos[1], 65536).decode().split("\t")
        return int(status), text.strip()

    def ask(self, *words):
        self.send(*words)
        return self.receive()

    def __getattr__(self, order):
        def give(*words):
            status, text = self.ask(order, *words)
            assert status == 0, f"{order} gave {status}: {text}\n{self.job.errors()}"
            return text

        return give

    def refuses(self, code, *words):
        status, text = self.ask(*words)
        assert errno.errorcode.get(-status) == errno.errorcode[code], text
        return text

    def begin(self, flags=0):
        self.open(flags)
        self.device(0)
        return self

    def region(
        self, name, length, kind=MUTABLE, tag="v1", byte=7, allocator="plain", skew=0, block=0
    ):
        address = int(self.allocate(length + skew, allocator)) + skew
        if byte is not None:
            self.fill(address, length, byte)
        self.protect(name, address, length, kind, tag, block)
        return address

    def save(self, step, blob=""):
        self.commit(step, blob)
        self.wait(step, 1000 * TIMEOUT)

    def messages(self):
        return self.job.messages()

    def dismiss(self):
        for fifo in self.fifos:
            os.close(fifo)
