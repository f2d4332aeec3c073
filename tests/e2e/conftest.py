"""Fixtures for the end-to-end tests."""

import os
import random
import shutil

import pytest

pytest.register_assert_rewrite("harness.lab", "harness.truth")

from harness import IS_REAL, Lab, Trace  # noqa: E402


@pytest.fixture
def lab(tmp_path):
    lab = Lab(tmp_path)
    yield lab
    lab.close()
    shutil.rmtree(lab.log, ignore_errors=True)


@pytest.fixture
def trace(lab):
    """None on a real GPU, which keeps no such record."""
    if IS_REAL:
        return None
    trace = Trace(lab.folder / "trace")
    lab.gpu += trace.options
    return trace


@pytest.fixture
def chance():
    """TEST_SEED repeats a run's choices, though not its timing."""
    seed = int(os.environ.get("TEST_SEED", random.getrandbits(32)))
    print(f"TEST_SEED={seed}")
    return random.Random(seed)
