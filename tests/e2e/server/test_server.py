"""examples/server loses its process or its GPU under load, and its standby carries on."""

import errno
import json
import re
import shutil
import signal
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from harness import BUILD, SOURCE, Lab
from serving import SETTINGS, Port, Stream, await_following, await_serving, await_tokens, client

pytestmark = pytest.mark.llm

LAYERS = 6
ENDLESS = 200  # tokens, none of which ends the text; the tests cancel such a session
# The request, and the version of the adapter that it gets.
SESSIONS = {
    "greedy": ({"prompt": "The history of", "max_tokens": ENDLESS}, None),
    "sampled": ({"prompt": "Once upon a time", "max_tokens": ENDLESS, "temperature": 0.7}, None),
    "early": ({"prompt": "The history of", "max_tokens": 2, "model": "style"}, 1),
    "adapted": ({"prompt": "The history of", "max_tokens": ENDLESS, "model": "style"}, 2),
    "late": ({"prompt": "I like", "max_tokens": 2, "model": "style"}, 2),
}
PROMPT_TOKENS = {"greedy": 3, "sampled": 4, "early": 3, "adapted": 3, "late": 2}
# In the middle of the fourth step of "adapted", however fast the clients are.
FAULT = ["--fault", "sticky", "--fault-kernel", "adapt", "--fault-at", (2 + 3) * LAYERS + 3]
OPAQUE = ["--kernels", BUILD / "tests/e2e/server/opaque.fatbin"]


def adapter(version):
    chance = np.random.default_rng(version)
    tensors = {
        f"base_model.model.transformer.h.{layer}.attn.c_attn.lora_{half}.weight": values
        for layer in range(LAYERS)
        for half, shape in {"A": (4, 768), "B": (2304, 4)}.items()
        for values in [chance.normal(0, 0.25, shape).astype(np.float32)]
    }
    return safetensors.numpy.save(tensors)


def begin(port, key, **changes):
    return Stream(port, **{"id": key, **SESSIONS[key][0], **changes})


def rows_by_process(trace):
    """By the GPU's own record: `embed` has a block for each token that goes through the model."""
    rows = Counter()
    for pid, *words in map(str.split, trace.read_text().splitlines()):
        if words[:2] == ["start", "embed"]:
            rows[pid] += int(words[2].split(",")[0])
    return list(rows.values())


class Undisturbed:
    """A server without pkft, which has both versions of the adapter from the start."""

    def __init__(self, folder):
        self.lab, self.port, self.streams = Lab(folder), Port(), {}
        self.job = await_serving(self.lab.start([*self.port.command, "--unprotected"], **SETTINGS))
        for version in 1, 2:
            self.port.ask("PUT", f"/v1/adapters/v{version}", adapter(version))

    def at_least(self, lengths):
        """How far a disturbed session gets depends on the machine."""
        for key, length in lengths.items():
            if key not in self.streams or len(self.streams[key].tokens()) < length:
                request, version = SESSIONS[key]
                self.streams[key] = Stream(
                    self.port,
                    **request
                    | {"max_tokens": min(length + 2, request["max_tokens"])}
                    | ({"model": f"v{version}"} if version else {}),
                )
        return {key: self.streams[key].join() for key in lengths}


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    server = Undisturbed(tmp_path_factory.mktemp("undisturbed"))
    yield server
    server.lab.close()
    shutil.rmtree(server.lab.folder)


def put_under_load(port, owner):
    """The adapter changes twice while two sessions decode."""
    streams = {key: begin(port, key) for key in ("greedy", "sampled")}
    await_tokens(owner, streams.values(), 1)
    port.ask("PUT", "/v1/adapters/style", adapter(1))
    streams["early"] = begin(port, "early").join()
    port.ask("PUT", "/v1/adapters/style", adapter(2))
    streams["adapted"] = begin(port, "adapted")
    return streams


def carry_on(port, standby, streams):
    await_serving(standby)
    running = [streams[key] for key in ("greedy", "sampled", "adapted")]
    assert port.status()["prefilled_tokens"] == 0
    streams["late"] = begin(port, "late").join()
    for stream in running:
        stream.cancel()
    for stream in running:
        assert stream.join().choices[-1]["finish_reason"] == "cancelled"


@pytest.mark.parametrize(("failure", "is_opaque"), [("killed", True), ("GPU faults", False)])
def test_every_session_goes_on_from_the_standby(lab, undisturbed, failure, is_opaque):
    """With opaque kernels, as most real ones are, the cache depends on the server's touches."""
    port, trace = Port(), lab.folder / "trace"
    lab.gpu = ["--trace", trace, *(FAULT if failure == "GPU faults" else [])]
    command = [*port.command, *(OPAQUE if is_opaque else [])]
    owner = await_serving(lab.start_protected(command, **SETTINGS))
    lab.gpu = ["--trace", trace]
    standby = await_following(lab.start_restore("--follow", **SETTINGS))

    streams = put_under_load(port, owner)
    if failure == "killed":
        await_tokens(owner, [streams["adapted"]], 3)
        assert owner.kill().messages == []
    else:
        assert owner.wait().status == 1
        assert re.search(rf"server: (.*CUDA_ERROR_|.Errno {errno.ENODEV})", owner.errors())
    carry_on(port, standby, streams)

    expected = undisturbed.at_least({key: len(s.tokens()) for key, s in streams.items()})
    for key, stream in streams.items():
        count = len(stream.tokens())
        assert [choice["offset"] for choice in stream.choices] == list(range(count + 1))
        assert stream.tokens() == expected[key].tokens()[:count]
        assert stream.texts() == expected[key].texts()[:count]
    picked_up = list(client.choices(port.number, "GET", "/v1/completions/early?offset=1"))
    assert picked_up == streams["early"].choices[1:]

    # Only the two steps that may have been in flight are computed twice, with three rows each.
    status, (owner_rows, standby_rows) = port.status(), rows_by_process(trace)
    needed = sum(PROMPT_TOKENS[key] + len(s.tokens()) - 1 for key, s in streams.items())
    assert 0 <= owner_rows + standby_rows - needed <= 2 * 3
    assert status["prefilled_tokens"] == PROMPT_TOKENS["late"]
    assert status["prefilled_tokens"] + status["decoded_tokens"] == standby_rows
    assert status["decoded_tokens"] >= 2 * 3
    assert (status["unfinished"], status["used_blocks"]) == (0, 0)
    print(f"simulated: {needed} rows needed, {owner_rows} by the owner, {standby_rows} after it")

    standby.process.send_signal(signal.SIGTERM)
    standby.wait()
    assert not [line for line in standby.errors().splitlines() if not line.startswith("pkft")]
    lab.await_daemons()
    assert lab.inspect("verify")["ok"]
    assert {kernel["tracked"] for kernel in lab.member()["kernels"]} == {not is_opaque}


def test_the_text_is_the_cpu_references(lab, undisturbed):
    """With a prompt that takes two steps and three blocks, and an adapter that changes under a
    session, which keeps the version that it began with."""
    port = undisturbed.port
    long_prompt = "The quick brown fox jumps over the lazy dog. " * 3 + "A b c"
    streams = undisturbed.at_least({"greedy": 8, "adapted": 8})
    port.ask("PUT", "/v1/adapters/style", adapter(1))
    streams["early"] = begin(port, "early", max_tokens=8)
    await_tokens(undisturbed.job, [streams["early"]], 1)
    port.ask("PUT", "/v1/adapters/style", adapter(2))
    streams["long"] = Stream(port, prompt=long_prompt, max_tokens=3).join()
    assert len({tuple(s.join().tokens()[:8]) for s in streams.values()}) == len(streams)

    for version in 1, 2:
        (lab.folder / f"v{version}").write_bytes(adapter(version))
    files = {"greedy": None, "adapted": "v2", "early": "v1", "long": None}
    cases = [[s.fields["prompt"], s.tokens(), files[key]] for key, s in streams.items()]
    (lab.folder / "cases").write_text(json.dumps(cases))
    on_cpu = [sys.executable, Path(__file__).with_name("on_cpu.py"), "cases"]
    outcome = lab.plain(on_cpu, PYTHONPATH=SOURCE / "examples/llm", OPENBLAS_NUM_THREADS=1)
    assert json.loads(outcome.succeeded().output) == [s.tokens() for s in streams.values()]


def test_a_repeated_request_joins_its_session(undisturbed):
    port, request = undisturbed.port, {"id": "twice", "prompt": "The history of", "max_tokens": 2}
    first = port.ask("POST", "/v1/completions", json.dumps(request))
    assert first["choices"][0]["text"] == " the United"
    prefilled = port.status()["prefilled_tokens"]
    assert port.ask("POST", "/v1/completions", json.dumps(request)) == first
    assert port.status()["prefilled_tokens"] == prefilled
    with pytest.raises(client.RefusedError, match="409: the id twice has another request"):
        port.ask("POST", "/v1/completions", json.dumps(request | {"prompt": "Another"}))


@pytest.mark.parametrize(
    ("line", "body", "refusal"),
    [
        ("POST /v1/completions", "{", "400: Expecting"),
        ("POST /v1/completions", "[]", "400: .* JSON object"),
        ("POST /v1/completions", '{"prompt": ""}', "400: prompt must be"),
        ("POST /v1/completions", '{"prompt": [50257]}', "400: a token must be"),
        ("POST /v1/completions", '{"prompt": "a", "max_tokens": 0}', "400: max_tokens must be"),
        ("POST /v1/completions", '{"prompt": "a b", "max_tokens": 1023}', "400: .* than 1024"),
        ("POST /v1/completions", '{"prompt": "a", "temperature": NaN}', "400: temperature must"),
        ("POST /v1/completions", '{"prompt": "a", "model": "x"}', "404: there is no adapter x"),
        ("GET /v1/completions/x", "", "404: there is no completion x"),
        ("GET /v1/completions/x?offset=-1", "", "400: offset must be"),
        ("PUT /v1/adapters/x", "text", "400: the adapter is no safetensors file"),
        ("DELETE /v1/adapters/x", "", "404: there is no adapter x"),
        ("GET /", "", "404: there is no GET /"),
    ],
)
def test_a_bad_request_is_refused_with_the_reason(undisturbed, line, body, refusal):
    with pytest.raises(client.RefusedError, match=refusal):
        undisturbed.port.ask(*line.split(), body)
