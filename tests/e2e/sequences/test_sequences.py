"""A few seeded call sequences. `make check-sequences` runs thousands."""

import os
from collections import Counter

from cases import run_case

CASES = 8 if os.environ.get("TEST_SANITIZE") else 50


def test_sequences_survive_kills(chance):
    first = chance.getrandbits(32)
    tally = sum(map(run_case, range(first, first + CASES)), Counter())
    assert tally["restores"] > 0
