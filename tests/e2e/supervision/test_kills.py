"""The short form of `make check-kills`."""

import pytest
from harness import IS_REAL

from .kills import run_chain


@pytest.mark.slow_unsanitized
@pytest.mark.skipif(IS_REAL, reason="it kills only programs on the software GPU")
def test_seeded_kills_lose_nothing(lab, chance):
    assert run_chain(chance.getrandbits(31), lab.folder, kills=30).total() == 30
