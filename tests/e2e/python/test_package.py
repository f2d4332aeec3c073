"""The Python package: its wheel, how it reads arrays, and its calls under the shim."""

import gc
import os
import re
import signal
import subprocess
import sys
import weakref
from types import SimpleNamespace

import numpy as np
import pytest
from harness import SOURCE

PACKAGE, PROGRAMS = SOURCE / "shim/python", SOURCE / "tests/e2e/python/programs"
sys.path.append(str(PACKAGE))
import pkft  # noqa: E402
from pkft import _arrays, _host, _library, _state  # noqa: E402

BASE = np.zeros((4, 6), np.float32)


def output_of(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


@pytest.mark.slow_unsanitized
def test_the_wheel_installs_and_says_when_the_shim_is_missing(tmp_path):
    pip, python = [sys.executable, "-m", "pip"], tmp_path / "venv/bin/python"
    local = ["--no-index", "--no-cache-dir", "--disable-pip-version-check"]
    output_of(*pip, "wheel", *local, "--no-build-isolation", "--wheel-dir", tmp_path, PACKAGE)
    version = re.search(r"AC_INIT\(\[pkft\], \[(.*?)\]", (SOURCE / "configure.ac").read_text())[1]
    output_of(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    wheel = tmp_path / f"pkft-{version}-py3-none-any.whl"
    output_of(*pip, "--python", python, "install", *local, wheel)
    assert list(tmp_path.glob("venv/lib/*/site-packages/pkft/py.typed"))

    with pytest.raises(subprocess.CalledProcessError) as failure:
        output_of(python, "-I", "-c", "import pkft; pkft.open()")
    assert re.search("NotLoadedError: .* not preloaded .*pkft-run", failure.value.stderr)


@pytest.mark.parametrize("flag", ["keep_until_released", "inside_kernels"])
def test_open_gives_each_flag_the_value_of_the_header(monkeypatch, flag):
    given = []
    monkeypatch.setattr(_library, "call", lambda _, options, __: given.append(options._obj.flags))
    pkft.open(**{flag: True})
    header = (SOURCE / "shim/pkft.h").read_text()
    assert given == [int(re.search(rf"PKFT_{flag.upper()} = (\d+)", header)[1])]


def start_twice(lab, name):
    command = [sys.executable, PROGRAMS / name]
    settings = {"PYTHONPATH": f"{PACKAGE}:{SOURCE / 'examples/server'}", "PARALLEL": 0}
    settings |= {"OPENBLAS_NUM_THREADS": 1, "PKFT_KEEP": 1}
    first = lab.protected(command, **settings)
    assert first.status == -9, first.errors
    return lab.protected(command, **settings).succeeded().output


@pytest.mark.slow_unsanitized
def test_arrays_of_real_libraries_come_back(lab):
    assert start_twice(lab, "producers.py").splitlines() == [
        "state.buffer int8[5000]",
        "state.half float16[2,3]",
        "state.matrix float32[40,50]",
        "state.moments.0.0 float64[5,3] shape=3,5 strides=1,3",
        "state.moments.0.1 bool[7]",
        "tiny mine",
    ]


@pytest.mark.slow_unsanitized
def test_every_call(lab):
    start_twice(lab, "calls.py")
    lab.await_daemons()
    assert lab.inspect("show")["state"] == "finished"


@pytest.mark.slow_unsanitized
def test_a_standby_can_be_interrupted_and_a_former_owner_is_fenced(lab):
    def start_standby():
        job = lab.start_restore("--follow", PYTHONPATH=PACKAGE)
        job.wait_until(lambda: "pkft: following" in job.errors())
        return job

    owner = lab.start_protected([sys.executable, PROGRAMS / "standby.py"], PYTHONPATH=PACKAGE)
    owner.wait_until(lambda: "owner 1" in owner.output())
    interrupted = start_standby()
    os.kill(int(interrupted.output()), signal.SIGINT)
    assert interrupted.wait().status in (-signal.SIGINT, 128 + signal.SIGINT)

    standby = start_standby()
    owner.process.send_signal(signal.SIGSTOP)
    os.kill(lab.member()["daemon_pid"], signal.SIGKILL)
    standby.wait_until(lambda: "owner 2" in standby.output())
    owner.process.send_signal(signal.SIGCONT)
    owner.process.send_signal(signal.SIGUSR1)
    assert owner.wait().output.endswith("fenced\n")


def by_interface(array):
    return SimpleNamespace(__cuda_array_interface__=array.__array_interface__)


def by_old_dlpack(array):
    return SimpleNamespace(
        __dlpack__=lambda stream: array.__dlpack__(), __dlpack_device__=array.__dlpack_device__
    )


def by_data_ptr(array, device="cuda"):
    return SimpleNamespace(
        data_ptr=lambda: array.ctypes.data,
        element_size=lambda: array.itemsize,
        stride=lambda: [stride // array.itemsize for stride in array.strides],
        shape=array.shape,
        dtype=f"torch.{array.dtype}",
        device=SimpleNamespace(type=device),
    )


@pytest.mark.parametrize("offer", [by_interface, by_old_dlpack, by_data_ptr, np.asarray])
def test_every_protocol_gives_the_same_bytes_and_tag(offer):
    for array, tag in [
        (BASE, "float32[4,6]"),
        (BASE[1:3], "float32[2,6]"),
        (BASE[2, 1, ...], "float32[]"),
        (BASE[:, None], "float32[4,1,6]"),
        (BASE.T, "float32[4,6] shape=6,4 strides=1,6"),
        (BASE[::-1], "float32[4,6] shape=4,6 strides=-6,1"),
        (np.lib.stride_tricks.as_strided(BASE, (9, 6), (0, 4)), "float32[6] shape=9,6 strides=0,1"),
        (BASE.view(np.complex64), "complex64[4,3]"),
        (BASE.view(bool), "bool[4,24]"),
    ]:
        layout = _arrays.layout_of(offer(array))
        layout.require_dense()
        assert (layout.address, layout.end) == np.lib.array_utils.byte_bounds(array)
        assert layout.tag() == tag


def pieces(**arrays):
    return _state.outermost([_state.piece_of(name, array, "") for name, array in arrays.items()])


def test_shared_memory_is_kept_once():
    flat = BASE.reshape(-1)
    kept = pieces(gaps=BASE[:, 1], tied=BASE, again=BASE.T, part=flat[3:9], empty=np.zeros((0, 3)))
    assert [piece.name for piece in kept] == ["tied"]
    assert [piece.name for piece in pieces(second=flat[8:], first=flat[:8])] == ["second", "first"]


@pytest.mark.parametrize(
    ("arrays", "reason"),
    [
        ({"a": BASE[:, :3]}, "a: it is a view with gaps"),
        ({"a": BASE[:3], "b": BASE[2:]}, "b: it overlaps a"),
        ({"a": by_data_ptr(BASE, "meta")}, "a: it is on the device 'meta'"),
        ({"a": SimpleNamespace(data_ptr=lambda: 0, nbytes=8)}, "a: it has no memory of its own"),
        ({"a": SimpleNamespace(data_ptr=lambda: 4096)}, "a: .* no data_ptr.. with a size"),
        ({"a": SimpleNamespace(__dlpack__=0, __dlpack_device__=lambda: (10, 0))}, "type 10"),
        ({"a": SimpleNamespace(__cuda_array_interface__={"mask": BASE})}, "a: it is a masked"),
    ],
)
def test_what_cannot_be_kept_is_refused_by_name(arrays, reason):
    with pytest.raises((TypeError, ValueError), match=reason):
        pieces(**arrays)


def test_an_export_holds_its_array_and_gives_it_back():
    array = np.zeros(3)
    held, layout = weakref.ref(array), _arrays.layout_of(array)
    del array
    assert held() is not None
    del layout
    gc.collect()
    assert held() is None


@pytest.mark.parametrize("blob", [b"", b"mine", b"mine" + _host.MARK])
def test_host_arrays_travel_behind_any_blob(blob):
    assert _host.unpack(_host.pack(blob, []), []) == blob
    packed = _host.pack(blob, pieces(a=np.arange(3), b=np.ones(2, bool)))
    a, b = np.zeros(3, int), np.zeros(2, bool)
    with pytest.raises(pkft.Error, match=r"'b' was 'bool\[2\]' .* is 'uint8\[2\]'"):
        _host.unpack(packed, pieces(a=a, b=b.view(np.uint8)))
    assert not a.any()
    assert _host.unpack(packed, pieces(b=b, a=a)) == blob
    assert (list(a), list(b)) == ([0, 1, 2], [True, True])
