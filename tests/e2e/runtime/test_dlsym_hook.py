"""Under the shim, dlsym finds what it would find without it, with wrappers for the driver's."""

import pytest
from probing import BUILT, OPEN_DRIVER, SHIM, due_place, link_probe

NEIGHBOUR = BUILT / "libneighbour.so"
# Wrapped, passed, wrapped and also the neighbour's, only the neighbour's, nobody's, and libc's.
NAMES = [
    "cuInit",
    "cuDeviceGet",
    "cuMemFree_v2",
    "cudnnCreate",
    "cuNeighbourOnly",
    "cuNoSuchCall",
    "cuserid",
]
DRIVERS = {
    "no driver": [],
    "local driver": OPEN_DRIVER,
    "global driver": ["open", "libcuda.so.1", "global"],
}
OPEN_NEIGHBOUR = ["open", NEIGHBOUR, "local"]


def finds(names=NAMES, step="find"):
    return [word for name in names for word in (step, name)]


def check_finds(plain, shimmed):
    """Also that dlerror() and errno are as they would be."""
    expected = [
        [name, due_place(name) if place.startswith("libcuda.so.1:") else place, *rest]
        for name, place, *rest in plain.of("found")
    ]
    assert expected
    assert shimmed.of("found") == expected
    assert shimmed.of("call") == []
    assert shimmed.outcome.errors == ""


@pytest.mark.parametrize("step", ["find", "find-old"])
def test_both_of_glibcs_versions_are_hooked(probe, step):
    plain, shimmed = probe.both([*OPEN_DRIVER, *finds(step=step)])
    check_finds(plain, shimmed)
    assert shimmed.of("found")[0] == ["cuInit", "libpkft.so:cuInit", "clean", "errno-kept"]
    assert ["cuNoSuchCall", "nothing", "error", "errno-kept"] in shimmed.of("found")


@pytest.mark.parametrize("driver", DRIVERS)
def test_another_librarys_names_are_left_alone(probe, driver):
    plain, shimmed = probe.both([*DRIVERS[driver], *OPEN_NEIGHBOUR, *finds()])
    check_finds(plain, shimmed)
    places = [words[1] for words in shimmed.of("found")]
    assert "libneighbour.so:cudnnCreate" in places
    assert "libneighbour.so:cuMemFree_v2" in places


@pytest.mark.parametrize("handle", ["default", "program"])
@pytest.mark.parametrize("driver", DRIVERS)
def test_the_shim_does_not_pose_as_a_driver_in_the_global_scope(probe, driver, handle):
    check_finds(*probe.both([*DRIVERS[driver], "handle", handle, *finds()]))


@pytest.mark.parametrize("driver", DRIVERS)
def test_the_default_scope_is_the_callers(probe, driver):
    """A library that was opened locally finds its own names by RTLD_DEFAULT."""
    plain, shimmed = probe.both(
        [*DRIVERS[driver], *OPEN_NEIGHBOUR, "from", "handle", "default", *finds()]
    )
    check_finds(plain, shimmed)
    assert shimmed.of("found")[4][:2] == ["cuNeighbourOnly", "libneighbour.so:cuNeighbourOnly"]


def test_next_starts_after_the_program(probe):
    """Were the shim taken for the caller, the search would pass it by."""
    steps = [*DRIVERS["global driver"], "handle", "next", *finds([*NAMES, "dlsym"])]
    plain, shimmed = probe.both(steps)
    assert shimmed.lines.pop()[2] == "libpkft.so:dlsym"
    plain.lines.pop()
    check_finds(plain, shimmed)


def test_next_starts_after_a_library_behind_the_shim(probe):
    """Were the shim taken for the caller, this library would find itself, and recurse for ever."""
    steps = [*DRIVERS["global driver"], *OPEN_NEIGHBOUR, "from", "handle", "next", *finds()]
    plain, shimmed = probe.both(steps, after=[NEIGHBOUR])
    assert shimmed.of("found") == plain.of("found")
    assert shimmed.of("found")[2][:2] == ["cuMemFree_v2", "libcuda.so.1:cuMemFree_v2"]
    assert shimmed.of("found")[3][:2] == ["cudnnCreate", "nothing"]


def test_the_driver_finds_its_own_functions(probe):
    plain, shimmed = probe.both([*OPEN_DRIVER, "from", *finds()])
    assert shimmed.of("found") == plain.of("found")
    assert shimmed.of("found")[0][:2] == ["cuInit", "libcuda.so.1:cuInit"]


def test_a_linked_driver_is_found_in_the_global_scope(probe, tmp_path):
    probe.program = link_probe(tmp_path / "linked", BUILT / "logging/libcuda.so.1")
    plain, shimmed = probe.both(["handle", "default", *finds(), "handle", "program", *finds()])
    check_finds(plain, shimmed)
    assert shimmed.of("found")[0][1] == "libpkft.so:cuInit"


def test_a_library_finds_the_driver_that_it_links(probe):
    """As a Python extension would: neither it nor the driver is in the global scope."""
    steps = ["open", BUILT / "libneighbour-linked.so", "local", "from", "handle", "default"]
    plain, shimmed = probe.both([*steps, *finds()])
    check_finds(plain, shimmed)
    assert shimmed.of("found")[0][1] == "libpkft.so:cuInit"


def test_looking_for_a_driver_does_not_load_one(probe):
    steps = ["handle", "default", *finds(), "handle", "program", *finds()]
    loaded = probe.run(steps, [SHIM], LD_DEBUG="files").outcome.errors
    assert "calling init: " + str(SHIM) in loaded
    assert "libcuda.so.1" not in "".join(
        line for line in loaded.splitlines() if "calling init" in line
    )
    assert not probe.lab.log.exists()
