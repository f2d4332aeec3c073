"""NVIDIA's own runtime and libraries under the shim. The logging driver refuses their private
tables, so they give up early, but by then they have made their look-ups."""

import re
from collections import Counter

import pytest
from probing import (
    BUILT,
    check_calls_arrive,
    check_receipts,
    due_place,
    is_wrapped,
    link_probe,
    toolkit_library,
)

WITNESS = BUILT / "libwitness.so"
STARTS = {
    "libcublas.so.13": "cublasCreate_v2",
    "libcublasLt.so.13": "cublasLtCreate",
    "libcudnn.so.9": "cudnnCreate",
}


def check_behaves_alike(plain, shimmed):
    """Up to the probe's own calls; arguments are left out, because they hold addresses."""

    def story(transcript):
        lines = transcript.lines[: transcript.lines.index(["mark", "started"])]
        return [words[:2] if words[0] in ("call", "witnessed") else words for words in lines]

    assert story(shimmed) == story(plain)
    before, after = (each.outcome.errors.split("mark started")[0] for each in (plain, shimmed))
    assert after == before


def check_witnessed(plain, shimmed):
    expected = [[name, due_place(place.split(":")[-1])] for name, place in plain.of("witnessed")]
    assert shimmed.of("witnessed") == expected
    return [name for name, _ in expected]


def summary(receipts):
    kinds = Counter(
        "unanswered" if words[3] == "nothing" else "wrapped" if is_wrapped(words[3]) else "passed"
        for words in receipts
    )
    return f"{len(receipts)} by cuGetProcAddress: {dict(kinds)}"


@pytest.mark.parametrize("library", ["libcudart_static.a", "libcudart.so.13"])
def test_the_runtime_gets_the_right_wrapper_for_each_look_up(probe, tmp_path, library):
    probe.program = link_probe(
        tmp_path / "linked", "-u", "cudaGetDeviceCount", toolkit_library(library)
    )
    plain, shimmed = probe.both(
        ["start-runtime", "mark", "started", "call-received"], before=[WITNESS]
    )
    check_behaves_alike(plain, shimmed)
    assert check_witnessed(plain, shimmed) == ["cuGetProcAddress_v2"]
    receipts = check_receipts(plain, shimmed)
    called = check_calls_arrive(plain, shimmed)

    answers = {words[3] for words in receipts}
    assert len(receipts) > 400
    assert answers >= {"cuGetProcAddress", "cuGetProcAddress_v2"}
    assert answers >= {"cuCtxSynchronize", "cuCtxSynchronize_v2"}
    assert answers >= {"cuLaunchKernel", "cuLaunchKernel_ptsz", "cuMemcpyHtoD_v2_ptds"}
    # Only graphics interoperation is in neither cuda.h nor the logging driver.
    unanswered = [words[0] for words in receipts if words[3] == "nothing"]
    assert [name for name in unanswered if not re.search("GL|Egl|VDPAU", name)] == ["''"]
    print(f"{summary(receipts)}; {called} called")


@pytest.mark.parametrize("how", ["opened", "linked"])
@pytest.mark.parametrize("library", STARTS)
def test_a_library_loads_and_gets_wrappers(probe, tmp_path, library, how):
    """A linked library's constructors run before the shim's."""
    path = toolkit_library(library)
    if how == "linked":
        probe.program = link_probe(tmp_path / "linked", path, f"-Wl,-rpath-link,{path.parent}")
    steps = ["mark", "main", "open", path, "local", "start", STARTS[library], "mark", "started"]
    check_behaves_alike(*probe.both(steps))

    plain, shimmed = probe.both([*steps, "call-received"], before=[WITNESS])
    check_behaves_alike(plain, shimmed)
    names = check_witnessed(plain, shimmed)
    receipts = check_receipts(plain, shimmed)
    check_calls_arrive(plain, shimmed)
    assert any(map(is_wrapped, names))

    early = [
        words[1]
        for words in shimmed.lines[: shimmed.lines.index(["mark", "main"])]
        if words[0] == "witnessed"
    ]
    if how == "linked" and "cublas" in library:
        assert "cuLaunchKernel" in early
    wrapped = sum(map(is_wrapped, names))
    print(f"{len(names)} by dlsym, {len(early)} before main, {wrapped} wrapped;", summary(receipts))
