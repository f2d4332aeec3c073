"""Counts the results of the two passes, and says what is wrong with them. A pass is the list of its
processes' records; of a test that ran several times, the newest result counts."""

from collections import Counter

LEAST_PASSING_SHARE = 0.9
LOSS = "pkft: protection has ended: "
MISS = "the audit found"


def read_known_failures(path):
    """Maps each test to its cause, which is the unindented line above it."""
    known, cause = {}, None
    for line in path.read_text().splitlines():
        if line.startswith(" "):
            known[line.strip()] = cause
        elif line and not line.startswith("#"):
            cause = line
    return known


def newest_results(processes):
    return {result["test"]: result for process in processes for result in process["tests"]}


def outcomes(tests, processes):
    results = newest_results(processes)
    return {test: results[test]["outcome"] if test in results else "not run" for test in tests}


def current(tests, processes):
    """The processes that gave one of these tests its newest result."""
    newest = newest_results(processes)
    wanted = {id(newest[test]) for test in tests if test in newest}
    return [process for process in processes if wanted & set(map(id, process["tests"]))]


def passing_share(counts):
    return counts["passed"] / max(counts["passed"] + counts["failed"], 1)


def tally(items):
    return [f"  {count:5} {item}" for item, count in Counter(items).most_common()]


def summarise_pass(name, tests, processes):
    counts = Counter(outcomes(tests, processes).values())
    processes = current(tests, processes)
    versions = dict.fromkeys(process["version"] for process in processes)
    yield (
        f"{name} (simulated): {counts['passed']} passed ({passing_share(counts):.1%}), "
        f"{counts['failed']} failed, {counts['skipped']} skipped, {counts['not run']} not run; "
        f"{len(processes)} processes; versions {', '.join(versions)}"
    )


def first_loss(result):
    """A test's child processes may each say so too."""
    losses = (line.removeprefix(LOSS) for line in result["messages"] if line.startswith(LOSS))
    return next(losses, "").removesuffix("; the program runs on")


def summarise_protection(tests, processes):
    results = newest_results(processes)
    passed = [results[test] for test in tests if results.get(test, {}).get("outcome") == "passed"]
    losses = [loss for loss in map(first_loss, passed) if loss]
    processes = current(tests, processes)

    def total(field):
        return sum(process[field] for process in processes)

    yield f"{len(passed) - len(losses)} tests passed while protected; the others ended protection:"
    yield from tally(losses)
    yield (
        f"{total('epochs')} epochs, {total('audited_epochs')} of them tracked and audited; "
        f"{total('missed_pages')} missed pages"
    )
    yield f"{total('tracked_kernels')} kernels tracked; opaque:"
    yield from tally(reason for process in processes for reason in process["opaque_kernels"])


def summarise(tests, plain, shim, known):
    yield from summarise_pass("plain", tests, plain)
    failed = [test for test, outcome in outcomes(tests, plain).items() if outcome == "failed"]
    yield from tally(known.get(test, "unknown cause") for test in failed)
    yield from summarise_pass("shim", tests, shim)
    yield from summarise_protection(tests, shim)


def find_test_faults(test, plain, shim, known):
    if plain == "failed" and test not in known:
        yield f"{test} is a new failure"
    if plain in ("passed", "skipped") and test in known:
        yield f"{test} is listed as a known failure, but {plain}"
    if plain == "passed" and shim in ("failed", "skipped"):
        yield f"{test} passed plain, but {shim} under the shim"


def find_process_faults(process):
    last = process["tests"][-1]["test"]
    if process["missed_pages"] or any(MISS in line for line in process["messages"]):
        yield f"the audit found missed pages in the process that ended with {last}"
    for line in process["messages"]:
        if line.startswith(LOSS) and "which replay cannot restore" not in line:
            yield f"pkft itself failed in {last}: {line.removeprefix(LOSS)}"


def find_faults(tests, plain, shim, known):
    plain_outcomes, shim_outcomes = outcomes(tests, plain), outcomes(tests, shim)
    for test in tests:
        yield from find_test_faults(test, plain_outcomes[test], shim_outcomes[test], known)
    for process in current(tests, shim):
        yield from find_process_faults(process)
    for name, each in ("plain", plain_outcomes), ("shim", shim_outcomes):
        if missing := Counter(each.values())["not run"]:
            yield f"{missing} tests have not run in the {name} pass"
    if passing_share(Counter(plain_outcomes.values())) < LEAST_PASSING_SHARE:
        yield f"fewer than {LEAST_PASSING_SHARE:.0%} of the tests that were not skipped passed"
    if not any(process["audited_epochs"] for process in current(tests, shim)):
        yield "no epoch was audited"
