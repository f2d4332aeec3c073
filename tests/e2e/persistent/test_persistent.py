"""Programs are cut, killed and restored in the middle of a kernel."""

import os
import re
import signal
import subprocess

import pytest
from harness import IS_REAL
from harness.lab import BUILD
from safepoint_kernels import FIND_PLACE, OWN_BARRIER, PLACE_REGISTERS, generate

EXAMPLE = BUILD / "examples/persistent/persistent"
CASES = BUILD / "tests/e2e/persistent/cases"
MAILBOX = BUILD / "tests/e2e/persistent/mailbox"
PAGE = 4096

AT_EVERY_SAFEPOINT = {"PKFT_INTERVAL": "1safepoint"}
NEVER = {"PKFT_INTERVAL": "1h", "PKFT_MAX_INTERVAL": "1h"}
SOON = {"PKFT_INTERVAL": "10ms", "PKFT_MAX_INTERVAL": "1s", "PKFT_BUDGET": "99%"}


@pytest.fixture(autouse=True)
def patient_gpu(lab):
    """A grid that waits for a slow disk is not deadlocked."""
    lab.environment["SIMGPU_PATIENCE"] = "300s"
    lab.environment["SIMGPU_TRACE"] = str(lab.folder / "trace")


def instructions(lab, kernel):
    """What the software GPU counted for the kernel's last launch."""
    if IS_REAL:
        return None
    return int(re.findall(rf" end {kernel} (\d+)", (lab.folder / "trace").read_text())[-1])


def inner_epochs(lab):
    return [epoch for epoch in lab.member()["epochs"] if epoch["in_kernel"]]


def kill_after(lab, job, epochs):
    """Gives whether the kill came before the kernel's end."""
    job.wait_until(lambda: job.process.poll() is not None or lab.epoch_count() >= epochs)
    outcome = lab.crash(job)
    assert outcome.status in (0, -signal.SIGKILL), outcome.errors
    return outcome.status != 0 and lab.member()["epochs"][-1]["in_kernel"]


# The kernel, the arguments and how many safepoints it passes.
EXAMPLES = {
    "solver": ("solve", [48, 40], 121),
    "decoder": ("decode", [128, 10], 120),
    "queue": ("search", [64, 120], 120),
}


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_survives_two_kills_in_its_one_launch(lab, name):
    kernel, sizes, safepoints = EXAMPLES[name]
    command = [EXAMPLE, name, *sizes]
    plain = lab.plain(command).succeeded()
    assert lab.protected(command, **NEVER).succeeded().output == plain.output
    whole = instructions(lab, kernel)

    # A stalled test may miss the kernel, and then tries again.
    for attempt in range(8):
        lab.log = lab.folder / f"log{attempt}"
        if kill_after(lab, lab.start_protected(command, **AT_EVERY_SAFEPOINT), 25) and kill_after(
            lab, lab.start_restore(), len(lab.member()["epochs"]) + 15
        ):
            break
    else:
        pytest.fail("no kill came in time")
    epochs = inner_epochs(lab)
    assert len({epoch["branch"] for epoch in epochs}) == 2

    restored = lab.restore(**NEVER).succeeded()
    assert restored.output == plain.output
    (message,) = restored.messages
    assert f"restored epoch {epochs[-1]['number']}:" in message
    if not IS_REAL:
        share = instructions(lab, kernel) / whole
        print(f"after {len(epochs)} of {safepoints} safepoints it ran {share:.0%} of the kernel")
        assert share < 0.85


def logged_pages(lab, epoch):
    """By extent, in the order of their ids, the pages that the epoch logged."""
    command = [BUILD / "tests/e2e/log_pages", lab.member()["path"], str(epoch["number"]), "changes"]
    extents, pages = [], set()
    for kind, *words in map(str.split, subprocess.check_output(command, text=True).splitlines()):
        if kind == "extent":
            extents.append(range(int(words[1], 16), int(words[2], 16), PAGE))
        else:
            pages.add(int(words[0], 16))
    return [[i for i, page in enumerate(extent) if page in pages] for extent in extents]


def test_an_epoch_inside_the_decoder_has_only_what_changed(lab):
    """With a cut for each token: one position of the cache, four vectors and the threads."""
    width, tokens, layers = 256, 4, 2
    lab.protected([EXAMPLE, "decoder", width, tokens], PKFT_INTERVAL="12safepoints").succeeded()
    lab.await_daemons()
    epochs = inner_epochs(lab)
    assert len(epochs) == tokens
    for position, epoch in list(enumerate(epochs))[1:]:
        embedding, positions, weights, cache, *vectors, threads = logged_pages(lab, epoch)
        assert embedding == positions == weights == []
        assert cache == [(layer * tokens + position) * width * 8 // PAGE for layer in range(layers)]
        assert all(pages in ([], [0]) for pages in vectors)
        assert 0 not in threads, "the header is as it was"


def test_work_and_threads_behind_a_kernel_wait_and_are_repeated(lab):
    command = [CASES, "queued"]
    expected = lab.plain(command).succeeded().output
    assert lab.crash_at_end(command, expected, **AT_EVERY_SAFEPOINT).messages == []
    epochs = inner_epochs(lab)
    assert [epoch["launches"] for epoch in epochs] == [3] * 4 + [5] * 4
    for epoch in epochs[1], epochs[6]:
        assert lab.restore_copy("--epoch", epoch["number"], **NEVER).succeeded().output == expected

    # This branch's tape goes on from calls that the first had made too.
    job = lab.start_restore("--epoch", epochs[1]["number"], TEST_HOLD=1)
    job.wait_until(lambda: job.output() == expected)
    lab.crash(job)
    later = [epoch for epoch in inner_epochs(lab) if epoch["branch"] == 2]
    assert [epoch["launches"] for epoch in later] == [3] * 2 + [5] * 4
    assert lab.restore("--epoch", later[-2]["number"], **NEVER).succeeded().output == expected


def release(lab):
    (lab.folder / "release").touch()


def run_held(lab, command, is_over, **settings):
    """Lets the kernel end once `is_over`, and compares the result with a plain run's."""
    job = lab.start_protected([CASES, "held", *command], TEST_HOLD=1, **settings)
    job.wait_until(lambda: is_over(job))
    release(lab)
    expected = lab.plain([CASES, "held", *command]).succeeded().output
    job.wait_until(lambda: job.output().endswith("\n"))
    outcome = lab.crash(job)
    assert outcome.output == expected
    return outcome


def has_warned(job):
    return "pkft: " in job.errors() and job.errors().endswith("\n")


def test_a_cut_that_is_due_by_time_pauses_the_kernel(lab):
    def is_cut(_job):
        return lab.epoch_count() and inner_epochs(lab)

    outcome = run_held(lab, ["linger", 99], is_cut, PKFT_INTERVAL="10ms", PKFT_BUDGET="99%")
    restored = lab.restore("--epoch", inner_epochs(lab)[0]["number"]).succeeded()
    assert restored.output == outcome.output


def test_a_block_that_never_arrives_ends_the_pause(lab):
    (warning,) = run_held(lab, ["linger", 2], has_warned, **SOON).messages
    assert "not all of a kernel's blocks reach its safepoints" in warning
    assert inner_epochs(lab) == []


# In each round the leader sets the target, and each block then comes after 0 to 0.5 ms. In every
# eighth, the last block does not come at all.
GATHERING = f"""
.visible .entry gathering(.param .u64 control, .param .u64 box, .param .u64 area, .param .u64 count)
{{
{PLACE_REGISTERS}
.reg .b64 %control, %box, %common, %count, %round, %target; .reg .b32 %arrivals;
ld.param.u64 %control, [control]; ld.param.u64 %box, [box]; ld.param.u64 %common, [area];
ld.param.u64 %count, [count]; mov.u64 %round, 1; mov.u32 %arrivals, 0;
{FIND_PLACE}
again: {OWN_BARRIER.format(label="ended")}
not.b64 %target, %round; or.b32 %x, %thread, %block; setp.eq.u32 %q, %x, 0;
@%q st.global.u64 [%control], %target;
{OWN_BARRIER.format(label="armed")}
cvt.u32.u64 %x, %round; and.b32 %y, %x, 7; add.u32 %y, %y, %block; setp.eq.u32 %q, %y, 10;
@%q bra away;
mad.lo.u32 %x, %x, 4, %block; mul.lo.u32 %x, %x, 2654435761; shr.u32 %x, %x, 13; nanosleep.u32 %x;
{{ .param .b64 a; .param .b64 b; .param .b64 c; .param .b64 d;
st.param.b64 [a], %control; st.param.b64 [b], %box; st.param.b64 [c], %common;
st.param.b64 [d], %round; call pkft_pause, (a, b, c, d, d); }}
away: add.u64 %round, %round, 1; setp.le.u64 %q, %round, %count; @%q bra again;
}}"""


def test_blocks_agree_however_an_arrival_and_an_abandonment_meet(lab):
    pause = (BUILD / "shim/kernels/paused.ptx").read_text()
    (lab.folder / "gathering.ptx").write_text(pause + GATHERING)
    output = lab.plain([CASES, "gathering", "gathering.ptx", 400]).succeeded().output
    print(output)
    assert int(output.split()[0]) <= 350


def test_a_write_beside_the_kernel_rules_cuts_out(lab):
    (warning,) = run_held(lab, ["linger", 99, "rival"], has_warned, **SOON).messages
    assert "linger cannot be cut, because other work that writes memory" in warning


NOT_RESUMABLE = {
    "spin": (["spin", 7], "has no `grid.sync()`"),
    "contexts": (["linger", 99, "contexts"], "runs in a process with several contexts"),
    "unfit": (["sprawl", 9999, "full"], "has a resumable twin whose blocks do not all fit"),
    "graph": (["linger", 99, "graph"], "has no launch of its own"),
}


@pytest.mark.parametrize("name", NOT_RESUMABLE)
def test_a_long_kernel_that_is_not_resumable_gives_one_warning(lab, name):
    if name == "unfit" and IS_REAL:
        pytest.skip("it rests on the software GPU's count of registers")
    command, reason = NOT_RESUMABLE[name]
    (warning,) = run_held(lab, command, has_warned, **SOON).messages
    subject = "a kernel in a graph" if name == "graph" else command[0]
    assert f"{subject} is not resumable, because it {reason}" in warning
    assert inner_epochs(lab) == []


def test_a_kernel_that_outlives_its_daemon_says_why_it_is_not_cut(lab):
    job = lab.start_protected([CASES, "held", "linger", 99], TEST_HOLD=1, **SOON)
    job.wait_until(lambda: lab.epoch_count() and inner_epochs(lab))
    os.kill(lab.member()["daemon_pid"], signal.SIGKILL)
    job.wait_until(lambda: "no epoch has been possible" in job.errors())
    release(lab)
    job.wait_until(lambda: "protected again" in job.errors() and job.output().endswith("\n"))
    outcome = lab.crash(job)
    (warning,) = [line for line in outcome.messages if "no epoch has been possible" in line]
    # The second is for a pause that the kill falls into.
    assert "pkft-logd was replaced" in warning or "the log is not ready" in warning
    restored = lab.restore("--epoch", inner_epochs(lab)[-1]["number"]).succeeded()
    assert restored.output == outcome.output


@pytest.mark.slow_unsanitized
def test_a_log_that_another_twin_made_is_refused(lab):
    """The same program, and a pkft-ptx that writes another twin of the same length."""
    command = [CASES, "queued"]
    expected = lab.plain(command).succeeded().output
    lab.crash_at_end(command, expected, **AT_EVERY_SAFEPOINT)
    number = inner_epochs(lab)[0]["number"]

    other = lab.folder / "other"
    (other / "bin").mkdir(parents=True)
    (other / "lib").mkdir()
    for name in "bin/pkft-restore", "bin/pkft-logd", "lib/libpkft.so":
        (other / name).write_bytes((BUILD / name).read_bytes())
    (other / "bin/pkft-ptx").write_text(
        f"#!/bin/sh\n'{BUILD}/bin/pkft-ptx' \"$@\" | sed 's/, 100000;/, 100001;/'\n"
    )
    for program in (other / "bin").iterdir():
        program.chmod(0o755)

    refused = lab.plain([other / "bin/pkft-restore", "--epoch", number, lab.log])
    assert (refused.status, refused.output) == (69, "")
    assert "inside stir, which was saved by another twin" in refused.errors
    assert lab.restore("--epoch", number, **NEVER).succeeded().output == expected


def test_a_kernel_that_is_fed_through_a_mailbox_resumes_in_regions_mode(lab):
    def run(*arguments, **variables):
        outcome = lab.protected([MAILBOX, 6, *arguments], **variables)
        lab.await_daemons()
        return outcome

    expected = run().succeeded().output.splitlines()
    first = run(TEST_KILL_AT=2)
    refused = run(1)
    assert refused.status == 1
    assert "inside serve, which was saved with other dimensions" in refused.errors
    refused = run(PKFT_TRACK="scan")
    assert refused.status == 1
    assert "inside serve, which has no twin under PKFT_TRACK=scan" in refused.errors
    second, third = run(TEST_KILL_AT=4), run().succeeded()
    assert first.status == second.status == -signal.SIGKILL
    outputs = [outcome.output.splitlines() for outcome in (first, second, third)]
    assert outputs == [expected[:2], expected[2:4], expected[4:]]
    assert third.messages == []


def test_regions_mode_says_at_its_launch_that_a_kernel_is_not_resumable(lab):
    (warning,) = lab.protected([MAILBOX, 0], PKFT_TRACK="scan").succeeded().messages
    assert "serve is not resumable, because it has no twin under PKFT_TRACK=scan" in warning


@pytest.mark.parametrize("nth", range(int(os.environ.get("TEST_KERNELS", "2"))))
def test_a_generated_kernel_resumes_from_every_safepoint(lab, chance, nth):
    kernel = generate(chance.getrandbits(32) + nth)
    (lab.folder / "generated.ptx").write_text(kernel.text)
    command = [CASES, "generated", "generated.ptx", *kernel.shape]
    expected = lab.plain(command).succeeded().output
    assert lab.crash_at_end(command, expected, **AT_EVERY_SAFEPOINT).messages == []
    epochs = inner_epochs(lab)
    assert len(epochs) == len(kernel.visits)

    # The long form takes every visit, and the short one the last to each.
    chosen = dict(zip(kernel.visits, epochs, strict=True))
    for epoch in epochs if "TEST_KERNELS" in os.environ else chosen.values():
        restored = lab.restore_copy("--epoch", epoch["number"], **NEVER).succeeded()
        assert restored.output == expected, f"epoch {epoch['number']}"


def test_a_launch_that_the_twin_does_not_suit_runs_as_before(lab, chance):
    (lab.folder / "generated.ptx").write_text(generate(chance.getrandbits(32)).text)
    command = [CASES, "generated", "generated.ptx", 1, 1, 16, 1, 256]
    outcome = lab.protected(command, **AT_EVERY_SAFEPOINT).succeeded()
    assert (outcome.output, outcome.messages) == (lab.plain(command).succeeded().output, [])
    lab.await_daemons()
    assert [(k["tracked"], k["resumable"]) for k in lab.member()["kernels"]] == [(True, False)]


# The load would be far beyond the arguments, but its branch is never taken.
GUARDED_LOAD = """.version 8.3
.target sm_80
.address_size 64
.visible .entry generated(.param .u64 own, .param .u64 common)
{
.reg .b32 %x; .reg .b64 %own, %place; .reg .pred %q;
ld.param.u64 %own, [own]; mov.u32 %x, %nctaid.x; setp.ne.u32 %q, %x, 0; @%q bra over;
mov.u64 %place, common; mad.wide.u32 %place, %x, 1048576, %place; ld.param.u64 %place, [%place];
{ .reg .b32 pkft_safepoint; }
st.global.u64 [%own], %place;
over: { .reg .b32 pkft_safepoint; }
st.global.u32 [%own], %x;
}"""


def test_a_twin_makes_no_load_that_the_kernel_guards_against(lab):
    (lab.folder / "generated.ptx").write_text(GUARDED_LOAD)
    command = [CASES, "generated", "generated.ptx", 1, 1, 32, 1, 0]
    outcome = lab.protected(command, **AT_EVERY_SAFEPOINT).succeeded()
    assert (outcome.output, outcome.messages) == (lab.plain(command).succeeded().output, [])
    lab.await_daemons()
    assert len(inner_epochs(lab)) == 1


@pytest.mark.skipif(IS_REAL, reason="only the software GPU counts instructions")
@pytest.mark.slow_unsanitized
def test_the_decoder_executes_under_one_percent_more_instructions(lab):
    command = [EXAMPLE, "decoder", 512, 2]
    expected = lab.plain(command).succeeded().output
    plain = instructions(lab, "decode")
    assert lab.protected(command, **NEVER).succeeded().output == expected
    protected = instructions(lab, "decode")
    print(f"{plain} instructions, and {protected / plain - 1:.2%} more with pkft (simulated)")
    lab.await_daemons()
    assert [kernel["resumable"] for kernel in lab.member()["kernels"]] == [True]
    assert plain < protected < 1.01 * plain
