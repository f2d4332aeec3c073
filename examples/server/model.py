"""distilgpt2 on the GPU, with a paged KV cache and slots for LoRA adapters. It knows nothing of
pkft, and nothing of sessions."""

import enum
import re
from dataclasses import dataclass
from pathlib import Path

import gpu
import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

Floats = NDArray[np.float32]

# These repeat kernels.cu.
LAYERS = 6
WIDTH = 768
HEADS = 12
BLOCK_TOKENS = 16
MAX_BLOCKS = 64
ADAPTER_RANK = 8
WARP = 32
TILE_ROWS, TILE_COLUMNS = 4, 256
ROW_WORDS = 3 + MAX_BLOCKS

VOCABULARY = 50257
PADDED_VOCABULARY = -(-VOCABULARY // TILE_COLUMNS) * TILE_COLUMNS
END_OF_TEXT = 50256
MAX_TOKENS = MAX_BLOCKS * BLOCK_TOKENS
MAX_ROWS = 32
ADAPTER_SLOTS = 4
LORA_NAME = re.compile(r"(?:.*\.)?h\.([0-5])\.attn\.c_attn\.lora_([AB])\.weight")


class Ending(enum.IntEnum):
    STORE = 0
    STORE_GELU = 1
    ADD = 2


@dataclass(frozen=True)
class Row:
    """One token of one sequence."""

    token: int
    position: int
    adapter: int | None
    blocks: list[int]

    def words(self) -> list[int]:
        adapter = -1 if self.adapter is None else self.adapter
        return [self.token, self.position, adapter, *self.blocks, *[0] * MAX_BLOCKS][:ROW_WORDS]


def words_by_column(words: Floats) -> Floats:
    """In strips, which fit the CPU's cache."""
    columns = np.zeros((WIDTH, PADDED_VOCABULARY), np.float32)
    for start in range(0, VOCABULARY, 64):
        strip = words[start : start + 64]
        columns[:, start : start + len(strip)] = strip.T
    return columns


def load_weights(path: Path) -> dict[str, gpu.Array]:
    weights = {}
    with safetensors.safe_open(path, "numpy") as file:
        for key in sorted(file.keys()):
            name = key.removeprefix("transformer.")
            if not name.endswith(".attn.bias"):  # That is the causal mask.
                values = file.get_tensor(key)
                is_words = name == "wte.weight"
                weights[name] = gpu.Array.of(words_by_column(values) if is_words else values)
    return weights


def parse_adapter(content: bytes, scale: float) -> Floats:
    """From PEFT's adapter_model.safetensors for `c_attn`, to the bytes of a slot."""
    try:
        tensors = safetensors.numpy.load(content)
    except (safetensors.SafetensorError, KeyError) as error:
        raise ValueError(f"the adapter is no safetensors file of NumPy's types: {error}") from error
    down = np.zeros((LAYERS, ADAPTER_RANK, WIDTH), np.float32)
    up = np.zeros((LAYERS, ADAPTER_RANK, 3 * WIDTH), np.float32)
    for name, values in tensors.items():
        if not (match := LORA_NAME.fullmatch(name)):
            raise ValueError(f"{name} is not lora_A or lora_B of a layer's attn.c_attn")
        half, rows = (down, values) if match[2] == "A" else (up, scale * values.T)
        if rows.ndim != 2 or len(rows) > ADAPTER_RANK or rows.shape[1] != half.shape[2]:
            raise ValueError(f"{name} has the shape {values.shape}; the rank may be up to 8")
        if not np.isfinite(rows).all():
            raise ValueError(f"{name} holds a value that is not finite")
        half[int(match[1]), : len(rows)] = rows
    return np.hstack([down.reshape(LAYERS, -1), up.reshape(LAYERS, -1)])


class Model:
    def __init__(self, weights: Path, kernels: Path, cache_blocks: int) -> None:
        gpu.start()
        self.launch = gpu.Module(kernels).launch
        self.weights = load_weights(weights)
        self.cache = gpu.Array((cache_blocks, BLOCK_TOKENS, LAYERS, 2, WIDTH))
        self.adapters = gpu.Array((ADAPTER_SLOTS, LAYERS, ADAPTER_RANK * 4 * WIDTH))
        # What follows lasts only for one step.
        self.rows = gpu.Array((MAX_ROWS, ROW_WORDS), np.int32)
        self.state, self.normal, self.attended = (gpu.Array((MAX_ROWS, WIDTH)) for _ in range(3))
        self.mixed = gpu.Array((MAX_ROWS, 3 * WIDTH))
        self.hidden = gpu.Array((MAX_ROWS, 4 * WIDTH))
        self.scores = gpu.Array((MAX_ROWS, PADDED_VOCABULARY))

    def slot(self, row: Row) -> gpu.Array:
        """The part of the cache that this row writes."""
        return self.cache[row.blocks[row.position // BLOCK_TOKENS]][row.position % BLOCK_TOKENS]

    def start(self, rows: list[Row], scored: int) -> None:
        """Adds the rows to the cache and scores what may follow the first few, without waiting."""
        words, positions = self.weights["wte.weight"], self.weights["wpe.weight"]
        self.rows.upload(np.array([row.words() for row in rows], np.int32))
        arguments = self.state, self.rows, words, PADDED_VOCABULARY, positions
        self.launch("embed", (len(rows), 1), 256, *arguments)
        for layer in range(LAYERS):
            self.attention(layer, len(rows), any(row.adapter is not None for row in rows))
            self.perceptron(layer, len(rows))
        if scored:
            self.normalize("ln_f", scored)
            self.project(self.scores, self.normal, "wte", scored, Ending.STORE)

    def finish(self, scored: int) -> Floats:
        return self.scores.download(scored)[:, :VOCABULARY]

    def attention(self, layer: int, count: int, has_adapters: bool) -> None:
        self.normalize(f"h.{layer}.ln_1", count)
        self.project(self.mixed, self.normal, f"h.{layer}.attn.c_attn", count, Ending.STORE)
        if has_adapters:
            arguments = self.mixed, self.normal, self.rows, self.adapters, layer
            self.launch("adapt", (count, 1), ADAPTER_RANK * WARP, *arguments)
        self.launch("remember", (count, 1), 256, self.cache, self.mixed, self.rows, layer)
        arguments = self.attended, self.mixed, self.cache, self.rows, layer
        self.launch("attend", (count, HEADS), WARP, *arguments)
        self.project(self.state, self.attended, f"h.{layer}.attn.c_proj", count, Ending.ADD)

    def perceptron(self, layer: int, count: int) -> None:
        self.normalize(f"h.{layer}.ln_2", count)
        self.project(self.hidden, self.normal, f"h.{layer}.mlp.c_fc", count, Ending.STORE_GELU)
        self.project(self.state, self.hidden, f"h.{layer}.mlp.c_proj", count, Ending.ADD)

    def normalize(self, name: str, count: int) -> None:
        gain, bias = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        self.launch("normalize", (count, 1), WARP, self.normal, self.state, gain, bias)

    def project(self, out: gpu.Array, x: gpu.Array, name: str, count: int, ending: Ending) -> None:
        weights, bias = self.weights[f"{name}.weight"], self.weights.get(f"{name}.bias")
        inputs, outputs = weights.shape
        grid = outputs // TILE_COLUMNS, -(-count // TILE_ROWS)
        self.launch("project", grid, WARP, out, x, weights, bias, count, inputs, outputs, ending)
