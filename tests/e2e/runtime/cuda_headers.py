"""Reads the Driver API from the toolkit's headers, and writes the logging driver's functions and
the probe's callers from it. Usage: cuda_headers.py CUDA_ROOT functions|callers"""

import re
import subprocess
import sys
from collections import defaultdict
from dataclasses import dataclass

INCLUDES = """#define __CUDA_API_VERSION_INTERNAL
#include <cudaProfilerTypedefs.h>
#include <cudaTypedefs.h>
"""
# Unoptimised, because there are hundreds of functions.
PROLOGUE = f'#pragma GCC optimize("O0")\n{INCLUDES}'
HAND_WRITTEN = {"cuInit", "cuDriverGetVersion", "cuGetProcAddress", "cuGetProcAddress_v2"}


@dataclass
class Function:
    symbol: str
    name: str
    version: int
    stream_suffix: str
    parameters: list

    @property
    def typedef(self):
        return f"PFN_{self.name}_v{self.version}{self.stream_suffix}"

    @property
    def arguments(self):
        return [re.search(r"\w+$", parameter)[0] for parameter in self.parameters]


def read_functions(cuda_root):
    """cuda.h numbers a name's ABIs and cudaTypedefs.h dates them, so the two lists pair up in
    order. The generated code has the compiler check each pair's type."""
    command = ["gcc", "-E", "-P", f"-I{cuda_root}/include", "-x", "c", "-"]
    text = subprocess.check_output(command, input=INCLUDES, text=True)

    versions, abis = defaultdict(set), defaultdict(dict)
    for name, version, suffix in re.findall(r"\*\s*PFN_(\w+)_v(\d+)(_pt\w\w)?\)", text):
        versions[name, suffix].add(int(version))
    prototype = r"CUresult\s+((cu[^\W_]+)(?:_v(\d+))?(_pt\w\w)?)\s*\(([^;]*)\)\s*;"
    for symbol, name, abi, suffix, listed in re.findall(prototype, text):
        parameters = [part.strip() for part in listed.split(",") if part.strip() != "void"]
        abis[name, suffix][int(abi or 1)] = symbol, parameters

    functions = []
    for name, suffix in sorted(abis.keys() | versions.keys()):
        pairs = zip(sorted(abis[name, suffix].items()), sorted(versions[name, suffix]), strict=True)
        for (_, (symbol, parameters)), version in pairs:
            functions.append(Function(symbol, name, version, suffix, parameters))
    return functions


def write_functions(functions):
    print(f"#pragma GCC visibility push(default)\n{PROLOGUE}#pragma GCC visibility pop")
    print('#pragma GCC diagnostic ignored "-Wdeprecated-declarations"')
    print('#include "tests/e2e/runtime/logging_driver.h"')
    for each in functions:
        print(f"CHECK_TYPE({each.symbol}, {each.typedef});")
        if each.symbol not in HAND_WRITTEN:
            described = "".join(f"&{name}, sizeof {name}, " for name in each.arguments)
            print(f"CUresult {each.symbol}({', '.join(each.parameters) or 'void'})")
            print(f"{{ return logging_refuse(__func__, {described}NULL); }}")
    print("const struct variant logging_variants[] = {")
    for each in functions:
        per_thread = int(bool(each.stream_suffix))
        print(f'{{"{each.name}", "{each.symbol}", {each.symbol}, {each.version}, {per_thread}}},')
    print("{0}};")


def write_callers(functions):
    print(f'{PROLOGUE}#include "tests/e2e/runtime/callers.h"')
    for each in functions:
        print(f"static int call_{each.symbol}(void *callee) {{")
        for place, (parameter, name) in enumerate(
            zip(each.parameters, each.arguments, strict=True)
        ):
            print(f"    {parameter} = ARGUMENT(__typeof__({name}), {place});")
        print(f"    return (({each.typedef})callee)({', '.join(each.arguments)});\n}}")
    print("const struct caller callers[] = {")
    for each in functions:
        print(f'{{"{each.symbol}", call_{each.symbol}}},')
    print("{0}};")


if __name__ == "__main__":
    writers = {"functions": write_functions, "callers": write_callers}
    writers[sys.argv[2]](read_functions(sys.argv[1]))
