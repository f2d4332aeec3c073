"""The benchmarks still run. No speed is asserted."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import run
from measure import Bench, Figure, at_least, at_most, at_most_more

pytestmark = pytest.mark.slow_unsanitized


def bench(*arguments):
    command = [sys.executable, "-B", Path(run.__file__), *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=900, check=False)


@pytest.mark.parametrize("name", [row.name for row in run.all_rows() if row.in_quick])
def test_row_gives_figures(name, tmp_path):
    result = bench("--quick", "--dir", tmp_path, "--json", tmp_path / "bench.json", name)
    assert result.returncode in (0, run.EXIT_NOT_MEASURED), result.stderr
    (row,) = json.loads((tmp_path / "bench.json").read_text())["rows"]
    if row["skipped"]:
        pytest.skip(row["skipped"])
    assert row["figures"]
    assert all(figure["what"] in result.stdout for figure in row["figures"])


def test_unknown_row_is_refused():
    result = bench("no-such-row")
    assert result.returncode == 2
    assert "there is no row 'no-such-row'; the rows are" in result.stderr


def test_verdict_is_the_median_of_the_rounds():
    pairs = [(9, 10), (1, 10), (40, 20)]
    figure = Figure("a", "b", pairs, "ns", at_least(0.85))
    assert figure.cells() == ["a", "9 ns", "10 ns: b", "0.900 (0.100 to 2)", "at least 0.85", "yes"]
    assert not Figure("a", "b", pairs, "ns", at_most(0.85)).is_met()
    assert not Figure("a", "b", [(130, 20)], "ns", at_most_more(100)).is_met()


def test_subject_and_baseline_take_turns(tmp_path):
    clock = iter(range(6))
    pairs = Bench(tmp_path, quick=False).interleave(clock.__next__, clock.__next__, 3, lock=False)
    assert pairs == [(0, 1), (3, 2), (4, 5)]
