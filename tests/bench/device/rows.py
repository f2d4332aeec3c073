"""What pkft's own kernels read, by the software GPU's count, and the governor at work."""

from measure import BUILD, Figure, Missing, at_most, at_most_more, row
from measure.simulated import kernel_runs, open_lab

EPOCHS = BUILD / "tests/bench/device/epochs"
WORKLOADS = BUILD / "tests/bench/device/workloads"
MIB = 1 << 20
BUDGET_PERCENT = 2


def own_kernels(bench, *arguments):
    with open_lab(bench, arguments[0], "--trace", "trace") as lab:
        output = lab.plain([EPOCHS, *arguments]).succeeded().output
        return output, [run for run in kernel_runs(lab.folder / "trace") if run.is_pkfts]


def read_by_last_cut(runs):
    start = max(index for index, run in enumerate(runs) if run.name == "pkft_fold")
    return sum(run.bytes_read for run in runs[start:])


def scan_reads(bench):
    mebibytes = 64
    _, runs = own_kernels(bench, "scan", mebibytes, 1)
    assert {run.blocks for run in runs if run.name == "pkft_executor"} == {1}
    pair = (read_by_last_cut(runs) / MIB, mebibytes)
    return Figure("read by a scan, simulated", "protected memory", [pair], "MiB", at_most(1.02))


def one_page_reads(bench):
    changed, runs = own_kernels(bench, "one-page", 256)
    assert int(changed) == 1
    what = "read by a cut after one dirty page, apart from its audit, simulated"
    pair = (read_by_last_cut(runs) / 1024, 256 * 1024)
    return Figure(what, "protected memory", [pair], "KiB", at_most(0.0005))


@row("cut-reads", in_quick=False)
def cut_reads(bench):
    yield scan_reads(bench)
    yield one_page_reads(bench)


def percent_in_calls(outcome, until_ns):
    steps = [tuple(map(int, line.split())) for line in outcome.succeeded().output.splitlines()]
    steps = [(end, held) for end, held in steps if end <= until_ns]
    first_end, first_held = steps[0]
    return 100 * sum(held for _, held in steps) / (steps[-1][0] - first_end + first_held)


@row("governor", in_quick=False)
def governor(bench):
    """A cut is paid for by the wait after it, so the time is counted up to the last cut's start."""
    command = [WORKLOADS, "every-page", 8 * 1024]
    with open_lab(bench) as lab, bench.timed():
        outcome = lab.protected([*command, 25_000], PKFT_STAGING="2MiB")
        lab.await_daemons()
        epochs = lab.member()["epochs"]
        if len(epochs) < 2:
            raise Missing("this machine is too slow or too busy for a second cut within the budget")
        pair = (
            percent_in_calls(outcome, epochs[-1]["run_ns"]),
            percent_in_calls(lab.plain([*command, 3000]), float("inf")),
        )
    what = f"time in CUDA calls when every step dirties everything ({len(epochs)} cuts), simulated"
    yield Figure(what, "unprotected", [pair], "%", at_most_more(BUDGET_PERCENT))
