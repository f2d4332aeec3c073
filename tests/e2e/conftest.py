"""Fixtures for the end-to-end tests."""

import os
import random
import shutil

import pytest

pytest.register_assert_rewrite("harness.lab", "harness.truth", "harness.watch")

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
def chance(request):
    """A test makes the same choices in every run, unless TEST_SEED asks for others."""
    seed = os.environ.get("TEST_SEED", "1")
    print(f"TEST_SEED={seed}")
    return random.Random(f"{seed} {request.node.name}")
