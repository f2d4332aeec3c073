"""Counts its owners in a host array. A signal makes an owner commit once more."""

import array
import os
import signal
from types import SimpleNamespace

import pkft

signal.signal(signal.SIGINT, signal.default_int_handler)  # The test may have inherited SIG_IGN.
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
print(os.getpid(), flush=True)
owners = array.array("q", [0])
on_cpu = SimpleNamespace(type="cpu")

with pkft.open() as run:
    address = owners.buffer_info()[0]
    run.protect("owners", SimpleNamespace(data_ptr=lambda: address, nbytes=8, device=on_cpu))
    resumed = run.resume()
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    step = resumed.step + 1 if resumed else 1
    owners[0] += 1
    run.commit(step)
    run.wait(step, 300)
    print("owner", owners[0], flush=True)
    signal.sigwait([signal.SIGUSR1])
    try:
        run.commit(step + 1)
        run.wait(step + 1, 300)
    except pkft.FencedError:
        print("fenced", flush=True)
