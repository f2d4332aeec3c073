"""Starts examples/server and talks to it, for the tests and for the failover benchmark."""

import importlib.util
import json
import socket
import sys
import threading

from harness import BUILD, SOURCE


def import_client():
    """By its path: on sys.path, the example's server.py would hide this folder's name."""
    spec = importlib.util.spec_from_file_location("client", SOURCE / "examples/server/client.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


client = import_client()

SERVER = [
    *(sys.executable, SOURCE / "examples/server/server.py"),
    *("--kernels", BUILD / "examples/server/kernels.ptx"),
]
SETTINGS = {
    "PYTHONPATH": SOURCE / "shim/python",
    "OPENBLAS_NUM_THREADS": 1,
    "PKFT_NAME": "server",
    "PKFT_KEEP": "",
}
PATIENCE = 300


class Port:
    """Bound but not listening, so that no stranger gets it between an owner and its standby."""

    def __init__(self):
        self.socket = socket.socket()
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.socket.bind(("127.0.0.1", 0))
        self.number = self.socket.getsockname()[1]
        self.command = [*SERVER, "--port", self.number]

    def ask(self, method, path, body=b""):
        with client.request(self.number, method, path, body) as response:
            return json.load(response)

    def status(self):
        return self.ask("GET", "/v1/status")


class Stream:
    """The example's own client, on a thread."""

    def __init__(self, port, **fields):
        self.port, self.fields, self.choices, self.error = port, fields, [], None
        self.thread = threading.Thread(target=self.receive, daemon=True)
        self.thread.start()

    def receive(self):
        try:
            for choice in client.complete(self.port.number, self.fields, PATIENCE):
                self.choices.append(choice)
        except (client.RefusedError, TimeoutError) as error:
            self.error = error

    def tokens(self):
        assert not self.error
        return [token for choice in self.choices for token in choice["token_ids"]]

    def texts(self):
        return [choice["text"] for choice in self.choices if choice["token_ids"]]

    def join(self):
        self.thread.join(PATIENCE)
        assert not self.thread.is_alive()
        assert not self.error
        return self

    def cancel(self):
        self.port.ask("DELETE", f"/v1/completions/{self.fields['id']}")


def await_serving(job):
    job.wait_until(lambda: "serving" in job.output())
    return job


def await_following(job):
    job.wait_until(lambda: any("following" in line for line in job.messages()))
    return job


def await_tokens(job, streams, count):
    job.wait_until(lambda: all(len(stream.tokens()) >= count for stream in streams))
