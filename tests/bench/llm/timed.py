"""The example's decoding, which prints after each token the processor time of its one thread. It
ends with a status that leaves a protected run unfinished."""

import itertools
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[3] / "examples/llm"))

import cli
import generate

UNFINISHED = 3
THE = 464

if __name__ == "__main__":
    tokens = generate.decode(cli.model_file("model.safetensors"), [THE])
    for _ in itertools.islice(tokens, int(sys.argv[1])):
        print(time.thread_time(), flush=True)
    sys.exit(UNFINISHED)
