"""What the benchmarks count is the same on any machine, so its limits are tests."""

import pytest
from measure import Bench
from shim.rows import SHIM, locks_and_allocations

pytestmark = pytest.mark.slow_unsanitized


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path, quick=True)


def test_repeated_launches_take_no_lock_and_allocate_nothing(bench):
    assert locks_and_allocations(bench, [SHIM]) == [0, 0]
