"""An ordinary PyTorch program: a small transformer with seeded weights, which decodes with a KV
cache or is trained. It prints one line a step, which depends on every step before."""

import argparse
import functools
import hashlib
import itertools
import os
import signal
import sys
import time

import torch
from torch import nn

TOKENS, WIDTH, HEADS, LAYERS, CONTEXT = 512, 128, 4, 2, 128
NO_GPU = 77
WARM_UP_SECONDS = 2


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.project = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH))
        self.merge = nn.Linear(WIDTH, WIDTH)
        self.feed = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(), nn.Linear(4 * WIDTH, WIDTH)
        )

    def forward(self, x, start, cache):
        batch, length, _ = x.shape
        end = start + length
        query, key, value = self.project(x).view(batch, length, 3, HEADS, -1).permute(2, 0, 3, 1, 4)
        if cache is not None:
            cache[0, :, :, start:end], cache[1, :, :, start:end] = key, value
            key, value = cache[:, :, :, :end]
        future = torch.ones(length, end, dtype=torch.bool, device=x.device).triu(start + 1)
        scores = (query @ key.mT / query.shape[-1] ** 0.5).masked_fill(future, -torch.inf)
        x = x + self.merge((scores.softmax(-1) @ value).transpose(1, 2).flatten(2))
        return x + self.feed(x)


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.tokens = nn.Embedding(TOKENS, WIDTH)
        self.places = nn.Parameter(torch.randn(CONTEXT, WIDTH))
        self.blocks = nn.ModuleList(Block() for _ in range(LAYERS))
        self.head = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, TOKENS))

    def forward(self, tokens, start=0, caches=(None,) * LAYERS):
        x = self.tokens(tokens) + self.places[start : start + tokens.shape[1]]
        for block, cache in zip(self.blocks, caches, strict=True):
            x = block(x, start, cache)
        return self.head(x)


def digest(tensor):
    return hashlib.sha256(repr(tensor.detach().cpu().tolist()).encode()).hexdigest()[:16]


@torch.no_grad()
def decode(model, device, steps):
    caches = torch.zeros(LAYERS, 2, 1, HEADS, CONTEXT, WIDTH // HEADS, device=device)
    tokens, start = torch.randint(TOKENS, (1, 8)).to(device), 0
    for _ in range(steps):
        logits = model(tokens, start, caches)[:, -1:]
        start += tokens.shape[1]
        tokens = logits.argmax(-1)
        yield f"token {tokens.item()} logits {digest(logits)}"


def train(model, device, steps):
    """It learns to count upwards."""
    optimiser = torch.optim.AdamW(model.parameters(), lr=1e-3)
    for _ in range(steps):
        text = ((torch.randint(TOKENS, (8, 1)) + torch.arange(33)) % TOKENS).to(device)
        loss = nn.functional.cross_entropy(model(text[:, :-1]).flatten(0, 1), text[:, 1:].flatten())
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        yield f"loss {loss.item()!r} weights {digest(model.places[0])}"


def steps_per_second(task, seconds):
    """It repeats the task. The first seconds, with a first epoch in them, do not count."""
    steps = (line for _ in itertools.count() for line in task())
    for length in (WARM_UP_SECONDS, seconds):
        next(steps)
        start, count = time.monotonic(), 0
        while (elapsed := time.monotonic() - start) < length:
            next(steps)
            count += 1
    return count / elapsed


def main():
    tasks = {"decode": decode, "train": train}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=tasks)
    parser.add_argument("--steps", type=int, required=True)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--seconds", type=float, help="print only the steps in a second")
    options = parser.parse_args()
    os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"
    if options.device == "cuda" and not torch.cuda.is_available():
        return NO_GPU

    torch.use_deterministic_algorithms(True)
    torch.manual_seed(1)
    model = Model().to(options.device)
    task = functools.partial(tasks[options.task], model, options.device, options.steps)
    if options.seconds:
        print(steps_per_second(task, options.seconds))
        return 0
    for step, line in enumerate(task(), 1):
        print(step, line, flush=True)
        # Here TEST_HOLD is the step after which to wait for the kill.
        while os.environ.get("TEST_HOLD") == str(step):
            signal.pause()
    return 0


if __name__ == "__main__":
    sys.exit(main())
