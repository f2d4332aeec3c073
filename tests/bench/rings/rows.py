"""The rings between two processes."""

from measure import BUILD, Figure, at_least, row

RINGS = BUILD / "tests/bench/rings/rings"


def compare(bench, subject, baseline, count):
    return bench.interleave(
        lambda: bench.number(RINGS, subject, count), lambda: bench.number(RINGS, baseline, count)
    )


@row("ring-pages")
def ring_pages(bench):
    pairs = compare(bench, "pages", "memcpy", bench.size(1 << 20, 1 << 14))
    yield Figure("4 KiB pages between processes", "`memcpy`", pairs, "GB/s", at_least(0.85))


@row("ring-descriptors")
def ring_descriptors(bench):
    pairs = compare(bench, "descriptors", "ck", bench.size(1 << 24, 1 << 14))
    yield Figure("16-byte descriptors between processes", "`ck_ring`", pairs, "M/s", at_least(1))
