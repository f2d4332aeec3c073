"""Measures pkft against baselines on this machine, and prints the table of docs/performance.md."""

import argparse
import importlib
import json
import re
import sys
from pathlib import Path

from measure import BUILD, SOURCE
from measure.bench import ROWS, Row
from measure.report import hardware, run_row, table

# Each folder's rows.py registers its rows. This is their order in the table.
FOLDERS = ["shim", "rings", "log", "rewriter", "device", "llm", "failover"]
DOCUMENT = SOURCE / "docs/performance.md"
EXIT_NOT_MEASURED = 69


def all_rows() -> list[Row]:
    for folder in FOLDERS:
        importlib.import_module(f"{folder}.rows")
    return ROWS


def read_options(names: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"rows: {', '.join(names)}")
    parser.add_argument("rows", nargs="*", metavar="ROW", help="the rows to run; by default all")
    parser.add_argument("--quick", action="store_true", help="only show that the rows still run")
    parser.add_argument("--json", type=Path, metavar="FILE", help="write every round to FILE too")
    parser.add_argument(
        "--dir", type=Path, default=BUILD, help="a folder on the file system to measure"
    )
    parser.add_argument("--update", action="store_true", help=f"put the table in {DOCUMENT.name}")
    options = parser.parse_args()
    for name in options.rows:
        if name not in names:
            parser.error(f"there is no row '{name}'; the rows are {', '.join(names)}")
    if not options.dir.is_dir():
        parser.error(f"--dir {options.dir} is not a folder")
    if options.update and (options.rows or options.quick):
        parser.error("--update needs a full run of every row")
    return options


def update_document(report: str) -> None:
    between_marks = re.compile(r"(?<=<!-- make bench -->\n).*?(?=<!-- end -->)", re.DOTALL)
    text, count = between_marks.subn(lambda _: f"{report}\n", DOCUMENT.read_text())
    if count != 1:
        sys.exit(f"{DOCUMENT} has lost the comments that mark the table's place")
    DOCUMENT.write_text(text)


def is_chosen(row: Row, options: argparse.Namespace) -> bool:
    return row.name in options.rows if options.rows else row.in_quick or not options.quick


def main() -> int:
    rows = all_rows()
    options = read_options([row.name for row in rows])
    outcomes = []
    for row in rows:
        if is_chosen(row, options):
            outcomes.append(run_row(row, options.dir, options.quick))
            print(f"{row.name}: {outcomes[-1].seconds:.1f} s", file=sys.stderr)

    machine = hardware(options.dir)
    report = f"{table(outcomes)}\n\nMeasured on {machine}."
    print(report + (" A quick run's figures mean nothing." if options.quick else ""))
    if options.json:
        results = [outcome.as_json() for outcome in outcomes]
        whole = {"hardware": machine, "quick": options.quick, "rows": results}
        options.json.write_text(json.dumps(whole, indent=2) + "\n")
    if any(outcome.failed for outcome in outcomes):
        return 1
    if options.update:
        update_document(report)
    return EXIT_NOT_MEASURED if any(outcome.skipped for outcome in outcomes) else 0


if __name__ == "__main__":
    sys.exit(main())
