#!/usr/bin/env python3
"""Generates text with distilgpt2 on tinygrad, with a KV cache on the GPU.

One step decodes one token. TinyJit records it once and replays it as CUDA graphs.
"""

import itertools
import os
from collections.abc import Iterator
from pathlib import Path

# tinygrad reads these when it is imported. Without DEV it prefers a back end that bypasses the
# CUDA driver; without PARALLEL=0 it starts a pool of compiler processes.
os.environ.setdefault("DEV", "CUDA")
os.environ.setdefault("PARALLEL", "0")

import cli
import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file
from tinygrad import Device, Tensor, TinyJit, UOp

Array = NDArray[np.float32]
Weights = dict[str, Array]

LAYERS = 6
HEADS = 12
HEAD_WIDTH = 64
WIDTH = HEADS * HEAD_WIDTH
VOCABULARY = 50257
# 50257 has no small factor, so tinygrad would give each of its rows a block of one thread.
PADDED_VOCABULARY = 50304


def upload(array: Array) -> Tensor:
    tensor = Tensor(np.ascontiguousarray(array)).realize()
    # Lets the next upload reuse this one's pinned staging buffer.
    Device.default.synchronize()
    return tensor


class Linear:
    def __init__(self, rows: Array, bias: Array) -> None:
        self.rows, self.bias = upload(rows), upload(bias)

    @classmethod
    def load(cls, weights: Weights, name: str) -> "Linear":
        # The file has a column per output; a row per output is read in order.
        return cls(weights[f"{name}.weight"].T, weights[f"{name}.bias"])

    def __call__(self, x: Tensor) -> Tensor:
        # Otherwise tinygrad recomputes x for every row.
        return (x.contiguous() * self.rows).sum(axis=1) + self.bias


class LayerNorm:
    def __init__(self, weights: Weights, name: str) -> None:
        self.gain, self.bias = upload(weights[f"{name}.weight"]), upload(weights[f"{name}.bias"])

    def __call__(self, x: Tensor) -> Tensor:
        return x.layernorm() * self.gain + self.bias


class Attention:
    def __init__(self, weights: Weights, name: str) -> None:
        self.inputs = Linear.load(weights, f"{name}.c_attn")
        self.output = Linear.load(weights, f"{name}.c_proj")
        # A token's key and value lie together, so a step writes one short range.
        self.cache = Tensor.zeros(cli.MAX_TOKENS, 2, HEADS, HEAD_WIDTH).contiguous().realize()

    def __call__(self, x: Tensor, position: UOp) -> Tensor:
        mixed = self.inputs(x).contiguous().reshape(1, 3, HEADS, HEAD_WIDTH)
        self.cache[position : position + 1].assign(mixed[:, 1:]).realize()
        seen = self.cache[: position + 1]
        query, keys, values = (t.transpose(0, 1) for t in (mixed[:, 0], seen[:, 0], seen[:, 1]))
        return self.output(query.scaled_dot_product_attention(keys, values).reshape(WIDTH))


class Block:
    def __init__(self, weights: Weights, name: str) -> None:
        self.attention_norm = LayerNorm(weights, f"{name}.ln_1")
        self.attention = Attention(weights, f"{name}.attn")
        self.mlp_norm = LayerNorm(weights, f"{name}.ln_2")
        self.expand = Linear.load(weights, f"{name}.mlp.c_fc")
        self.contract = Linear.load(weights, f"{name}.mlp.c_proj")

    def __call__(self, x: Tensor, position: UOp) -> Tensor:
        x = (x + self.attention(self.attention_norm(x), position)).contiguous()
        return (x + self.contract(self.expand(self.mlp_norm(x)).gelu())).realize()


class GPT2:
    def __init__(self, weights: Weights) -> None:
        # The embeddings double as the output layer, whose bias rules out the padding.
        padding = (0, PADDED_VOCABULARY - VOCABULARY)
        self.words = Linear(
            np.pad(weights["transformer.wte.weight"], (padding, (0, 0))),
            np.pad(np.zeros(VOCABULARY, np.float32), padding, constant_values=-np.inf),
        )
        self.positions = upload(weights["transformer.wpe.weight"][: cli.MAX_TOKENS])
        self.blocks = [Block(weights, f"transformer.h.{index}") for index in range(LAYERS)]
        self.final_norm = LayerNorm(weights, "transformer.ln_f")
        self.jitted_step = TinyJit(self.step)

    def step(self, token: UOp, position: UOp) -> Tensor:
        embedding = self.words.rows[token : token + 1] + self.positions[position : position + 1]
        x = embedding.reshape(WIDTH).realize()
        for block in self.blocks:
            x = block(x, position)
        return self.words(self.final_norm(x)).contiguous().argmax().realize()

    def next_token(self, token: int, position: int) -> int:
        """Adds a token to the cache, and returns the likeliest one after it."""
        best = self.jitted_step(
            UOp.variable("token", 0, VOCABULARY - 1).bind(token),
            UOp.variable("position", 0, cli.MAX_TOKENS - 1).bind(position),
        )
        return int(best.item())


def decode(weights: Path, prompt: list[int]) -> Iterator[int]:
    model = GPT2(load_file(weights))
    for position, token in enumerate(prompt[:-1]):
        model.next_token(token, position)
    token = prompt[-1]
    for position in itertools.count(len(prompt) - 1):
        token = model.next_token(token, position)
        yield token


if __name__ == "__main__":
    cli.run(decode, "Generate text greedily with distilgpt2 on tinygrad.")
