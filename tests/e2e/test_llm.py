"""distilgpt2 on tinygrad, which know nothing of pkft, killed twice in mid-generation."""

import sys
import time
from collections import Counter

import pytest
from harness import SOURCE, Lab, Trace, check_log_against_gpu

pytestmark = pytest.mark.llm

TOKENS = 16
PROMPT_LAUNCHES = 320  # by then it has printed its first token
GENERATE = [sys.executable, SOURCE / "examples/llm/generate.py", "--tokens", TOKENS]
REFERENCE = [sys.executable, SOURCE / "examples/llm/reference.py", "--tokens", TOKENS]


def room_for(tokens, text):
    """However slow the log or this test is, the program gets no further."""
    return len("".join(text.splitlines(keepends=True)[:tokens]).encode())


def kill_at_random(lab, job, chance, after_launches):
    """Somewhere inside a token, once the job has an epoch from some tokens later."""
    launches = after_launches + chance.randint(100, 400)
    job.wait_until(lambda: lab.durable_launches() >= launches)
    time.sleep(chance.uniform(0, 0.3))
    outcome = lab.crash(job)
    assert outcome.status == -9
    return outcome, lab.member()["epochs"][-1]


@pytest.fixture(scope="module")
def reference_text(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("reference"), gpu=None)
    return lab.plain(REFERENCE, OPENBLAS_NUM_THREADS=1).succeeded().output


@pytest.fixture(scope="module")
def plain_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain")
    trace = Trace(folder / "trace")
    return Lab(folder, trace.options).plain(GENERATE).succeeded().output, trace.processes()[0]


def test_tinygrad_equals_the_reference_and_uses_graphs(reference_text, plain_run):
    text, process = plain_run
    assert text == reference_text
    assert process.graphs >= TOKENS


def test_survives_two_kills(lab, trace, chance, reference_text, plain_run):
    """The second run is cut by time, and the others by count."""
    lab.environment |= {"PKFT_TRACK": "audit", "PKFT_INTERVAL": "200launches"}
    first = lab.start_protected(GENERATE, room=room_for(6, reference_text))
    killed, first_cut = kill_at_random(lab, first, chance, PROMPT_LAUNCHES)
    assert killed.messages == []
    by_time = {"PKFT_INTERVAL": "250ms", "PKFT_BUDGET": "100%"}
    second = lab.start_restore(room=room_for(12, reference_text), **by_time)
    killed, second_cut = kill_at_random(lab, second, chance, first_cut["launches"])
    assert reference_text.startswith(killed.output)
    assert killed.output != reference_text
    finished = lab.restore().succeeded()
    assert finished.output == reference_text
    assert len(finished.messages) == 1
    assert lab.inspect("show")["state"] == "finished"
    assert lab.inspect("verify")["ok"]

    # By the GPU's own count, the three runs up to their cuts add up to one undisturbed run.
    undisturbed, runs = plain_run[1], trace.processes()
    before_cuts = [
        run.kernels[: run.kernels_at_snapshot[cut["attempt"] - 1]]
        for run, cut in zip(runs, [first_cut, second_cut], strict=False)
    ]
    assert len(before_cuts[0]) == first_cut["launches"] > 0
    assert len(before_cuts[0]) + len(before_cuts[1]) == second_cut["launches"]
    assert Counter(before_cuts[0] + before_cuts[1] + runs[2].kernels) == Counter(
        undisturbed.kernels
    )

    member = lab.member()
    assert all(kernel["tracked"] for kernel in member["kernels"])
    needless = [
        pages
        for branch, run in enumerate(runs, start=1)
        for pages in check_log_against_gpu(member, branch, run)
    ]
    for epoch, pages in zip(member["epochs"], needless, strict=True):
        assert epoch["missed_pages"] == 0
        assert epoch["audited"]
        assert not epoch["scanned"]
        assert not pages or epoch["pre_copied"] or epoch["streamed"]

    # The first epoch holds the weights, and each later one is far smaller than they are.
    weights = member["epochs"][-1]["protected_bytes"]
    first_bytes, *later = (epoch["bytes"] for epoch in member["epochs"])
    assert max(later) < weights / 100
    print(
        f"simulated: {weights} bytes protected, {first_bytes} in the first epoch;",
        f"{len(later)} later epochs of {min(later)} to {max(later)},",
        f"median {sorted(later)[len(later) // 2]}; {len(undisturbed.kernels)} kernels, cut at",
        f"{first_cut['launches']} and {second_cut['launches']}",
    )
