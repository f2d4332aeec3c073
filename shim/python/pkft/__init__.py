"""pkft's regions mode: a program names the GPU arrays that it wants to keep, commits them together
with a blob of its own host state, and gets both back after a crash.

    with pkft.open() as run:                   # before the first CUDA call
        run.protect_state("model", model.state_dict())
        resumed = run.resume()                 # None at a first start
        for step in range(resumed.step + 1 if resumed else 1, 1000):
            train(model, step)
            run.commit(step)
        run.close(finished=True)

Start the program with `pkft-run -- python ...`, which preloads libpkft.so.
"""

from pkft._arrays import Span
from pkft._library import Error, FencedError, NotLoadedError, WaitTimeoutError
from pkft._run import Kind, Region, Resumed, Run, Step, open

__all__ = [
    "Error",
    "FencedError",
    "Kind",
    "NotLoadedError",
    "Region",
    "Resumed",
    "Run",
    "Span",
    "Step",
    "WaitTimeoutError",
    "open",
]
