#!/usr/bin/env python3
"""Streams a completion from server.py, and picks it up again whenever the connection breaks."""

import argparse
import contextlib
import http.client
import json
import sys
import time
import uuid
from collections.abc import Iterator
from typing import Any


class RefusedError(Exception):
    pass


@contextlib.contextmanager
def request(
    port: int, method: str, path: str, body: bytes = b""
) -> Iterator[http.client.HTTPResponse]:
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=300)) as link:
        link.request(method, path, body)
        with link.getresponse() as response:
            if response.status != http.client.OK:
                raise RefusedError(f"{response.status}: {json.load(response)['error']['message']}")
            yield response


def choices(port: int, method: str, path: str, body: bytes = b"") -> Iterator[dict[str, Any]]:
    """One connection's events. A server that dies may leave the last one cut short."""
    with request(port, method, path, body) as response:
        for line in response:
            if line.startswith(b"data: {") and line.endswith(b"\n"):
                yield json.loads(line.removeprefix(b"data: "))["choices"][0]


def complete(port: int, fields: dict[str, Any], patience: float = 60) -> Iterator[dict[str, Any]]:
    """Gives up if a connection fails when there has been no new token for `patience` seconds."""
    fields = {"id": uuid.uuid4().hex, **fields, "stream": True}
    offset, deadline = 0, time.monotonic() + patience
    while time.monotonic() < deadline:
        # With its id, a request can be sent again without starting a second session.
        first = "POST", "/v1/completions", json.dumps(fields).encode()
        again = "GET", f"/v1/completions/{fields['id']}?offset={offset}", b""
        with contextlib.suppress(OSError, http.client.HTTPException):
            for choice in choices(port, *(again if offset else first)):
                yield choice
                if choice["finish_reason"]:
                    return
                offset, deadline = offset + 1, time.monotonic() + patience
        time.sleep(0.02)
    raise TimeoutError(f"no server has answered on port {port} for {patience} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt")
    parser.add_argument("--port", type=int, default=8000, help="default: %(default)s")
    parser.add_argument("--tokens", type=int, default=64, help="default: %(default)s")
    parser.add_argument("--model", default="distilgpt2", help="or an adapter's name")
    options = parser.parse_args()
    fields = {"prompt": options.prompt, "max_tokens": options.tokens, "model": options.model}
    try:
        for choice in complete(options.port, fields):
            print(choice["text"], end="\n" if choice["finish_reason"] else "", flush=True)
    except (RefusedError, TimeoutError) as error:
        sys.exit(f"client: {error}")


if __name__ == "__main__":
    main()
