"""The call table against the toolkit's headers, and cuGetProcAddress through the shim."""

import subprocess

import pytest
from probing import OPEN_DRIVER, SHIM, check_calls_arrive, due_place, functions, is_wrapped, table

PER_THREAD = 2
NEWER = 13010


def ask(function, form=2):
    return [
        "ask",
        form,
        function.name,
        function.version,
        PER_THREAD if function.stream_suffix else 0,
    ]


def test_the_table_has_every_function_of_the_headers_with_its_version():
    dated = {symbol: function.version for symbol, function in functions().items()}
    assert len(dated) > 600
    assert {symbol: version for symbol, (_, version) in table().items()} == dated


def test_the_shim_exports_only_its_wrapped_rows_its_api_and_its_hooks():
    listing = subprocess.check_output(["nm", "-D", "--defined-only", "-j", SHIM], text=True)
    exports = {symbol for symbol in listing.split() if not symbol.startswith(("pkft_", "__"))}
    assert exports == {*filter(is_wrapped, table()), "dlsym", "pthread_create", "_exit", "_Exit"}


@pytest.mark.parametrize("form", [1, 2])
def test_every_name_version_and_flag_gives_what_is_due(probe, form):
    """At each version at which a name changes, just before it, and at the headers' own."""
    questions = {
        (function.name, version, flags)
        for function in functions().values()
        for version in (function.version - 1, function.version, 13000)
        for flags in (0, 1, PER_THREAD)
    }
    questions |= {("cuNoSuchCall", 13000, 0), ("cuMemAlloc_v2", 13000, 0), ("cuMem", 13000, 0)}
    questions |= {("cuMemAlloc", NEWER, 0), ("cuMemAlloc", 13000, 7)}
    steps = [word for question in sorted(questions) for word in ("ask", form, *question)]
    plain, shimmed = probe.both([*OPEN_DRIVER, *steps])

    expected = [[*words[:3], due_place(words[3].split(":")[-1])] for words in plain.of("asked")]
    assert shimmed.of("asked") == expected
    assert {words[3].split(":")[-1] for words in expected} == {*functions(), "nothing"}
    assert shimmed.outcome.errors == ""
    print(f"{len(questions)} look-ups")


def test_every_symbol_found_by_dlsym_is_what_is_due(probe):
    steps = [word for symbol in functions() for word in ("find", symbol)]
    found = probe.run([*OPEN_DRIVER, *steps], [SHIM]).of("found")
    assert found == [[symbol, due_place(symbol), "clean", "errno-kept"] for symbol in functions()]


def test_every_wrapper_reaches_its_symbol_with_its_arguments(probe):
    wrapped = [function for function in functions().values() if is_wrapped(function.symbol)]
    steps = [word for each in wrapped for word in (*ask(each), "call-in-child", each.symbol)]
    plain, shimmed = probe.both([*OPEN_DRIVER, *steps])
    assert shimmed.of("crashed") == []
    assert check_calls_arrive(plain, shimmed) == len(wrapped)

    unsupported = [each.name for each in wrapped if table()[each.symbol][0] == "UNSUPPORTED"]
    said = [line.split()[4] for line in shimmed.outcome.messages]
    assert [name for name in said if name in unsupported] == unsupported
    print(f"{len(wrapped)} wrappers called, {len(unsupported)} of them unsupported")


@pytest.mark.parametrize(
    ("look_up", "symbol"),
    [
        (["find", "cuFutureCall"], "cuFutureCall"),
        (
            ["open", "libcuda.so.1", "global", "handle", "default", "find", "cuFutureCall"],
            "cuFutureCall",
        ),
        (["ask", 1, "cuFutureCall", NEWER, 0], "cuFutureCall"),
        (["ask", 2, "cuFutureCall", NEWER, 0], "cuFutureCall"),
        (["find", "cuLaunchKernel_v2"], "cuLaunchKernel_v2"),
        (["ask", 2, "cuLaunchKernel", NEWER, 0], "cuLaunchKernel_v2"),
    ],
    ids=[
        "function, dlsym",
        "function, global",
        "function, first form",
        "function",
        "ABI, dlsym",
        "ABI",
    ],
)
def test_what_a_newer_driver_adds_is_reported_only_when_called(probe, look_up, symbol):
    steps = [*OPEN_DRIVER, *look_up, "mark", "called", *["call", "cuLaunchKernel"] * 2]
    plain, shimmed = probe.both(steps, LOGGING_DRIVER_IS_NEWER=1)
    assert plain.calls()[0].reached[0] == [symbol]
    for expected, call in zip(plain.calls(), shimmed.calls(), strict=True):
        assert call.reached[-len(expected.reached) :] == expected.reached
        assert call.returned == expected.returned

    mark, message = shimmed.outcome.errors.splitlines()
    assert mark == "mark called"
    assert message.startswith(f"pkft: protection has ended: {symbol.split('_')[0]} ")


def test_what_a_newer_driver_leaves_alone_keeps_its_wrapper(probe):
    questions = [
        ("cuMemAlloc", NEWER, 0),
        ("cuLaunchKernel", NEWER, PER_THREAD),
        ("cuLaunchKernel", 13000, 0),
        ("cuDeviceGet", NEWER, 0),
    ]
    steps = [word for question in questions for word in ("ask", 2, *question)]
    shimmed = probe.run([*OPEN_DRIVER, *steps], [SHIM], LOGGING_DRIVER_IS_NEWER=1)
    assert [words[3] for words in shimmed.of("asked")] == [
        "libpkft.so:cuMemAlloc_v2",
        "libpkft.so:cuLaunchKernel_ptsz",
        "libpkft.so:cuLaunchKernel",
        "libcuda.so.1:cuDeviceGet",
    ]
    assert shimmed.outcome.errors == ""
