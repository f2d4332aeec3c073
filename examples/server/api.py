"""The server's HTTP interface, which README.md describes."""

import contextlib
import json
import math
import re
import uuid
from collections.abc import Iterator
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from engine import Change, Engine, Progress, View
from model import MAX_TOKENS, VOCABULARY, parse_adapter
from scheduler import MODEL_NAME, RefusalError, Session
from tokenizers import Tokenizer

NAME = r"[A-Za-z0-9_.-]{1,64}"
ROUTES = [
    ("POST", "/v1/completions", "create"),
    ("GET", f"/v1/completions/({NAME})", "pick_up"),
    ("DELETE", f"/v1/completions/({NAME})", "cancel"),
    ("PUT", f"/v1/adapters/({NAME})", "put_adapter"),
    ("DELETE", f"/v1/adapters/({NAME})", "delete_adapter"),
    ("GET", "/v1/status", "status"),
]
MAX_BODY_BYTES = 4 << 20
KEEP_ALIVE_SECONDS = 5
CHANGE_PATIENCE_SECONDS = 300


def number(fields: dict[str, Any], name: str, default: Any, least: float, most: float) -> Any:
    value = fields.get(name, default)
    kinds = (int,) if isinstance(default, int) else (int, float)
    if type(value) not in kinds or not least <= value <= most:
        kind = "a whole number" if kinds == (int,) else "a number"
        raise ValueError(f"{name} must be {kind} from {least} to {most}")
    return value


class Server(ThreadingHTTPServer):
    request_queue_size = 128
    engine: Engine

    def __init__(self, address: tuple[str, int], tokenizer_file: str) -> None:
        """It takes its port later, so that a standby can be ready beside the owner."""
        super().__init__(address, Handler, bind_and_activate=False)
        self.tokenizer = Tokenizer.from_file(tokenizer_file).compile()

    def prompt_tokens(self, prompt: object) -> list[int]:
        tokens = prompt
        if isinstance(prompt, str):  # JSON can hold half of a surrogate pair.
            tokens = list(self.tokenizer.encode(prompt.encode(errors="replace").decode()).ids)
        if not isinstance(tokens, list) or not tokens:
            raise ValueError("prompt must be a text or a list of tokens, and not empty")
        if not all(type(token) is int and 0 <= token < VOCABULARY for token in tokens):
            raise ValueError(f"a token must be a whole number below {VOCABULARY}")
        return tokens

    def text(self, tokens: list[int], is_whole: bool) -> str:
        """A token may end inside a character, which then belongs to the next one."""
        text = str(self.tokenizer.decode(tokens)) if tokens else ""
        return text if is_whole else text.rstrip("\ufffd")


class Handler(BaseHTTPRequestHandler):
    server: Server
    timeout = 60

    def route(self) -> None:
        address = urlsplit(self.path)
        self.query = dict(parse_qsl(address.query))
        with contextlib.suppress(ConnectionError, TimeoutError):  # The session goes on.
            try:
                self.dispatch(address.path)
            except RefusalError as refusal:
                self.reply({"error": {"message": str(refusal)}}, refusal.status)
            except (ValueError, RecursionError) as error:
                self.reply({"error": {"message": str(error)}}, HTTPStatus.BAD_REQUEST)

    do_GET = do_POST = do_PUT = do_DELETE = route

    def dispatch(self, path: str) -> None:
        length = int(self.headers.get("Content-Length", 0))
        if not 0 <= length <= MAX_BODY_BYTES:
            raise ValueError(f"a body may have up to {MAX_BODY_BYTES} bytes")
        self.body = self.rfile.read(length)
        for method, pattern, action in ROUTES:
            if method == self.command and (match := re.fullmatch(pattern, path)):
                getattr(self, action)(*match.groups())
                return
        raise RefusalError(HTTPStatus.NOT_FOUND, f"there is no {self.command} {path}")

    def log_message(self, *_: object, **__: object) -> None:
        """Requests are not logged."""

    def create(self) -> None:
        fields = json.loads(self.body)
        if not isinstance(fields, dict):
            raise ValueError("the body must be a JSON object")
        key = fields.get("id", f"cmpl-{uuid.uuid4().hex}")
        if not isinstance(key, str) or not re.fullmatch(NAME, key):
            raise ValueError(f"id must match {NAME}")
        session = Session(
            str(fields.get("model", MODEL_NAME)),
            self.server.prompt_tokens(fields.get("prompt")),
            number(fields, "max_tokens", 16, 1, MAX_TOKENS - 1),
            number(fields, "temperature", 0.0, 0, 2),
            number(fields, "seed", 0, 0, 2**63 - 1),
        )
        self.change(lambda: self.server.engine.scheduler.add(key, session))
        if fields.get("stream"):
            self.stream(key, 0)
        else:
            *_, last = self.follow(key, 0)
            self.reply(self.completion(key, last, 0, len(last.generated), is_last=True))

    def pick_up(self, key: str) -> None:
        offset = self.headers.get("Last-Event-ID") or self.query.get("offset", "0")
        if not offset.isdecimal():
            raise ValueError("offset must be the number of tokens that you have")
        if key not in self.server.engine.view.sessions:
            raise RefusalError(HTTPStatus.NOT_FOUND, f"there is no completion {key}")
        self.stream(key, int(offset))

    def cancel(self, key: str) -> None:
        self.change(lambda: self.server.engine.scheduler.cancel(key))
        self.reply({"id": key})

    def put_adapter(self, name: str) -> None:
        scale = float(self.query.get("scale", 1))
        if name == MODEL_NAME or not math.isfinite(scale):
            raise ValueError("an adapter needs a name of its own, and a finite scale")
        values = parse_adapter(self.body, scale)
        self.change(lambda: self.server.engine.load_adapter(name, values))
        self.reply({"id": name})

    def delete_adapter(self, name: str) -> None:
        self.change(lambda: self.server.engine.scheduler.remove_adapter(name))
        self.reply({"id": name})

    def status(self) -> None:
        self.reply(self.server.engine.view.status)

    def change(self, change: Change) -> None:
        self.server.engine.submit(change).result(CHANGE_PATIENCE_SECONDS)

    def follow(self, key: str, offset: int) -> Iterator[Progress]:
        """The session's progress whenever there is more, or a while has passed, until it ends."""

        def has_news(view: View) -> bool:
            now = view.sessions.get(key)
            return not now or len(now.generated) > offset or bool(now.finish_reason)

        while now := self.server.engine.watch(has_news, KEEP_ALIVE_SECONDS).sessions.get(key):
            yield now
            if now.finish_reason:
                return
            offset = max(offset, len(now.generated))
        raise ConnectionAbortedError("the session has been forgotten")

    def stream(self, key: str, offset: int) -> None:
        """An event for each token, one with the reason for the end, and [DONE]."""
        self.begin(HTTPStatus.OK, {"Content-Type": "text/event-stream"})
        for now in self.follow(key, offset):
            count = len(now.generated)
            events = [self.event(key, now, index, index + 1) for index in range(offset, count)]
            if now.finish_reason:
                events += [self.event(key, now, count, count), "data: [DONE]\n\n"]
            self.wfile.write(("".join(events) or ": waiting\n\n").encode())
            offset = max(offset, count)

    def event(self, key: str, now: Progress, start: int, end: int) -> str:
        completion = self.completion(key, now, start, end, is_last=start == end)
        return f"id: {end}\ndata: {json.dumps(completion)}\n\n"

    def completion(self, key: str, now: Progress, start: int, end: int, is_last: bool) -> object:
        before = self.server.text(now.generated[:start], is_whole=False)
        choice = {
            "index": 0,
            "text": self.server.text(now.generated[:end], is_last)[len(before) :],
            "offset": start,
            "token_ids": now.generated[start:end],
            "finish_reason": now.finish_reason if is_last else None,
        }
        return {
            "id": key,
            "object": "text_completion",
            "model": now.model,
            "choices": [choice],
            "usage": {"prompt_tokens": now.prompt_tokens, "completion_tokens": end},
        }

    def begin(self, status: HTTPStatus, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def reply(self, content: object, status: HTTPStatus = HTTPStatus.OK) -> None:
        body = f"{json.dumps(content)}\n".encode()
        self.begin(status, {"Content-Type": "application/json", "Content-Length": str(len(body))})
        self.wfile.write(body)
