"""The programs that the kit's own checks run, and what each needs of the machine."""

import importlib.util
import os
import sys
import sysconfig
from pathlib import Path

import pytest
from harness import BUILD, IS_REAL

SCENARIO = BUILD / "tests/e2e/programs/scenario"
TORCH_PROGRAM = Path(__file__).with_name("torch_program.py")
NO_GPU_FOR_TORCH = 77


def nvidia_library(name):
    """The kit's own, or else one from a toolkit or from PyTorch's wheels."""
    toolkits = [Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))]
    folders = [
        BUILD / "lib/nvidia",
        *(root / part for root in toolkits for part in ("lib64", "lib", "extras/CUPTI/lib64")),
        *Path(sysconfig.get_path("purelib")).glob("nvidia/*/lib"),
    ]
    for folder in folders:
        if (folder / name).exists():
            return folder / name
    return pytest.skip(f"neither the kit nor this machine has {name}")


def runtime_program(lab):
    """pkft-sim puts its own runtime before NVIDIA's."""
    if IS_REAL:
        lab.environment["LD_LIBRARY_PATH"] += f":{nvidia_library('libcudart.so.13').parent}"
    return [BUILD / "tests/e2e/runtime/stencil"]


def torch_program(task, steps):
    if not IS_REAL:
        pytest.skip("PyTorch needs NVIDIA's runtime, and so a real GPU")
    if not importlib.util.find_spec("torch"):
        pytest.skip(f"{sys.executable} has no PyTorch")
    return [sys.executable, TORCH_PROGRAM, task, "--steps", steps]


def run_plain(lab, command, **variables):
    outcome = lab.plain(command, **variables)
    if TORCH_PROGRAM in command and outcome.status == NO_GPU_FOR_TORCH:
        pytest.skip("this PyTorch cannot use the GPU")
    return outcome.succeeded()
