"""Checks the ring protocols with spin, shows that each fence is needed, and holds the models'
fences to the source's. TEST_MODELS=large checks larger rings."""

import os
import re
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from harness.lab import SOURCE

pytestmark = pytest.mark.slow_unsanitized

HERE = Path(__file__).parent
IS_LARGE = os.environ.get("TEST_MODELS") == "large"
SMALL = {
    "outbound": "WARPS=2 GROUP_PAGES=2 SLOTS=4 STAGED=5 EPOCHS=2",
    "inbound": "WARPS=2 SLOTS=4 PAGES=7",
    "messages": "SLOTS=2 BYTES=4",
}
LARGE = {
    "outbound": "WARPS=2 GROUP_PAGES=2 SLOTS=6 STAGED=7 EPOCHS=2",
    "inbound": "WARPS=2 SLOTS=6 PAGES=13",
    "messages": "SLOTS=3 BYTES=7",
}

# Each fence of fences.pml, and the models that must fail without it.
NEEDED_BY = {
    "HOST_ROOM": ["inbound", "messages"],
    "HOST_PUBLISH": ["outbound", "inbound", "messages"],
    "HOST_AVAILABLE": ["outbound", "messages"],
    "HOST_CONSUME": ["outbound", "messages"],
    "DEVICE_ROOM": ["outbound"],
    "DEVICE_PUBLISH": ["outbound"],
    "DEVICE_AVAILABLE": ["inbound"],
    "DEVICE_CONSUME": ["inbound"],
    "BARRIER_AFTER_PLAN": ["outbound", "inbound"],
    "BARRIER_AFTER_ROUND": ["outbound", "inbound"],
    "WARP_RESERVE": ["outbound"],
    "BELL_RING": ["messages"],
    "BELL_COUNT": ["messages"],
    "ENDED_STORE": ["messages"],
    "ENDED_LOAD": ["messages"],
    "DURABLE_STORE": ["outbound"],
    "DURABLE_LOAD": ["outbound"],
}

# Every line of the rings and the executor that orders memory, and the fences that it makes. Those
# with none order nothing: they read the reader's own counter, the request to leave, or a word that
# a ring's own fences publish.
ORDERING = {
    "ringbuf/ring.h": {
        "ld.acquire.sys.u64": ["DEVICE_ROOM", "DEVICE_AVAILABLE"],
        "st.release.sys.u64": ["DEVICE_PUBLISH", "DEVICE_CONSUME"],
        "__atomic_load_n(word, __ATOMIC_ACQUIRE)": ["HOST_ROOM", "HOST_AVAILABLE"],
        "__atomic_store_n(word, value, __ATOMIC_RELEASE)": ["HOST_PUBLISH", "HOST_CONSUME"],
        "load_acquire(&ring->consumed)": ["HOST_ROOM", "DEVICE_ROOM"],
        "store_release(&ring->published,": ["HOST_PUBLISH", "DEVICE_PUBLISH"],
        "load_acquire(&ring->published)": ["HOST_AVAILABLE", "DEVICE_AVAILABLE"],
        "store_release(&ring->consumed,": ["HOST_CONSUME", "DEVICE_CONSUME"],
    },
    "ringbuf/byte_ring.c": {},
    "ringbuf/page_ring.h": {},
    "ringbuf/doorbell.c": {
        "__atomic_fetch_add(&bell->rings, 1, __ATOMIC_RELEASE)": ["BELL_RING"],
        "__atomic_load_n(&bell->rings, __ATOMIC_ACQUIRE)": ["BELL_COUNT"],
    },
    "shim/executor/resident.cuh": {
        "__syncthreads()": ["BARRIER_AFTER_PLAN", "BARRIER_AFTER_ROUND"],
        "load_acquire(&pages.ring->consumed)": [],
        "load_acquire(&pages.ring->published)": [],
        "load_acquire(&box->leave)": [],
        "load_acquire(&box->audit_ring.consumed)": [],
        "load_acquire(&box->audit_offset)": [],
    },
}
# A warp is one agent in the models, so __syncwarp() is not among these.
ORDERS_MEMORY = re.compile(
    r"(load_acquire|store_release)\((?!const |uint64_t )|__atomic|__sync(?!warp)|__threadfence|"
    r"\b(membar|fence|ld|st|atom|red)\.\w"
)

# Fences in files that order other things too.
ELSEWHERE = {
    "WARP_RESERVE": ("shim/executor", r"atomic_add\(counter, count\)"),
    "ENDED_STORE": ("logger", r"store_release\(&watch->ended,"),
    "ENDED_LOAD": ("logger", r"load_acquire\(&watch->ended\)"),
    "DURABLE_STORE": ("logger", r"store_release\(&[\w>-]*durable_commits,"),
    "DURABLE_LOAD": ("shim/epoch", r"load_acquire\(&[\w>-]*durable_commits\)"),
}


def constants():
    text = (HERE / "fences.pml").read_text()
    return dict(re.findall(r"^#define (\w+) (\d+)$", text, re.MULTILINE))


def code_of(path):
    return re.sub(r"/\*.*?\*/", "", path.read_text(), flags=re.DOTALL)


@pytest.fixture(scope="module")
def search(tmp_path_factory):
    """Gives the report of a search of all of a model's states, up to the first failure."""
    folders = {}

    def compile_checker(model):
        folder = tmp_path_factory.mktemp(model)
        sizes = [f"-D{size}" for size in (LARGE if IS_LARGE else SMALL)[model].split()]
        subprocess.run(["spin", *sizes, "-a", HERE / f"{model}.pml"], cwd=folder, check=True)
        options = ["-O2" if IS_LARGE else "-O0", "-w", "-DSAFETY", "-DNOREDUCE"]
        subprocess.run(["gcc", *options, "-o", "pan", "pan.c"], cwd=folder, check=True)
        return folder

    def run(model, fence=None, scope="REMOVED"):
        if model not in folders:
            folders[model] = compile_checker(model)
        weakened = {"FENCE": constants()[fence], "SCOPE": constants()[scope]} if fence else {}
        # A model checks for deadlock itself, since a killed process may stop anywhere.
        command = ["./pan", "-E", "-n", "-m100000", "-w24" if IS_LARGE else "-w20"]
        return subprocess.check_output(command, cwd=folders[model], env=weakened, text=True)

    return run


@pytest.mark.parametrize("model", SMALL)
def test_the_protocol_is_right_in_every_state(search, model):
    report = search(model)
    assert "errors: 0\n" in report, report
    assert not re.search("Search not completed|depth too small", report), report
    print(model, re.search(r"\S+ states, stored", report)[0])
    assert "assertion violated" in search(model, "THE_END"), "the model never reaches its end"


@pytest.mark.parametrize("fence", NEEDED_BY)
def test_a_check_fails_without_the_fence(search, fence):
    for model in NEEDED_BY[fence]:
        assert "assertion violated" in search(model, fence), model


@pytest.mark.parametrize("fence", [name for name in NEEDED_BY if name.startswith("DEVICE_")])
def test_a_check_fails_if_the_fence_has_only_device_scope(search, fence):
    for model in NEEDED_BY[fence]:
        assert "assertion violated" in search(model, fence, "DEVICE_SCOPE"), model


@pytest.mark.parametrize("name", ORDERING)
def test_the_source_orders_memory_exactly_as_the_models_do(name):
    found = Counter()
    for line in code_of(SOURCE / name).splitlines():
        if ORDERS_MEMORY.search(line):
            found[next((text for text in ORDERING[name] if text in line), line.strip())] += 1
    wanted = {text: 2 if text == "__syncthreads()" else 1 for text in ORDERING[name]}
    assert found == wanted, f"{name} has changed; make the same change in {HERE}"


def test_every_fence_of_the_models_is_in_the_source():
    for fence, (folder, pattern) in ELSEWHERE.items():
        files = (SOURCE / folder).glob("*.c*")
        assert any(re.search(pattern, code_of(path)) for path in files), fence
    listed = {fence for lines in ORDERING.values() for fences in lines.values() for fence in fences}
    scopes = {"REMOVED", "DEVICE_SCOPE", "SYSTEM_SCOPE"}
    assert listed | set(ELSEWHERE) == set(NEEDED_BY) == set(constants()) - scopes - {"THE_END"}
