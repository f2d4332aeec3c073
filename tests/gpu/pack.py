"""Packs the GPU kit, from the build folder. The kit has the shape of the build and source trees in
one, so that pkft's programs and the end-to-end tests find each other as they do there."""

import argparse
import importlib.metadata
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
SOURCE = HERE.parents[1]
MOST_BYTES = 50 << 20

# Those that need only the kit's programs.
END_TO_END = ["test_restore.py", "test_waits.py", "test_refusals.py", "test_guest.py"]
PERSISTENT = ["test_persistent.py", "safepoint_kernels.py"]
PYTEST = ["pytest", "iniconfig", "packaging", "pluggy", "pygments"]
NVIDIA = ["libcudart.so.13", "libcupti.so.13"]
# glibc and the compiler's runtime must be the machine's own, and so must the driver.
MACHINES_OWN = re.compile(r"(libc|libm|libdl|librt|libpthread|libgcc_s|libstdc\+\+|libcuda\w*)\.so")


def copy(source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, target)


def add_sources(kit):
    tests = SOURCE / "tests/e2e"
    for path in [
        tests / "conftest.py",
        *tests.glob("harness/*.py"),
        *map(tests.joinpath, END_TO_END),
    ]:
        copy(path, kit / path.relative_to(SOURCE))
    persistent = [tests / "persistent" / name for name in PERSISTENT]
    for path in [*HERE.glob("checks/*.py"), *persistent, SOURCE / "tests/bench/measure/figure.py"]:
        copy(path, kit / "tests/e2e" / path.name)
    for path in [HERE / "run", *HERE.glob("runner/*.py")]:
        copy(path, kit / path.relative_to(HERE))
    copy(SOURCE / "pyproject.toml", kit / "pyproject.toml")
    copy(SOURCE / "docs/gpu-kit.md", kit / "README.md")


def add_programs(kit, programs):
    copy("shim/kernels/paused.ptx", kit / "shim/kernels/paused.ptx")
    for program in programs:
        copy(program, kit / program)
    listing = subprocess.check_output(["ldd", *programs], text=True)
    for name, path in set(re.findall(r"(\S+) => (\S+)", listing)):
        if not MACHINES_OWN.match(name) and name != "libpkft.so":
            copy(path, kit / "lib/bundled" / name)


def add_nvidia_libraries(kit, toolkit):
    for name in NVIDIA:
        found = [*toolkit.glob(f"lib*/{name}"), *toolkit.glob(f"extras/CUPTI/lib64/{name}")]
        if found:
            copy(found[0], kit / "lib/nvidia" / name)
        else:
            print(f"gpu-kit: {toolkit} has no {name}; the GPU machine's own will be looked for")


def add_pytest(kit):
    for package in PYTEST:
        try:
            files = importlib.metadata.files(package)
        except importlib.metadata.PackageNotFoundError:
            files = None
        if not files:
            sys.exit(
                f"gpu-kit: {sys.executable} lacks {package}; run ./bootstrap test first, "
                "or set PYTEST_FROM to a Python that has pytest from pip"
            )
        for file in files:
            if not {"..", "__pycache__"} & set(file.parts):
                copy(file.locate(), kit / "python" / file)


def without_owner(member):
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    return member


def write_archive(kit, output):
    with tarfile.open(output, "w:gz", compresslevel=3) as archive:
        archive.add(kit, kit.name, filter=without_owner)
    size = output.stat().st_size
    if size >= MOST_BYTES:
        output.unlink()
        sys.exit(f"gpu-kit: it has {size >> 20} MiB, and must stay under {MOST_BYTES >> 20} MiB")
    print(f"gpu-kit: {output} has {size / (1 << 20):.1f} MiB")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--toolkit", type=Path, required=True)
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("programs", nargs="+")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        kit = Path(folder) / "pkft-gpu-kit"
        add_pytest(kit)
        add_sources(kit)
        add_programs(kit, options.programs)
        add_nvidia_libraries(kit, options.toolkit)
        write_archive(kit, options.output)


if __name__ == "__main__":
    main()
