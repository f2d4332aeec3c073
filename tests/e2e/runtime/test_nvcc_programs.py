"""Programs built with `nvcc -cudart shared`, Thrust and CUB among them, killed and restored."""

import struct
from itertools import accumulate

import pytest
from harness import BUILD, check_log_against_gpu

BUILT = BUILD / "tests/e2e/runtime"
WORD = 2**32 - 1
LZ4, ZSTD = 0x2000, 0x8000


def thrust_output():
    keys, sums, count, lines = list(range(12000)), [0] * 12000, 0, []
    for step in range(6):
        multiplier = 2654435761 + step - step % 2
        keys = sorted(
            ((k ^ s >> 3) * multiplier + 1) & WORD for k, s in zip(keys, sums, strict=True)
        )
        count += sum(key % 7 == 0 for key in keys)
        sums = [total & WORD for total in accumulate(keys)]
        lines.append(
            f"round {step}: total {sum(sums) & WORD}, largest {max(sums)}, count {count}\n"
        )
    return "".join(lines)


def stencil_output():
    count, checksum, weights, lines = 8192, 17, [0, 0, 0], []
    cells = [0x01010101] * count
    for step in range(6):
        weights[step % 3] = 2 * step + 3
        for reach in (1, 5):
            cells = [
                (sum(w * cells[(i + (n - 1) * reach) % count] for n, w in enumerate(weights)) + i)
                & WORD
                for i in range(count)
            ]
        checksum = (checksum + sum(cell ^ cell >> 7 for cell in cells)) & WORD
        lines.append(f"round {step}: {checksum}\n")
    return "".join(lines)


def ptx_compressions(program):
    """From the flags of the PTX entries in the program's fatbins."""
    found = set()
    for fatbin in program.read_bytes().split(struct.pack("<IHH", 0xBA55ED50, 1, 16))[1:]:
        at, end = 8, 8 + struct.unpack_from("<Q", fatbin)[0]
        while at < end:
            kind, header, payload, flags = struct.unpack_from("<H2xIQ24xQ", fatbin, at)
            if kind == 1:
                found.add(flags & (LZ4 | ZSTD))
            at += header + payload
    return found


def check_epochs(lab, trace, track, is_opaque):
    """The log of the run that was killed, which came second, against what the GPU saw."""
    member, run = lab.member(), trace.processes()[1]
    check_log_against_gpu(member, 1, run)
    assert len(member["epochs"]) >= 3
    assert {kernel["name"] for kernel in member["kernels"]} <= set(run.kernels)
    if track != "scan":
        assert len(member["kernels"]) >= 3
        assert {kernel["tracked"] for kernel in member["kernels"]} == {not is_opaque}
    for epoch in member["epochs"][1:]:
        assert epoch["scanned"] == (is_opaque or track == "scan")
        assert epoch["audited"] == (track == "audit")
    return member


def test_the_builds_use_both_compressions():
    assert ptx_compressions(BUILT / "thrust_loop") == {ZSTD}
    assert ptx_compressions(BUILT / "stencil") == {LZ4}
    assert ptx_compressions(BUILT / "stencil_opaque") == {LZ4}


@pytest.mark.slow_unsanitized
@pytest.mark.parametrize(
    ("track", "capability"),
    [("auto", "7.5"), ("scan", "7.5"), ("audit", "7.5"), ("auto", "8.0")],
    ids=["auto", "scan", "audit", "opaque"],
)
def test_thrust_is_killed_and_restored(lab, trace, chance, track, capability):
    lab.gpu += ["--capability", capability]
    program, expected = [BUILT / "thrust_loop"], thrust_output()
    assert lab.plain(program).succeeded().output == expected

    job = lab.start_protected(program, PKFT_TRACK=track, PKFT_INTERVAL="5launches", TEST_HOLD=1)
    rounds = chance.randint(3, 5)
    job.wait_until(lambda: job.output().count("\n") >= rounds)
    assert lab.crash(job).messages == []
    member = check_epochs(lab, trace, track, is_opaque=capability == "8.0")
    assert any("RadixSortOnesweep" in name for name in trace.processes()[1].kernels)

    earlier, last = chance.choice(member["epochs"][:-1]), member["epochs"][-1]
    for epoch in (earlier, last):
        # CUB's arguments hold garbage, and only usable PTX shows that it is unread.
        relaxed = ["--relaxed"] if capability == "8.0" else []
        restored = lab.restore_copy("--epoch", epoch["number"], *relaxed)
        assert restored.succeeded().output == expected, restored.errors
        assert len(restored.messages) == 1 + len(relaxed)
        # The restored run executes exactly the kernels that come after the cut.
        plain, *_, latest = trace.processes()
        assert latest.kernels == plain.kernels[epoch["launches"] :]


@pytest.mark.parametrize(
    ("program", "track"),
    [("stencil", "auto"), ("stencil", "scan"), ("stencil", "audit"), ("stencil_opaque", "auto")],
)
def test_streams_and_a_captured_graph_are_restored(lab, trace, program, track):
    lab.check_restores([BUILT / program], most=3, PKFT_TRACK=track, PKFT_INTERVAL="2launches")
    assert lab.jobs[0].output() == stencil_output()
    check_epochs(lab, trace, track, is_opaque=program == "stencil_opaque")
