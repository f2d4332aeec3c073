"""Programs on NVIDIA's runtime are killed and restored, with the results of a plain run."""

import pytest
from workloads import run_plain, runtime_program, torch_program

STEPS = 24


def describe(member):
    kernels, last = member["kernels"], member["epochs"][-1]
    unseen = sum("did not see" in (kernel["reason"] or "") for kernel in kernels)
    return (
        f"{len(member['epochs'])} epochs of {last['protected_bytes'] >> 10} KiB, the last after "
        f"{last['launches']} launches; of {len(kernels)} kernels, "
        f"{sum(kernel['tracked'] for kernel in kernels)} tracked and {unseen} from unseen modules"
    )


def test_runtime(lab, record_property):
    lab.check_restores(runtime_program(lab), most=2, PKFT_INTERVAL="1launch", PKFT_TRACK="audit")
    record_property("seen", describe(lab.member()))


def check_kill_and_restore(lab, command, record_property, interval):
    """The program stops halfway, so that the restored one has real work left."""
    expected = run_plain(lab, command).output
    job = lab.start_protected(command, TEST_HOLD=STEPS // 2, PKFT_INTERVAL=interval)
    job.wait_until(lambda: job.output().count("\n") >= STEPS // 2)
    assert "pkft: " not in job.errors(), job.errors()
    job.wait_until(lambda: lab.epoch_count() >= 2)
    killed = lab.crash(job)
    assert killed.messages == []
    assert expected.startswith(killed.output), "the protected run differs from the plain one"
    record_property("seen", describe(lab.member()))

    restored = lab.restore()
    if restored.status == 76:
        relaxed = lab.restore("--relaxed")
        record_property(
            "seen",
            f"with --relaxed: status {relaxed.status}, "
            f"{'the same' if relaxed.output == expected else 'another'} output, {relaxed.messages}",
        )
    assert restored.succeeded().output == expected
    (message,) = restored.messages
    assert "restored epoch" in message


@pytest.mark.parametrize("task", ["decode", "train"])
def test_pytorch(lab, task, record_property):
    check_kill_and_restore(lab, torch_program(task, STEPS), record_property, "100launches")
