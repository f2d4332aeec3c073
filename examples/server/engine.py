"""The server's loop, and every call to pkft but the first and the last.

Each step ends with a commit, and nobody hears of a step before it is durable. So whatever a client
has been told, a standby knows too.
"""

import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import NamedTuple

import pkft
from model import Floats, Model
from scheduler import MODEL_NAME, Batch, RefusalError, Scheduler

Change = Callable[[], None]

IDLE_SECONDS = 0.1  # how long an idle server may take to notice stop()


class Progress(NamedTuple):
    model: str
    prompt_tokens: int
    generated: list[int]
    finish_reason: str | None


@dataclass(frozen=True)
class View:
    """What clients may know."""

    status: dict[str, object]
    sessions: dict[str, Progress]
    answers: list[Future[None]] = field(default_factory=list)


def protect_and_resume(run: pkft.Run, model: Model) -> pkft.Resumed | None:
    """A standby stays in here until it takes over."""
    run.protect_state("weights", model.weights, pkft.Kind.IMMUTABLE, tag=MODEL_NAME)
    for name, pool in ("cache", model.cache), ("adapters", model.adapters):
        run.protect(name, pool, pkft.Kind.DECLARED, tag=MODEL_NAME, block_bytes=pool[0].nbytes)
    resumed = run.resume()
    if not resumed:
        run.discard(model.cache)
        run.discard(model.adapters)
    return resumed


class Engine:
    """serve() owns the GPU and the scheduler. Other threads use submit() and watch()."""

    def __init__(self, model: Model, run: pkft.Run | None) -> None:
        self.model, self.run = model, run
        self.resumed = protect_and_resume(run, model) if run else None
        self.step, blob = self.resumed or (0, None)
        self.scheduler = Scheduler(model.cache.shape[0], blob)
        self.prefilled = self.decoded = 0
        self.is_stopping = False
        self.requests = queue.SimpleQueue[tuple[Change, Future[None]]]()
        self.view = self.look([])
        self.view_changed = threading.Condition()
        self.unpublished: View | None = None
        if not self.resumed:
            self.commit([])  # A standby can follow a run once that has a step.
            self.publish()

    def submit(self, change: Change) -> Future[None]:
        """The change is made between two steps. The result comes once that is durable."""
        answer = Future[None]()
        self.requests.put((change, answer))
        return answer

    def watch(self, is_enough: Callable[[View], bool], timeout: float) -> View:
        with self.view_changed:
            self.view_changed.wait_for(lambda: is_enough(self.view), timeout)
            return self.view

    def stop(self) -> None:
        self.is_stopping = True

    def load_adapter(self, name: str, values: Floats) -> None:
        """pkft sees copies by itself, so this needs no touch."""
        self.model.adapters[self.scheduler.place_adapter(name)].upload(values)

    def serve(self) -> None:
        while not self.is_stopping:
            is_idle = not self.scheduler.unfinished()
            if is_idle:
                self.publish()
            answers = self.make_changes(wait=is_idle)
            if is_idle and not answers:
                continue
            self.free_blocks()
            batch = self.scheduler.plan()
            self.start(batch)
            self.publish()  # The last step reaches storage while the GPU works on this one.
            self.finish(batch)
            self.free_blocks()
            self.commit(answers)
        self.publish()

    def make_changes(self, wait: bool) -> list[Future[None]]:
        answers: list[Future[None]] = []
        while (wait and not answers) or not self.requests.empty():
            try:
                change, answer = self.requests.get(timeout=IDLE_SECONDS)
                change()
            except queue.Empty:
                break
            except RefusalError as refusal:
                answer.set_exception(refusal)
            else:
                answers.append(answer)
        return answers

    def start(self, batch: Batch) -> None:
        if not batch.rows:
            return
        if self.run:
            for row in batch.rows:
                self.run.touch(self.model.slot(row))
        self.model.start(batch.rows, len(batch.choosers))
        self.prefilled += batch.prefilled
        self.decoded += len(batch.rows) - batch.prefilled

    def finish(self, batch: Batch) -> None:
        if batch.choosers:
            all_scores = self.model.finish(len(batch.choosers))
            for session, scores in zip(batch.choosers, all_scores, strict=True):
                session.choose(scores)

    def free_blocks(self) -> None:
        for block in self.scheduler.retire():
            if self.run:
                self.run.discard(self.model.cache[block])

    def commit(self, answers: list[Future[None]]) -> None:
        self.step += 1
        if self.run:
            self.run.commit(self.step, self.scheduler.blob())
        self.unpublished = self.look(answers)

    def publish(self) -> None:
        if not self.unpublished:
            return
        if self.run:
            self.run.wait(self.step)
        with self.view_changed:
            self.view, self.unpublished = self.unpublished, None
            self.view_changed.notify_all()
        for answer in self.view.answers:
            answer.set_result(None)

    def look(self, answers: list[Future[None]]) -> View:
        sessions = self.scheduler.sessions
        status: dict[str, object] = {
            "step": self.step,
            "resumed_step": self.resumed.step if self.resumed else None,
            "prefilled_tokens": self.prefilled,
            "decoded_tokens": self.decoded,
            "unfinished": len(self.scheduler.unfinished()),
            "used_blocks": sum(len(session.blocks) for session in sessions.values()),
            "adapters": sorted(self.scheduler.adapters),
        }
        progress = {
            key: Progress(s.model, len(s.prompt), list(s.generated), s.finish_reason)
            for key, s in sessions.items()
        }
        return View(status, progress, answers)
