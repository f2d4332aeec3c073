"""Compares a log with the software GPU's own record of what it ran and what its memory held."""

import subprocess
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from harness.lab import BUILD

PAGE = 4096


@dataclass
class Process:
    kernels: list = field(default_factory=list)  # the program's, by name, as they started
    own_kernels: list = field(default_factory=list)  # pkft's
    graphs: int = 0
    snapshots: list = field(default_factory=list)  # each maps written pages to their hashes
    kernels_at_snapshot: list = field(default_factory=list)


class Trace:
    """Every cut of a process with one context starts pkft_fold once, with the program idle."""

    def __init__(self, path):
        self.path = Path(path)
        self.options = ["--trace", self.path, "--snapshot-at", "pkft_fold"]

    def processes(self):
        """In the order in which they first used the GPU."""
        processes = defaultdict(Process)
        text = self.path.read_text()
        for line in text[: text.rfind("\n") + 1].splitlines():
            pid, event, *words = line.split()
            process = processes[pid]
            if event == "start":
                is_own = words[0].startswith("pkft_")
                (process.own_kernels if is_own else process.kernels).append(words[0])
            elif event == "graph":
                process.graphs += 1
            elif event == "snapshot":
                process.snapshots.append({})
                process.kernels_at_snapshot.append(len(process.kernels))
            elif event == "page":
                process.snapshots[-1][int(words[0], 16)] = words[1]
        return list(processes.values())


def logged_pages(member, number, everything):
    """An epoch's extents, and the hashes of all its pages or of those that it logged itself."""
    command = [BUILD / "tests/e2e/log_pages", member["path"], str(number)]
    listing = subprocess.check_output([*command, "all" if everything else "changes"], text=True)
    extents, pages = {}, {}
    for kind, *words in map(str.split, listing.splitlines()):
        if kind == "extent":
            extents[words[0]] = range(int(words[1], 16), int(words[2], 16), PAGE)
        else:
            pages[int(words[0], 16)] = words[1]
    return extents, pages


def check_log_against_gpu(member, branch, process):
    """Each epoch of the branch must equal the GPU's memory at its cut, page for page. Returns for
    each the pages that it logged although they had not changed since the epoch before."""
    epochs = [epoch for epoch in member["epochs"] if epoch["branch"] == branch]
    assert epochs
    memory, log, old_extents, taken, needless = {}, {}, {}, 0, []
    if epochs[0]["parent"]:
        old_extents, log = logged_pages(member, epochs[0]["parent"], everything=True)

    for epoch in epochs:
        for snapshot in process.snapshots[taken : epoch["attempt"]]:
            memory.update(snapshot)
        taken = epoch["attempt"]
        extents, changes = logged_pages(member, epoch["number"], everything=False)
        fresh = {page for key in extents.keys() - old_extents.keys() for page in extents[key]}
        needless.append({p for p, h in changes.items() if p not in fresh and log.get(p) == h})
        log.update(changes)

        pages = [page for extent in extents.values() for page in extent]
        wrong = [hex(page) for page in pages if log[page] != memory[page]]
        assert not wrong, f"epoch {epoch['number']} misses {len(wrong)} pages: {wrong[:5]}"
        old_extents = extents
    return needless
