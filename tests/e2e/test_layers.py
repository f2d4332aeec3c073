"""Each folder, and each layer of the shim, includes only what lies below it."""

import re
from collections import defaultdict
from graphlib import TopologicalSorter
from posixpath import dirname, splitext

import pytest
from harness import SOURCE

SHIM_LAYERS = [
    ["driver"],
    ["memory", "objects"],
    ["kernels", "executor"],
    ["epoch"],
    ["tape", "regions"],
    ["runtime"],
    ["interpose", "api"],
]
# The headers of the log's format and of the library that only reads.
LOGGER_READS = ["channel", "folder", "identity", "launch", "owner", "reader", "records"]
MAY_USE = {
    "common": [],
    "ringbuf": ["common/"],
    "ptxrewrite": ["common/"],
    "logger": ["common/", "ringbuf/"],
    "restore": ["common/", "logger/"],
    "shim": ["common/", "ringbuf/", *(f"logger/{name}.h" for name in LOGGER_READS)],
}
# The only modules whose source files may include each other's headers. No headers may.
MUTUAL_MODULES = [
    r"shim/runtime/\w+",
    r"logger/(catalog|member|run_name|run_record)",
    r"logger/(base|compaction|repack)",
    r"logger/(index|reader)",
    r"logger/(succession|writer)",
    r"ptxrewrite/(cubin|fatbin|image)",
    r"ptxrewrite/(parse_state|parser)",
    r"restore/(attempt|verdict)",
]


def sources(folder):
    found = [
        p for p in (SOURCE / folder).rglob("*") if p.suffix in {".c", ".h", ".cu", ".cuh", ".S"}
    ]
    assert found
    return found


def includes(folder):
    return [
        (str(path.relative_to(SOURCE)), name)
        for path in sources(folder)
        for name in re.findall(r'^#include [<"](.*)[">]', path.read_text(), re.MULTILINE)
    ]


def is_own(name):
    return (SOURCE / name).is_file()


def test_folders():
    for folder, allowed in MAY_USE.items():
        prefixes = (f"{folder}/", *allowed)
        assert not [(p, n) for p, n in includes(folder) if is_own(n) and not n.startswith(prefixes)]


def test_layers_of_the_shim():
    rank = {name: number for number, layer in enumerate(SHIM_LAYERS) for name in layer}
    folders = {path.name for path in (SOURCE / "shim").iterdir() if path.is_dir()}
    assert set(rank) == folders - {"python"}
    assert not [
        (path, name)
        for path, name in includes("shim")
        if name.count("/") > 1
        and name.startswith("shim/")
        and rank[name.split("/")[1]] > rank[path.split("/")[1]]
    ]


def module(path):
    """A source file and its header."""
    return splitext(path)[0]


def call_each_other(*units):
    return any(all(re.fullmatch(group, unit) for unit in units) for group in MUTUAL_MODULES)


@pytest.mark.parametrize("unit", [str, module, dirname], ids=["files", "modules", "folders"])
def test_no_include_cycle(unit):
    uses = defaultdict(set)
    for path, name in (pair for folder in MAY_USE for pair in includes(folder)):
        if (
            is_own(name)
            and unit(path) != unit(name)
            and not call_each_other(unit(path), unit(name))
        ):
            uses[unit(path)].add(unit(name))
    assert uses
    TopologicalSorter(uses).prepare()  # it raises an error that lists the cycle


def test_only_the_shim_talks_to_cuda():
    for folder in MAY_USE.keys() - {"shim"}:
        assert not [(path, name) for path, name in includes(folder) if name.startswith("cuda")]


def test_no_product_code_knows_of_the_software_gpu():
    knowing = re.compile(r"simgpu|pkft.sim|simulat|software gpu", re.IGNORECASE)
    assert not [p for folder in MAY_USE for p in sources(folder) if knowing.search(p.read_text())]
