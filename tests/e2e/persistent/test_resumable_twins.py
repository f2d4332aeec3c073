"""What pkft-ptx makes of persistent kernels: its verdicts, and twins that ptxas accepts."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest
from harness.lab import BUILD
from safepoint_kernels import FIND_PLACE, GRID_SYNC, PLACE_REGISTERS, generate

PTXAS = Path(os.environ.get("CUDA_ROOT", "/usr/local/cuda")) / "bin/ptxas"
MARK = "{ .reg .b32 pkft_safepoint; }"
SYNC = GRID_SYNC.format(label="sync")


def pkft_ptx(text, *arguments):
    command = [BUILD / "bin/pkft-ptx", *arguments]
    environment = {**os.environ, "XDG_CACHE_HOME": str(BUILD / "test-cache")}
    return subprocess.check_output(command, input=text, text=True, env=environment)


def kernel_with(body, before="", target="sm_90"):
    return f""".version 8.3
.target {target}
.address_size 64
{before}
.visible .entry k(.param .u64 out, .param .u32 count)
{{
{PLACE_REGISTERS}
.reg .b32 %n, %low, %high; .reg .b64 %out, %a, %b;
.shared .align 8 .b8 cells[64];
mov.u32 %low, %envreg2; mov.u32 %high, %envreg1; mov.b64 %work, {{%low, %high}};
{FIND_PLACE}
ld.param.u64 %out, [out]; ld.param.u32 %n, [count];
{body}
}}
"""


def skipped_if(condition):
    return f"{condition} @%q bra over; {MARK} over:"


GENERIC = "mov.u64 %a, cells; cvta.shared.u64 %a, %a;"
PARTED = "has a `pkft_safepoint()` that not all threads may reach"
VERDICTS = [
    (SYNC, None),
    (MARK, None),
    ("bar.sync 0;", "has no `grid.sync()` or `pkft_safepoint()`"),
    # Who reaches a mark.
    (skipped_if("setp.eq.u32 %q, %n, 0;"), None),
    (skipped_if("ld.global.u32 %x, [%out]; setp.eq.u32 %q, %x, 0;"), None),
    (skipped_if("barrier.red.or.pred %q, 0, %first;"), None),
    (f"@%first bra over; st.global.u32 [%out], 1; over: {MARK}", None),
    (f"again: @%first bra over; st.global.u32 [%out], 1; over: {MARK} bra again;", None),
    (f"setp.gt.u32 %q, %thread, %n; @%q bra fail; {MARK} ret; fail: trap;", None),
    (f"again: setp.gt.u32 %q, %thread, %n; @%q bra fail; {MARK} bra again; fail: trap;", None),
    (skipped_if("setp.eq.u32 %q, %thread, 0;"), PARTED),
    (skipped_if("setp.eq.u32 %q, %block, 0;"), PARTED),
    (skipped_if("atom.global.add.u32 %x, [%out], 1; setp.eq.u32 %q, %x, 0;"), PARTED),
    (skipped_if("ld.volatile.global.u32 %x, [%out]; setp.eq.u32 %q, %x, 0;"), PARTED),
    (skipped_if("@%first bra set; add.u32 %n, %n, 1; set: setp.eq.u32 %q, %n, 0;"), PARTED),
    (f"setp.ge.u32 %q, %thread, %n; @%q ret; {MARK}", PARTED),
    (f"again: {MARK} add.u32 %n, %n, 1; setp.lt.u32 %q, %n, %thread; @%q bra again;", PARTED),
    (f"again: {skipped_if('mov.pred %q, %first;')} bra again;", PARTED),
    # What it keeps.
    (f"{GENERIC} st.global.u64 [%out], %a; {SYNC}", "may store a generic address in shared"),
    (
        f"{GENERIC} ld.global.u64 %b, [%out]; xor.b64 %a, %a, %b; {SYNC} st.u32 [%a], 1;",
        "comes from a generic address in shared memory and cannot be relocated",
    ),
    (
        f"{GENERIC} st.shared.u64 [cells+8], %a; @%first st.shared.u32 [cells+12], %n; {SYNC}",
        "cannot be told from other data",
    ),
    (f"{GENERIC} st.shared.u64 [cells+8], %a; st.shared.u32 [cells+16], %n; {SYNC}", None),
    (f"mov.u32 %n, %smid; {SYNC} st.global.u32 [%out], %n;", "its place on the GPU"),
    (f"mov.u64 %a, %clock64; {SYNC} st.global.u64 [%out], %a;", "a reading of `%clock`"),
    (f"add.cc.u32 %n, %n, 1; {MARK} addc.u32 %n, %n, 1;", "keeps the carry flag"),
    (f"mbarrier.init.shared.b64 [cells], 1; {SYNC}", "from the `mbarrier` on line"),
    (f"mov.u32 %n, %reserved_smem_offset_1; {SYNC}", "has state that cannot be saved"),
    (f"{SYNC} atom.add.u32 %n, [%work+4], 1;", "outside a whole `grid.sync()`"),
]


def obstacle_of(text):
    (module,) = json.loads(pkft_ptx(text, "report", "--json", "-"))["modules"]
    (kernel,) = module["kernels"]
    assert kernel["resumable"] == (kernel["not_resumable"] is None)
    return kernel["not_resumable"]


def test_the_report_says_why_a_kernel_is_not_resumable():
    for body, expected in VERDICTS:
        obstacle = obstacle_of(kernel_with(body))
        assert expected in (obstacle or "") if expected else obstacle is None, (body, obstacle)

    recursive = f".func f() {{ {MARK} call f; ret; }}"
    assert obstacle_of(kernel_with("call f;", recursive)) == "reaches the recursive function `f`"
    assert obstacle_of(kernel_with(MARK, target="sm_60")) == "is built for a GPU older than sm_70"
    assert obstacle_of(kernel_with(f"{MARK} discard.global.L2 [%out], 128;")) == "is opaque"
    assert "  tracked  k\n           resumable\n" in pkft_ptx(kernel_with(SYNC), "report", "-")


def resumable_line(text):
    """The fields that the shim is given, and the twin."""
    answer = pkft_ptx(text, "twin", "--arch", "90")
    line = re.search(r"^resumable\t(.*)\t(\d+)\n", answer, re.MULTILINE)
    return line[1].split("\t"), answer[line.end() : line.end() + int(line[2])]


def test_a_twin_says_which_pointers_may_move():
    def moves(body):
        return resumable_line(kernel_with(body))[0][2:]

    walk = "ld.global.u32 %n, [%out]; mad.wide.u32 %a, %n, 4, %out;"
    assert moves(f"{walk} {MARK} st.global.u32 [%a], 1;") == ["0:8", "-"]
    assert moves(f"{walk} shr.u64 %a, %a, 4; {MARK} st.global.u64 [%out], %a;") == ["-", "-"]
    assert moves(f"ld.global.u64 %a, [%out]; {MARK} st.global.u32 [%a], 1;") == ["0:8", "p"]
    assert moves(f"{MARK} ld.global.u64 %a, [%out]; st.global.u32 [%a], 1;") == ["0:8", "-"]
    stores = f"st.global.u64 [%out], %out; {MARK}"
    assert moves(stores) == ["0:8", "-"]
    assert moves(f"{stores} ld.global.u64 %a, [%out]; st.global.u32 [%a], 1;") == ["-", "-"]


def with_pause(twin, registers):
    """As the shim loads it."""
    pause = (BUILD / "shim/kernels/paused.ptx").read_text()
    limited = twin.replace("\n{\n", f"\n.maxnreg {registers}\n{{\n", 1)
    return limited + pause[pause.index("\n", pause.index(".address_size")) :]


def assemble(folder, text, architecture):
    """Gives the registers, and the bytes of all spills."""
    (folder / "kernel.ptx").write_text(text)
    command = [PTXAS, "-v", f"-arch={architecture}", "kernel.ptx", "-o", "kernel.cubin"]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    assert "warning" not in result.stderr, result.stderr
    spills = sum(map(int, re.findall(r"(\d+) bytes spill", result.stderr)))
    return int(re.search(r"Used (\d+) registers", result.stderr)[1]), spills


@pytest.mark.slow_unsanitized
@pytest.mark.parametrize("nth", range(int(os.environ.get("TEST_KERNELS", "1"))))
def test_ptxas_accepts_a_generated_twin(tmp_path, chance, nth):
    """The pause takes ptxas longest and is always the same, so only the long form has it."""
    twin = resumable_line(generate(chance.getrandbits(32) + nth).text)[1]
    if "TEST_KERNELS" in os.environ:
        twin = with_pause(twin, 255)
    else:
        twin = twin.replace("passed);", "passed) { ret; }", 1)
    for architecture in "sm_80", "sm_90", "sm_100":
        assemble(tmp_path, twin, architecture)


@pytest.mark.slow_unsanitized
def test_the_decoder_gains_no_spills(tmp_path):
    """Its launch has 128 threads on each multiprocessor, so the limit is the highest."""
    twin = resumable_line((BUILD / "examples/persistent/decoder.ptx").read_text())[1]
    registers, spills = assemble(tmp_path, with_pause(twin, 255), "sm_90")
    print(f"{registers} registers")
    assert spills == 0
