"""Each scenario is run plain, protected, and restored from several of its epochs."""

import pytest
from harness import BUILD, check_log_against_gpu

SCENARIO = BUILD / "tests/e2e/programs/scenario"
EVERY_LAUNCH = {"PKFT_INTERVAL": "1launch"}
EAGER = {"PKFT_INTERVAL": "1ms", "PKFT_BUDGET": "100%"}


@pytest.mark.parametrize("track", ["auto", "scan", "audit"])
def test_kvcache_goes_on_without_running_a_kernel_again(lab, trace, track):
    command = [BUILD / "examples/kvcache/kvcache", "--tokens", 12]
    expected = lab.plain(command).succeeded().output
    job = lab.start_protected(
        command, room=len(expected) // 2, PKFT_INTERVAL="50launches", PKFT_TRACK=track
    )
    job.wait_until(lambda: lab.epoch_count() >= 3)
    assert lab.crash(job).output != expected
    cut = lab.member()["epochs"][-1]
    assert lab.restore().succeeded().output == expected

    member = lab.member()
    assert all(kernel["tracked"] == (track != "scan") for kernel in member["kernels"])
    if not trace:
        return
    undisturbed, killed, restored = trace.processes()
    assert restored.kernels == undisturbed.kernels[cut["launches"] :]
    assert {"pkft_capture", "pkft_executor"} <= set(killed.own_kernels)
    assert not any(check_log_against_gpu(member, 1, killed))
    assert not any(check_log_against_gpu(member, 2, restored))


@pytest.mark.parametrize(
    "scenario",
    ["steps", "errors", "threads", "transfers", "graphs", "pointers", "variables", "libraries"],
)
def test_restores(lab, trace, scenario):
    lab.check_restores([SCENARIO, scenario], PKFT_TRACK="audit", **EVERY_LAUNCH)
    member = lab.member()
    assert all(kernel["tracked"] for kernel in member["kernels"])
    if trace:
        check_log_against_gpu(member, 1, trace.processes()[1])


def test_a_replayed_graph_still_waits_for_its_event(lab):
    lab.check_restores([SCENARIO, "order"], most=1, **EVERY_LAUNCH)


def test_a_context_that_is_made_again(lab):
    assert len(lab.check_restores([SCENARIO, "contexts"], launches=18, **EVERY_LAUNCH)) == 18


@pytest.mark.parametrize("settings", [EVERY_LAUNCH, EAGER], ids=["by count", "by time"])
def test_pooled_memory_outlives_its_context(lab, settings):
    lab.check_restores([SCENARIO, "survivor"], **settings)


def test_no_cut_while_memory_is_held_but_not_mapped(lab):
    epochs = lab.check_restores([SCENARIO, "mappings"], most=8, PKFT_TRACK="audit", **EVERY_LAUNCH)
    assert not [epoch for epoch in epochs if 1 < epoch["launches"] < 7]
    assert epochs[-1]["scanned"]


@pytest.mark.parametrize("variant", ["copies", "access"])
def test_two_gpus_share_each_epoch(lab, variant):
    lab.gpu += ["--devices", "2"]
    epochs = lab.check_restores([SCENARIO, "peers", variant], PKFT_TRACK="audit", **EVERY_LAUNCH)
    assert epochs[-1]["scanned"] == (variant == "access")


@pytest.mark.parametrize("variant", ["function", "kernel", "allocation"])
def test_work_belongs_to_its_streams_context(lab, variant):
    lab.gpu += ["--devices", "2"]
    command = [SCENARIO, "foreign-stream", variant]
    lab.check_restores(command, most=2, PKFT_TRACK="audit", **EVERY_LAUNCH)


def test_the_rarer_forms_of_work(lab):
    lab.gpu += ["--devices", "2"]
    epochs = lab.check_restores([SCENARIO, "forms"], launches=8, PKFT_TRACK="audit", **EVERY_LAUNCH)
    assert [epoch["scanned"] for epoch in epochs] == [False] * 5 + [True] * 3


def test_the_page_table_grows(lab):
    lab.gpu += ["--memory", "64MiB"]
    epochs = lab.check_restores(
        [SCENARIO, "many-allocations"], launches=3, PKFT_STAGING="1MiB", **EVERY_LAUNCH
    )
    assert epochs[-1]["protected_bytes"] > 3300 * 4096
    assert epochs[-1]["streamed"]


def test_a_run_moves_to_another_gpu(lab):
    lab.gpu += ["--devices", "2"]
    command = [SCENARIO, "steps"]
    expected = lab.plain(command).output
    first = lab.crash_at_end(command, expected, CUDA_VISIBLE_DEVICES=0, **EVERY_LAUNCH)
    second = lab.restore("--epoch", 3, CUDA_VISIBLE_DEVICES=1).succeeded()
    assert second.output == expected
    buses = {line for run in (first, second) for line in run.errors.splitlines() if "bus " in line}
    assert len(buses) == 2


def test_polls_times_and_free_memory_come_from_the_tape(lab):
    command = [SCENARIO, "transfers"]
    recorded = lab.crash_at_end(command, lab.plain(command).output, PKFT_INTERVAL="11launches")
    lab.gpu += ["--memory", "4GiB"]
    answers = [
        [line for line in run.errors.splitlines() if line.startswith("answers")]
        for run in (recorded, lab.restore().succeeded())
    ]
    assert answers[0][:5] == answers[1][:5]
    assert answers[0][5] != answers[1][5]


def test_a_program_that_falls_idle_is_cut(lab):
    command = [SCENARIO, "steps"]
    expected = lab.plain(command).output
    job = lab.start_protected(command, TEST_HOLD=1, PKFT_INTERVAL="500ms", PKFT_BUDGET="100%")
    job.wait_until(lambda: lab.durable_launches() == 6)
    lab.crash(job)
    assert lab.restore().succeeded().output == expected


@pytest.mark.parametrize(("queues", "settings"), [(8, EVERY_LAUNCH), (1, EAGER)])
def test_a_kernel_that_spins_on_later_work_makes_a_cut_be_skipped(lab, queues, settings):
    lab.environment["CUDA_DEVICE_MAX_CONNECTIONS"] = str(queues)
    epochs = lab.check_restores([SCENARIO, "spin"], most=1, **settings)
    assert 7 not in [epoch["launches"] for epoch in epochs]


def test_a_callback_that_waits_for_the_host_does_not_block_a_first_launch(lab):
    lab.check_restores([SCENARIO, "spin", "callback"], most=1, PKFT_INTERVAL="4launches")


@pytest.mark.parametrize("settings", [EVERY_LAUNCH, EAGER], ids=["by count", "by time"])
def test_captures_are_never_invalidated(lab, settings):
    lab.check_restores([SCENARIO, "capture"], PKFT_TRACK="audit", **settings)
