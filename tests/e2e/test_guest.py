"""The shim is a guest: whatever befalls pkft, the program runs on and one line says so."""

import subprocess

import pytest
from harness import BUILD

SCENARIO = BUILD / "tests/e2e/programs/scenario"
STEPS = [SCENARIO, "steps"]


@pytest.mark.parametrize("words", [["-la", "/usr/bin"], ["/nowhere"]])
def test_ls_is_ls_and_nothing_is_created(lab, words):
    lab.gpu = None
    lab.environment["ASAN_OPTIONS"] = "detect_leaks=0"
    home = lab.folder / "home"
    home.mkdir()
    command = ["env", f"--chdir={home}", "ls", *words]
    plain = lab.plain(command)
    preloaded = lab.protected(command, PKFT_DIR="", HOME=home, XDG_CACHE_HOME="", TMPDIR=home)
    assert preloaded.status == plain.status
    assert (preloaded.output, preloaded.errors) == (plain.output, plain.errors)
    assert list(home.iterdir()) == []
    assert not list(lab.folder.glob("*log*"))


@pytest.mark.slow_unsanitized
def test_the_library_needs_only_libc():
    library = BUILD / "lib/libpkft.so"
    dynamic = subprocess.check_output(["readelf", "--dynamic", library], text=True)
    needed = {line.split()[-1] for line in dynamic.splitlines() if "NEEDED" in line}
    assert needed <= {"[libc.so.6]", "[ld-linux-x86-64.so.2]"}


def test_a_new_run_never_overwrites_an_earlier_one(lab):
    for _ in range(2):
        lab.protected(STEPS, PKFT_INTERVAL="2launches").succeeded()
    lab.await_daemons()
    assert [(run["state"], run["epoch_count"]) for run in lab.inspect("list")["runs"]] == [
        ("finished", 3)
    ] * 2


def test_pkft_run_resumes_with_the_same_line(lab):
    expected = lab.plain(STEPS).output
    command = [BUILD / "bin/pkft-run", "--dir", lab.log, "--", *STEPS]
    job = lab.start(command, TEST_HOLD=1, PKFT_INTERVAL="4launches")
    job.wait_until(lab.epoch_count)
    lab.crash(job)
    resumed = lab.plain(command).succeeded()
    assert resumed.output == expected
    assert "restored epoch 1" in resumed.messages[0]


@pytest.mark.parametrize(
    ("settings", "words", "code"),
    [
        ({"PKFT_INTERVAL": "soon"}, ['PKFT_INTERVAL="soon"', "250ms"], 64),
        ({"PKFT_DIR": "/dev/null/log"}, ["/dev/null"], 74),
        ({"PKFT_STAGING": "1TiB"}, ["OUT_OF_MEMORY"], 69),
    ],
)
def test_a_failure_at_the_start(lab, settings, words, code):
    outcome = lab.protected(STEPS, **settings).succeeded()
    assert outcome.output == lab.plain(STEPS).output
    (said,) = outcome.messages
    assert all(word in said for word in [*words, "the program runs on"])
    assert lab.protected(STEPS, PKFT_ON_LOSS="exit", **settings).status == code


def test_a_limit_on_file_sizes_sends_the_program_no_signal(lab):
    outcome = lab.protected(["prlimit", "--fsize=1000000", *STEPS]).succeeded()
    assert outcome.output == lab.plain(STEPS).output
    (said,) = outcome.messages
    assert "File too large" in said


def test_memory_that_is_freed_in_stream_order_comes_back_without_protection(lab):
    lab.gpu += ["--memory", "128MiB"]
    command = [SCENARIO, "late-free"]
    expected = lab.plain(command).succeeded().output
    assert lab.protected(command, PKFT_STAGING="1MiB").succeeded().output == expected


@pytest.mark.parametrize("variant", ["beside", "elsewhere"])
def test_pooled_memory_that_no_context_inherits_stays_usable(lab, variant):
    lab.gpu += ["--devices", "2"]
    command = [SCENARIO, "survivor", variant]
    outcome = lab.protected(command).succeeded()
    assert outcome.output == lab.plain(command).succeeded().output
    (said,) = outcome.messages
    assert "keeps pooled memory beyond its context" in said


@pytest.mark.parametrize("variant", ["both", "timer"])
def test_a_handle_opens_while_its_owner_opens_ours_or_signals_arrive(lab, variant):
    command = [SCENARIO, "mutual", variant]
    assert lab.protected(command).succeeded().output == lab.plain(command).succeeded().output


UNRESTORABLE = {
    "managed": "cuMemAllocManaged uses managed memory",
    "pinned": "cuLaunchKernel (stir) is handed pinned host memory",
    "pinned-upload": "cuMemcpyHtoD stores the address of pinned memory",
    "pinned-wait": "cuStreamWaitValue32 waits for a word in pinned host memory",
    "word-wait": "streams that wait for a word, and also callbacks",
    "graph-event": "records an event between a download and a kernel",
    "malloc": "cuLaunchKernel (use_heap) calls",
    "array": "cuMemcpy2D writes a CUDA array",
    "surface": "cuSurfObjectCreate lets kernels write a surface",
    "ipc": "cuIpcGetMemHandle shares memory with another process",
    "export": "cuMemExportToShareableHandle shares memory",
}


@pytest.mark.parametrize("variant", UNRESTORABLE)
def test_what_replay_cannot_restore_is_said_at_first_use(lab, variant):
    command = [SCENARIO, "unrestorable", variant]
    expected = lab.plain(command).succeeded().output
    job = lab.start_protected(command, TEST_HOLD=1, PKFT_INTERVAL="1launch")
    job.wait_until(lambda: job.output() == expected and lab.epoch_count() == 6)
    job.wait_until(lambda: lab.member()["protection_ended"])
    outcome = lab.crash(job)

    lines = outcome.errors.splitlines()
    assert lines[lines.index("before") + 1 : lines.index("after")] == outcome.messages
    assert len(outcome.messages) == (2 if variant == "ipc" else 1)  # one from each process
    assert UNRESTORABLE[variant] in outcome.messages[0]
    assert UNRESTORABLE[variant] in lab.member()["protection_ended"]
    assert lab.epoch_count() == 6
    for epoch in (3, 6):
        assert lab.restore_copy("--epoch", epoch).succeeded().output == expected
