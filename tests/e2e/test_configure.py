"""configure names everything that is missing, each with the package that provides it."""

import subprocess

import pytest
from harness import SOURCE, TIMEOUT, cuda_root

pytestmark = pytest.mark.slow_unsanitized


def configure(folder, *options):
    return subprocess.run(
        [SOURCE / "configure", "--quiet", f"--with-cuda={cuda_root()}", *options],
        cwd=folder,
        capture_output=True,
        text=True,
        timeout=TIMEOUT,
        check=False,
    )


def reported_missing(result):
    assert result.returncode != 0
    assert "these dependencies are missing:" in result.stderr, result.stderr
    return [line.strip() for line in result.stderr.splitlines() if line.startswith("  ")]


def write_program(path, script):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return path


@pytest.fixture
def pkg_config_without_uring(tmp_path):
    script = 'case "$*" in *liburing*) exit 1 ;; esac\nexec pkg-config "$@"'
    return f"PKG_CONFIG={write_program(tmp_path / 'hide-uring', script)}"


def test_names_only_the_missing_library_and_its_package(tmp_path, pkg_config_without_uring):
    result = configure(tmp_path, pkg_config_without_uring)
    assert reported_missing(result) == ["liburing (package liburing-dev)"]
    assert not (tmp_path / "Makefile").exists()


def test_names_all_that_is_missing_in_one_run(tmp_path, pkg_config_without_uring):
    result = configure(tmp_path, pkg_config_without_uring, f"--with-cuda={tmp_path}/absent")
    library, compiler = reported_missing(result)
    assert "liburing-dev" in library
    assert "nvidia-cuda-nvcc" in compiler


def test_refuses_an_older_toolkit(tmp_path):
    toolkit = tmp_path / "cuda-12"
    write_program(toolkit / "bin/nvcc", "exit 0")
    (toolkit / "include").mkdir()
    (toolkit / "include/cuda.h").write_text("#define CUDA_VERSION 12040\n")
    (header,) = reported_missing(configure(tmp_path, f"--with-cuda={toolkit}"))
    assert "cuda.h of CUDA 13" in header
    assert "nvidia-cuda-runtime" in header
