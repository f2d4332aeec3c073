"""A log of each released tape version still restores. Never make these fixtures again."""

import shutil

import pytest
from harness import BUILD, SOURCE

RELEASED = [BUILD / "tests/e2e/programs/scenario", "released"]
# The word starts at 1, and each launch adds the total so far: 0, then 5, 12, 19, 26, 33 and 40.
EXPECTED = "18 2\n63 2\n136 2\n"


# Under ASan a thread is started by another library, and so is another thread.
@pytest.mark.slow_unsanitized
@pytest.mark.parametrize("fixture", ["tape-1"])
@pytest.mark.parametrize("epoch", [1, 3])
def test_restores(lab, fixture, epoch):
    shutil.copytree(SOURCE / "tests/e2e/fixtures" / fixture, lab.log, copy_function=shutil.copyfile)
    restored = lab.restore("--epoch", epoch, command=RELEASED).succeeded()
    assert restored.output == EXPECTED
    assert f"restored epoch {epoch}" in restored.messages[0]
