"""Writes report.txt and report.json. Both are rewritten after every check, so that a run which is
killed leaves what it had found."""

import json
import textwrap
import time
from collections import Counter
from dataclasses import asdict

VERDICTS = ["passed", "note", "skipped", "failed", "not run"]
INDENT = " " * 9


def headline(machine):
    kind = "SIMULATED GPU" if machine["simulated"] else "real GPU"
    return (
        f"pkft GPU kit on a {kind}: {machine['devices']} x {machine['device']}, "
        f"capability {machine['capability']}, CUDA {machine['driver']}"
    )


def line(check):
    verdict = check.verdict.upper() if check.is_bad else check.verdict
    return f"{verdict:8} {check.name}"


def entry(check):
    lines = [line(check)]
    if check.assumed:
        label = "relied on" if check.stake == "relied on" else "feared"
        lines.append(f"{INDENT}{label}: {check.assumed}")
    if check.seen:
        lines.append(textwrap.indent(textwrap.shorten(f"seen: {check.seen}", 600), INDENT))
    return "\n".join(lines)


class Report:
    def __init__(self, folder, machine, checks, started):
        self.folder, self.machine, self.checks, self.started = folder, machine, checks, started

    def counts(self):
        counts = Counter(check.verdict for check in self.checks)
        return {verdict: counts[verdict] for verdict in VERDICTS}

    def seconds(self):
        return round(time.monotonic() - self.started, 1)

    def totals(self):
        counts = ", ".join(f"{verdict}: {count}" for verdict, count in self.counts().items())
        return f"{headline(self.machine)}\n{counts}; {self.seconds():.0f} s"

    def entries(self, *verdicts):
        return [entry(c) for verdict in verdicts for c in self.checks if c.verdict == verdict]

    def text(self):
        about = ", ".join(f"{name} {self.machine[name]}" for name in ("Linux", "libc", "Python"))
        entries = self.entries("failed", "not run", "note", "skipped", "passed")
        outputs = [f"\n===== {c.name}\n{c.output}" for c in self.checks if c.output]
        return "\n".join([self.totals(), about, "", *entries, *outputs, ""])

    def write(self):
        data = {
            "machine": self.machine,
            "seconds": self.seconds(),
            "counts": self.counts(),
            "checks": [asdict(check) for check in self.checks],
        }
        for name, text in ("report.txt", self.text()), ("report.json", json.dumps(data, indent=1)):
            draft = self.folder / f".{name}"
            draft.write_text(text, encoding="utf-8")
            draft.replace(self.folder / name)
