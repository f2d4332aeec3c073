"""Which sessions exist, which cache blocks and adapter each has, and what the next step computes.
This is all of the server's host state, and each commit's blob is a copy of it."""

import json
from dataclasses import dataclass, field
from http import HTTPStatus

import numpy as np
from model import ADAPTER_SLOTS, BLOCK_TOKENS, END_OF_TEXT, MAX_ROWS, MAX_TOKENS, Floats, Row

MODEL_NAME = "distilgpt2"
MAX_UNFINISHED = 256
MAX_FINISHED = 64


class RefusalError(Exception):
    def __init__(self, status: HTTPStatus, reason: str) -> None:
        super().__init__(reason)
        self.status = status


@dataclass
class Session:
    model: str
    prompt: list[int]
    max_tokens: int
    temperature: float
    seed: int
    adapter: int | None = None  # the slot that `model` meant when the session began
    generated: list[int] = field(default_factory=list)
    blocks: list[int] = field(default_factory=list)
    cached: int = 0  # how many of its tokens have their keys and values in the cache
    finish_reason: str | None = None

    def request(self) -> tuple[object, ...]:
        return self.model, self.prompt, self.max_tokens, self.temperature, self.seed

    def blocks_needed(self) -> int:
        return -(-(len(self.prompt) + self.max_tokens) // BLOCK_TOKENS)

    def uncached_rows(self) -> list[Row]:
        tokens = enumerate((self.prompt + self.generated)[self.cached :], self.cached)
        return [Row(token, position, self.adapter, self.blocks) for position, token in tokens]

    def choose(self, scores: Floats) -> None:
        """The noise depends only on the seed and the position, so it needs no state."""
        noise = np.random.default_rng([self.seed, self.cached]).gumbel(size=len(scores))
        self.generated.append(int(np.argmax(scores + self.temperature * noise)))
        if self.generated[-1] == END_OF_TEXT:
            self.finish_reason = "stop"
        elif len(self.generated) == self.max_tokens:
            self.finish_reason = "length"


@dataclass
class Batch:
    rows: list[Row] = field(default_factory=list)
    choosers: list[Session] = field(default_factory=list)  # one for each of the first rows
    prefilled: int = 0  # how many rows are of prompts


class Scheduler:
    def __init__(self, cache_blocks: int, blob: bytes | None) -> None:
        saved = json.loads(blob) if blob else {"sessions": {}, "adapters": {}}
        self.cache_blocks = cache_blocks
        self.sessions = {key: Session(**fields) for key, fields in saved["sessions"].items()}
        self.adapters: dict[str, int] = saved["adapters"]

    def blob(self) -> bytes:
        sessions = {key: vars(session) for key, session in self.sessions.items()}
        state = {"sessions": sessions, "adapters": self.adapters}
        return json.dumps(state, separators=(",", ":")).encode()

    def unfinished(self) -> list[Session]:
        return [session for session in self.sessions.values() if not session.finish_reason]

    def add(self, key: str, session: Session) -> None:
        """A client that got no answer may send the same request again."""
        if known := self.sessions.get(key):
            if known.request() != session.request():
                raise RefusalError(HTTPStatus.CONFLICT, f"the id {key} has another request")
            return
        room = min(MAX_TOKENS, self.cache_blocks * BLOCK_TOKENS)
        if len(session.prompt) + session.max_tokens > room:
            reason = f"the prompt and max_tokens come to more than {room} tokens"
            raise RefusalError(HTTPStatus.BAD_REQUEST, reason)
        if len(self.unfinished()) >= MAX_UNFINISHED:
            raise RefusalError(HTTPStatus.TOO_MANY_REQUESTS, "the queue is full; try again later")
        if session.model != MODEL_NAME:
            session.adapter = self.adapter_slot(session.model)
        self.sessions[key] = session

    def cancel(self, key: str) -> None:
        if key not in self.sessions:
            raise RefusalError(HTTPStatus.NOT_FOUND, f"there is no completion {key}")
        session = self.sessions[key] = self.sessions.pop(key)  # It is now the newest to finish.
        session.finish_reason = session.finish_reason or "cancelled"

    def adapter_slot(self, name: str) -> int:
        if name not in self.adapters:
            raise RefusalError(HTTPStatus.NOT_FOUND, f"there is no adapter {name}")
        return self.adapters[name]

    def place_adapter(self, name: str) -> int:
        """Sessions keep the version that they began with, so a new one needs an unused slot."""
        used = {session.adapter for session in self.unfinished()}
        used |= {slot for other, slot in self.adapters.items() if other != name}
        free = [slot for slot in range(ADAPTER_SLOTS) if slot not in used]
        if not free:
            reason = f"all {ADAPTER_SLOTS} slots are in use; delete an adapter, or try again later"
            raise RefusalError(HTTPStatus.CONFLICT, reason)
        self.adapters[name] = free[0]
        return free[0]

    def remove_adapter(self, name: str) -> None:
        self.adapter_slot(name)
        del self.adapters[name]

    def admit(self) -> None:
        """In order of arrival, each with all the blocks that it can need."""
        used = {block for session in self.sessions.values() for block in session.blocks}
        for session in self.unfinished():
            if session.blocks:
                continue
            free = [block for block in range(self.cache_blocks) if block not in used]
            if len(free) < session.blocks_needed():
                return
            session.blocks = free[: session.blocks_needed()]
            used.update(session.blocks)

    def plan(self) -> Batch:
        """Sessions that decode come first, and prompts take the rest of the batch, in parts."""
        self.admit()
        batch, others = Batch(), list[Row]()
        running = [session for session in self.unfinished() if session.blocks]
        for session in sorted(running, key=lambda session: not session.generated):
            wanted = session.uncached_rows()
            rows = wanted[: MAX_ROWS - len(batch.rows) - len(others)]
            session.cached += len(rows)
            batch.prefilled += sum(row.position < len(session.prompt) for row in rows)
            if len(rows) == len(wanted):
                batch.rows.append(rows.pop())
                batch.choosers.append(session)
            others += rows
        batch.rows += others
        return batch

    def retire(self) -> list[int]:
        """Returns the blocks that became free. The newest finished sessions can still be read."""
        freed = []
        for key, session in list(self.sessions.items()):
            if session.finish_reason and session.blocks:
                freed += session.blocks
                session.blocks = []
                self.sessions[key] = self.sessions.pop(key)
        finished = [key for key, session in self.sessions.items() if session.finish_reason]
        for key in finished[:-MAX_FINISHED]:
            del self.sessions[key]
        return freed
