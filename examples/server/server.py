#!/usr/bin/env python3
"""An HTTP completion server on distilgpt2, whose sessions outlive its process and its GPU."""

import argparse
import contextlib
import errno
import signal
import socketserver
import sys
import threading
import time
from pathlib import Path

import pkft
from api import Server
from engine import Engine
from gpu import GpuError
from model import Model

REPOSITORY = "distilbert/distilgpt2"
BUILT_KERNELS = Path(__file__).resolve().parents[2] / "build/examples/server/kernels.ptx"
PORT_PATIENCE_SECONDS = 10


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--port", type=int, default=8000, help="on 127.0.0.1; 0 for any; default: %(default)s")
    add("--cache-blocks", type=int, default=128, help="of 16 tokens; default: %(default)s")
    add("--model", type=Path, help=f"a folder with its files; default: download {REPOSITORY}")
    add("--kernels", type=Path, default=BUILT_KERNELS, help="default: %(default)s")
    add("--unprotected", action="store_true", help="do not use pkft")
    options = parser.parse_args()
    if options.cache_blocks < 1 or not 0 <= options.port < 65536:
        parser.error("--cache-blocks must be 1 or more, and --port from 0 to 65535")
    if not options.kernels.is_file():
        parser.error(f"there is no {options.kernels}; run ./bootstrap build, or give --kernels")
    return options


def model_file(folder: Path | None, name: str) -> Path:
    if folder:
        return (folder / name).resolve(strict=True)
    import huggingface_hub as hub  # It is slow to import.

    cached = hub.try_to_load_from_cache(REPOSITORY, name)
    return Path(cached if isinstance(cached, str) else hub.hf_hub_download(REPOSITORY, name))


def take_port(server: Server) -> None:
    """A former owner whose GPU has faulted may hold the port for a moment longer."""
    deadline = time.monotonic() + PORT_PATIENCE_SECONDS
    while True:
        try:
            socketserver.TCPServer.server_bind(server)  # HTTPServer's own would ask the DNS.
            return server.server_activate()
        except OSError as error:
            if error.errno != errno.EADDRINUSE or time.monotonic() > deadline:
                raise
        time.sleep(0.002)


def serve(options: argparse.Namespace, run: pkft.Run | None) -> None:
    server = Server(("127.0.0.1", options.port), str(model_file(options.model, "tokenizer.json")))
    weights = model_file(options.model, "model.safetensors")
    server.engine = engine = Engine(Model(weights, options.kernels, options.cache_blocks), run)
    for number in signal.SIGTERM, signal.SIGINT:
        signal.signal(number, lambda *_: engine.stop())
    take_port(server)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(f"serving http://127.0.0.1:{server.server_address[1]} at step {engine.step}", flush=True)
    engine.serve()


def main() -> None:
    """A server is never finished, so after a stop the next start resumes it, or a standby does."""
    options = parse_options()
    try:
        with contextlib.nullcontext() if options.unprotected else pkft.open() as run:
            serve(options, run)
    except (OSError, GpuError) as error:
        sys.exit(f"server: {error}")


if __name__ == "__main__":
    main()
