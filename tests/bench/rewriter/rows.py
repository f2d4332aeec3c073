"""The time that it takes to build twins, and the machine code that their marks add."""

import itertools
import resource

from measure import BUILD, Figure, at_most, at_most_more, no_fewer, reaches, row
from measure.machine_code import kernels_of, tool

VECTOR_STORE = r"STG?\.E.*\.(64|128)"


def module(bench):
    """Thrust takes long to compile, so a quick run makes do with the example's kernels."""
    return BUILD / bench.size(
        "tests/bench/rewriter/sort_and_scan.ptx", "examples/kvcache/kernels.ptx"
    )


def build_twins(bench, cache="cache"):
    """As the shim does it: in a process that finds nothing in the cache, and adds to it."""
    script = 'exec "$0" twin --arch 90 <"$1" >twins'
    program = BUILD / "bin/pkft-ptx"
    (bench.folder / "twins").unlink(missing_ok=True)
    bench.run("sh", "-c", script, program, module(bench), XDG_CACHE_HOME=bench.folder / cache)


def milliseconds(function, *arguments):
    """Of processor time, in the processes that it runs."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    function(*arguments)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return 1000 * (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)


@row("rewrite")
def rewrite(bench):
    caches = (f"cache-{number}" for number in itertools.count())
    assemble = [tool("ptxas"), "-arch=sm_90", module(bench), "-o", "code.cubin"]
    pairs = bench.interleave(
        lambda: milliseconds(build_twins, bench, next(caches)),
        lambda: milliseconds(bench.run, *assemble),
        5,
    )
    megabytes = module(bench).stat().st_size / 1e6
    what = f"building twins from {megabytes:.1f} MB of PTX"
    yield Figure(what, "`ptxas`", pairs, "ms", at_most(0.02))
    rates = [(1000 * megabytes / ours, 1000 * megabytes / theirs) for ours, theirs in pairs]
    yield Figure("the same as a rate", "`ptxas`", rates, "MB/s", reaches(100))


@row("marks-code", in_quick=False)
def marks_code(bench):
    build_twins(bench)
    answer = (bench.folder / "twins").read_text()
    (bench.folder / "twins.ptx").write_text(answer[answer.index(".version") :])
    originals, twins = (
        kernels_of(bench, module(bench)),
        kernels_of(bench, bench.folder / "twins.ptx"),
    )
    assert twins.keys() == originals.keys()

    def totals(count, worse=lambda twin, _: twin):
        """With `worse`, one kernel's gain does not make up for another's loss."""
        pairs = [(count(twins[name]), count(originals[name])) for name in originals]
        return [(sum(worse(*pair) for pair in pairs), sum(original for _, original in pairs))]

    instructions = totals(lambda kernel: len(kernel.opcodes))
    what = f"sm_90 instructions in the twins of Thrust's sort and scan ({len(twins)} kernels)"
    yield Figure(what, "the originals", instructions, "", at_most(1.2))
    spills = totals(lambda kernel: kernel.spilled_bytes, max)
    yield Figure("their spills", "the originals", spills, "bytes", at_most_more(0))
    stores = totals(lambda kernel: kernel.count(VECTOR_STORE), min)
    yield Figure("their vector stores", "the originals", stores, "", no_fewer())
