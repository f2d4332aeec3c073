#!/usr/bin/env python3
"""Generates text with distilgpt2 in plain NumPy, as a check on generate.py.

It has no KV cache: each token comes from a pass over the whole text so far, in double precision.
"""

from collections.abc import Iterator
from pathlib import Path

import cli
import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

Matrix = NDArray[np.float64]

LAYER_COUNT = 6
HEAD_COUNT = 12


def gelu(x: Matrix) -> Matrix:
    return np.asarray(0.5 * x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3))))


def causal_attention(queries: Matrix, keys: Matrix, values: Matrix) -> Matrix:
    """One head; each argument has a row per token."""
    length, width = queries.shape
    scores = np.where(np.tri(length, dtype=bool), queries @ keys.T / np.sqrt(width), -np.inf)
    shares = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.asarray(shares / shares.sum(axis=1, keepdims=True) @ values)


class Reference:
    def __init__(self, path: Path) -> None:
        self.weights: dict[str, Matrix] = {
            name.removeprefix("transformer."): array.astype(np.float64)
            for name, array in load_file(path).items()
        }

    def normalize(self, name: str, x: Matrix) -> Matrix:
        unit = (x - x.mean(axis=1, keepdims=True)) / np.sqrt(x.var(axis=1, keepdims=True) + 1e-5)
        return np.asarray(unit * self.weights[f"{name}.weight"] + self.weights[f"{name}.bias"])

    def project(self, name: str, x: Matrix) -> Matrix:
        return x @ self.weights[f"{name}.weight"] + self.weights[f"{name}.bias"]

    def layer(self, name: str, x: Matrix) -> Matrix:
        mixed = self.project(f"{name}.attn.c_attn", self.normalize(f"{name}.ln_1", x))
        parts = np.hsplit(mixed, 3 * HEAD_COUNT)
        heads = [causal_attention(*parts[head::HEAD_COUNT]) for head in range(HEAD_COUNT)]
        x = x + self.project(f"{name}.attn.c_proj", np.hstack(heads))
        hidden = gelu(self.project(f"{name}.mlp.c_fc", self.normalize(f"{name}.ln_2", x)))
        return x + self.project(f"{name}.mlp.c_proj", hidden)

    def logits(self, text: list[int]) -> Matrix:
        """Scores every token as the one that follows the text."""
        x = self.weights["wte.weight"][text] + self.weights["wpe.weight"][: len(text)]
        for index in range(LAYER_COUNT):
            x = self.layer(f"h.{index}", x)
        return np.asarray(self.weights["wte.weight"] @ self.normalize("ln_f", x)[-1])


def decode(weights: Path, prompt: list[int]) -> Iterator[int]:
    model = Reference(weights)
    text = list(prompt)
    while True:
        text.append(int(model.logits(text).argmax()))
        yield text[-1]


if __name__ == "__main__":
    cli.run(decode, "Generate text greedily with distilgpt2 on the CPU, in NumPy.")
