"""What the benchmarks count is the same on any machine, so its limits are tests."""

import re

import pytest
from device.rows import one_page_reads, scan_reads
from measure import BUILD, Bench, Missing
from measure.machine_code import kernels_of
from shim.rows import SHIM, locks_and_allocations

pytestmark = pytest.mark.slow_unsanitized

CHUNKS_OF_A_PAGE = 8  # that each lane of a warp holds
WIDE_LOAD = r"LDG?\.E\.128"


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path, quick=True)


@pytest.fixture(scope="module")
def kernels(tmp_path_factory):
    bench = Bench(tmp_path_factory.mktemp("code"), quick=True)
    try:
        return kernels_of(bench, BUILD / "shim/executor/kernels.ptx")
    except Missing as lack:
        pytest.skip(str(lack))


def test_repeated_launches_take_no_lock_and_allocate_nothing(bench):
    assert locks_and_allocations(bench, [SHIM]) == [0, 0]


def test_a_scan_reads_each_byte_once_and_the_executor_is_one_block(bench):
    figure = scan_reads(bench)
    assert figure.results()[0] >= 1
    assert figure.is_met(), figure.cells()


def test_a_cut_after_one_dirty_page_reads_next_to_nothing(bench):
    figure = one_page_reads(bench)
    assert figure.is_met(), figure.cells()


def test_no_kernel_of_pkft_uses_local_memory(kernels):
    assert {"pkft_capture", "pkft_executor"} <= kernels.keys()
    for name, kernel in kernels.items():
        uses = kernel.stack_bytes, kernel.spilled_bytes, kernel.count("LDL|STL")
        assert uses == (0, 0, 0), name


@pytest.mark.parametrize("name", ["pkft_capture", "pkft_executor"])
def test_pages_move_in_16_byte_accesses_with_a_whole_page_in_flight(kernels, name):
    letters = "".join(
        "L" if re.match(WIDE_LOAD, opcode) else "." for opcode in kernels[name].opcodes
    )
    assert re.search(rf"(L\.{{0,3}}){{{CHUNKS_OF_A_PAGE}}}", letters)
    assert kernels[name].count(r"STG?\.E\.128") >= CHUNKS_OF_A_PAGE


def test_only_the_executor_has_system_fences(kernels):
    fences = {name: kernel.count(r"MEMBAR.*SYS") for name, kernel in kernels.items()}
    assert 1 <= fences.pop("pkft_executor") <= 6
    assert not any(fences.values())
