"""The log against fio, on one file system."""

import json
import shutil

from measure import BUILD, Figure, at_least, at_most, row

WORKLOAD = BUILD / "tests/bench/log/workload"
PAGE = 4096
FIO = {"fio": "fio"}
DIRECT = ["--ioengine=io_uring", "--direct=1", "--bs=1M", "--iodepth=8"]


def write_log(bench, name, pages, epochs=0, runs=0, run_pages=1):
    shutil.rmtree(bench.folder / name, ignore_errors=True)
    shape = [pages, epochs, runs, run_pages, 2, 0]
    return json.loads(
        bench.run(WORKLOAD, "timed", bench.folder / name, *shape, TEST_BUILDDIR=BUILD)
    )


def fio(bench, direction, size, *options):
    """Seconds. A quick run must also work where io_uring or direct I/O is forbidden."""
    if direction == "write":
        (bench.folder / "fio.data").unlink(missing_ok=True)
    words = ["--name=job", "--filename=fio.data", f"--rw={direction}", f"--size={size}"]
    output = bench.run("fio", *words, *bench.size(options, []), "--output-format=json")
    return max(json.loads(output[output.index("{") :])["jobs"][0][direction]["runtime"], 1) / 1e3


@row("log-write", programs=FIO)
def log_write(bench):
    size = bench.size(1 << 30, 1 << 20)
    pairs = bench.interleave(
        lambda: size / write_log(bench, "log", size // PAGE)["first_epoch_ns"],
        lambda: size / fio(bench, "write", size, *DIRECT, "--end_fsync=1") / 1e9,
        rounds=5,
    )
    yield Figure("ring to durable log", "fio, io_uring and direct", pairs, "GB/s", at_least(0.9))


@row("log-commit", programs=FIO)
def log_commit(bench):
    count = bench.size(1000, 4)

    def ours():
        figures = write_log(bench, "log", 256, count, 1)
        return (figures["total_ns"] - figures["first_epoch_ns"]) / count / 1e3

    pairs = bench.interleave(
        ours, lambda: fio(bench, "write", count * PAGE, "--bs=4k", "--fdatasync=1") / count * 1e6
    )
    yield Figure("commit of one page", "fio, write and `fdatasync`", pairs, "µs", at_most(2.2))


@row("log-read", programs=FIO)
def log_read(bench):
    """Each epoch changes one block of 64 KiB, at a random place."""
    size = bench.size(1 << 29, 1 << 20)
    for epochs in 10, bench.size(10_000, 20):
        write_log(bench, "log", size // PAGE, epochs, 1, 16)
        (member,) = (bench.folder / "log").glob("*/*/")

        def ours(member=member):
            figures = json.loads(bench.run(WORKLOAD, "read", member))
            return figures["live_bytes"] / figures["total_ns"]

        pairs = bench.interleave(ours, lambda: size / fio(bench, "read", size, *DIRECT) / 1e9)
        what = f"reading a restore after {epochs:,} epochs"
        yield Figure(what, "fio, io_uring and direct", pairs, "GB/s", at_least(0.85))
