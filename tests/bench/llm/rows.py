"""distilgpt2 on tinygrad, on the software GPU: what marks add, what is logged, and the replay."""

import importlib.util
import re
import sys
from pathlib import Path
from statistics import median

from measure import Figure, Missing, at_most, row
from measure.simulated import kernel_runs, open_lab

TOKENS = 16
DECODE = [sys.executable, Path(__file__).with_name("timed.py"), TOKENS]
UNFINISHED = 3
SECONDS = {"us": 1e-6, "ms": 1e-3, "s": 1}


def host_seconds(outcome):
    assert outcome.status == UNFINISHED, outcome.errors
    return [float(line) for line in outcome.output.split()]


def kernels_per_token(runs):
    """The last tokens all run the same kernels."""
    names = [run.name for run in runs]
    return next(n for n in range(10, len(names)) if names[-4 * n : -n] == names[-3 * n :])


def programs_runs(lab):
    return [run for run in kernel_runs(lab.folder / "trace") if not run.is_pkfts]


def executed_instructions(originals, twins):
    assert sorted(run.name for run in twins) == sorted(run.name for run in originals)
    totals = tuple(sum(run.instructions for run in runs) / 1e6 for runs in (twins, originals))
    what = f"instructions that twins execute for {TOKENS} tokens, simulated"
    return Figure(what, "the originals", [totals], "million", at_most(1.01))


def logged_bytes(epochs):
    """The first tokens also compile, allocate and record graphs."""
    steady = epochs[-TOKENS // 2 :]
    sizes = [median(epoch[key] for epoch in steady) / 1e3 for key in ("bytes", "protected_bytes")]
    what = "logged for a token, with a cut after each, simulated"
    return Figure(what, "copying everything", [tuple(sizes)], "kB", at_most(1 / 500))


def replay_time(bench, plain, protected, last_token):
    def replay():
        (message,) = protected.restore("--rehearse").succeeded().messages
        number, unit = re.search(r"kernels in ([\d.]+) ?(\w+),", message).groups()
        return float(number) * SECONDS[unit]

    pairs = bench.interleave(replay, lambda: host_seconds(plain.plain(DECODE))[last_token], 3)
    what = f"replay up to the cut after {last_token + 1} tokens, simulated"
    return Figure(what, "the program's own host time", pairs, "s", at_most(1.2))


@row("distilgpt2", in_quick=False)
def distilgpt2(bench):
    if not importlib.util.find_spec("tinygrad"):
        raise Missing("it needs the example's Python packages, which ./bootstrap bench installs")
    with (
        open_lab(bench, "plain", "--trace", "trace") as plain,
        open_lab(bench, "protected", "--trace", "trace") as protected,
    ):
        host_seconds(plain.plain(DECODE))
        originals = programs_runs(plain)
        each = kernels_per_token(originals)
        host_seconds(protected.protected(DECODE, PKFT_INTERVAL=f"{each}launches"))
        protected.await_daemons()
        member = protected.member()
        assert all(kernel["tracked"] for kernel in member["kernels"])

        yield executed_instructions(originals, programs_runs(protected))
        yield logged_bytes(member["epochs"])
        # The baseline stops at the last whole token before the cut.
        tokens_after = -((member["epochs"][-1]["launches"] - len(originals)) // each)
        plain.gpu = protected.gpu = []
        yield replay_time(bench, plain, protected, TOKENS - 1 - tokens_after)
