"""What the shim adds to a launch, and to a process that never uses CUDA."""

import shutil
from functools import partial

from measure import BUILD, Figure, at_most_more, row

HERE = BUILD / "tests/bench/shim"
SHIM = BUILD / "lib/libpkft.so"
# The software GPU's part in a cut would be most of the time, so none is taken.
SETTINGS = {"PKFT_DIR": "log", "PKFT_INTERVAL": "10min", "PKFT_ON_LOSS": "exit"}
IDLE = "a driver that does nothing"


def launches(bench, preload, threads, bursts, count, grids=4, tracer=()):
    command = [HERE / "launches", threads, bursts, count, grids]
    preloaded = ["env", "LD_PRELOAD=" + " ".join(map(str, preload))]
    return bench.run(*tracer, *preloaded, *command, LD_LIBRARY_PATH=HERE, **SETTINGS)


def compare(bench, *sizes):
    return bench.interleave(
        lambda: float(launches(bench, [SHIM], *sizes)),
        lambda: float(launches(bench, [], *sizes)),
        5,
    )


@row("launch")
def launch(bench):
    for threads, words in ((1, "one thread"), (2, "two threads")):
        pairs = compare(bench, threads, *bench.size((15, 10_000), (1, 100)))
        what = f"a launch with its tape entry, from {words}"
        yield Figure(what, IDLE, pairs, "ns", at_most_more(100))
    # There are far more kinds of launch than a lane has routes.
    pairs = compare(bench, 1, *bench.size((9, 40_000, 10_000), (1, 100, 100)))
    yield Figure("a launch that is not a repeat", IDLE, pairs, "ns")
    # The lane overflows, so the thread does the pump's work too, beside the daemon.
    pairs = compare(bench, 1, *bench.size((3, 1_000_000), (1, 100)))
    yield Figure("repeated launches without a pause, all the way to the log", IDLE, pairs, "ns")


def locks_and_allocations(bench, preload, count=10_000):
    output = launches(bench, [HERE / "libcounter.so", *preload], 2, 1, count)
    return [int(word) for word in output.split()[1:]]


def system_calls(bench, preload):
    """Those between a thread's two calls of getppid()."""
    launches(bench, preload, 2, 1, 10_000, tracer=["strace", "-ff", "-o", f"calls-{len(preload)}"])
    traces = [path.read_text() for path in bench.folder.glob(f"calls-{len(preload)}.*")]
    bursts = [trace.split("\ngetppid(")[1] for trace in traces if trace.count("\ngetppid(") == 2]
    assert len(bursts) >= 2
    return sum(burst.count("\n") for burst in bursts)


@row("launch-calls", programs={"strace": "strace"}, in_quick=False)
def launch_calls(bench):
    ours, theirs = (
        system_calls(bench, preload) + sum(locks_and_allocations(bench, preload))
        for preload in ([SHIM], [])
    )
    what = "system calls, locks and allocations in 20,000 launches from two threads"
    yield Figure(what, IDLE, [(ours, theirs)], "", at_most_more(0))


@row("no-cuda")
def no_cuda(bench):
    start = partial(bench.number, HERE / "starts", bench.size(300, 3), shutil.which("true"))
    pairs = bench.interleave(partial(start, f"LD_PRELOAD={SHIM}"), start)
    yield Figure("a process that never uses CUDA", "no preload", pairs, "ms", at_most_more(0.5))
