"""Makes every lab of this folder cheap to start."""

import pytest
from harness import IS_REAL

from .stepping import SETTINGS


@pytest.fixture(autouse=True)
def small_gpu(lab):
    lab.environment.update(SETTINGS)
    if not IS_REAL:
        lab.environment["SIMGPU_MEMORY"] = "64MiB"
