"""Assembles PTX with ptxas, and reads what comes out with nvdisasm."""

import importlib.util
import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from .bench import Bench, Missing

TOOLKIT = Path(os.environ.get("CUDA_PATH", "/usr/local/cuda"))
INSTRUCTION = re.compile(r"\s+/\*[0-9a-f]+\*/\s+(?:@!?U?P\w+ )?([\w.]+)")
USAGE = re.compile(
    r"Function properties for (\S+)\n\s*(\d+) bytes stack frame, (\d+) bytes spill stores"
)


@dataclass
class Kernel:
    opcodes: list[str] = field(default_factory=list)  # with their modifiers; padding is left out
    stack_bytes: int = 0
    spilled_bytes: int = 0

    def count(self, pattern: str) -> int:
        return sum(bool(re.match(pattern, opcode)) for opcode in self.opcodes)


def tool(name: str) -> Path:
    """From the toolkit, or else from NVIDIA's Python packages."""
    packages = importlib.util.find_spec("nvidia")
    folders = (
        [Path(path, "cu13") for path in packages.submodule_search_locations] if packages else []
    )
    for folder in [TOOLKIT, *folders]:
        if (folder / "bin" / name).exists():
            return folder / "bin" / name
    raise Missing(f"it needs {name}, which ./bootstrap bench installs")


def kernels_of(bench: Bench, ptx: Path, architecture: str = "sm_90") -> dict[str, Kernel]:
    assemble = [tool("ptxas"), "-v", f"-arch={architecture}", ptx, "-o", "code.cubin"]
    usage = bench.run("sh", "-c", '"$@" 2>&1', "sh", *assemble)
    kernels = {}
    for line in bench.run(tool("nvdisasm"), "--print-code", "code.cubin").splitlines():
        if line.startswith(".text."):
            kernel = kernels[line.removeprefix(".text.").rstrip(":")] = Kernel()
        elif (match := INSTRUCTION.match(line)) and match[1] != "NOP":
            kernel.opcodes.append(match[1])
    for name, stack, spills in USAGE.findall(usage):
        if name in kernels:
            kernels[name].stack_bytes, kernels[name].spilled_bytes = int(stack), int(spills)
    return kernels
