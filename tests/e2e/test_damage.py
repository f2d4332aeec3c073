"""A sample of what tests/unit/disk does to every byte, through the real pkft-restore.
TEST_DISK=full takes a larger one."""

import os
import random
import re
import shutil
from collections import Counter

import pytest
from harness import BUILD

SAMPLES = 100 if os.environ.get("TEST_DISK") else 3


def change_byte(path, chance):
    content = bytearray(path.read_bytes())
    # Most of a file is pages, and its end is a commit.
    at = chance.randrange(chance.choice([0, max(len(content) - 300, 0)]), len(content))
    content[at] ^= 0xFF
    path.write_bytes(content)
    return f"byte {at} changed"


def cut_short(path, chance):
    length = chance.randrange(path.stat().st_size)
    os.truncate(path, length)
    return f"cut to {length}"


def delete(path, _):
    path.unlink()
    return "deleted"


def verdict_of(outcome, expected, newest):
    if outcome.status == 65:
        assert re.search(r"/log-\d+/\S+ .*(offset \d+|the file is missing)", outcome.errors)
        assert expected.startswith(outcome.output)
        return "refused"
    assert (outcome.status, outcome.output) == (0, expected)
    if f"restored epoch {newest}:" in outcome.errors:
        return "newest"
    assert f"epoch {newest} was committed, but is lost" in outcome.errors
    return "older"


@pytest.mark.slow_unsanitized
def test_a_damaged_log_restores_exactly_or_ends_with_65(lab):
    command = [BUILD / "tests/e2e/programs/scenario", "steps"]
    expected = lab.plain(command).succeeded().output
    lab.crash_at_end(command, expected, launches=6, PKFT_INTERVAL="1launch")
    lab.plain([BUILD / "bin/pkft-ctl", "prune", "--keep", 3, lab.log]).succeeded()
    newest = lab.member()["epochs"][-1]["number"]
    files = sorted(path for path in lab.log.rglob("*") if path.is_file() and path.stat().st_size)
    assert any(path.suffix == ".base" for path in files)

    chance = random.Random(1)
    verdicts = Counter()
    cases = [(harm, chance.choice(files)) for harm in [change_byte, cut_short] * SAMPLES]
    for harm, path in cases + [(delete, path) for path in files]:
        copy = shutil.copytree(lab.log, lab.folder / f"log-{len(lab.jobs)}")
        what = harm(copy / path.relative_to(lab.log), chance)
        outcome = lab.restore(log=copy)
        print(path.name, what, outcome.status, outcome.errors)
        verdicts[verdict_of(outcome, expected, newest)] += 1
    print(dict(verdicts))
    assert verdicts["refused"]
    assert verdicts["newest"]
