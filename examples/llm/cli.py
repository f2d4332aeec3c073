"""The options, the model's files and the output that generate.py and reference.py have in common.

There is no model code here, so that each of the two is a check on the other.
"""

import argparse
import itertools
from collections.abc import Callable, Iterator
from pathlib import Path

from huggingface_hub import hf_hub_download, try_to_load_from_cache
from tokenizers import Tokenizer

MODEL = "distilbert/distilgpt2"
MAX_TOKENS = 128
DEFAULT_PROMPT = "The history of"

# Given the weights' file and the prompt, yields the tokens that follow.
Decoder = Callable[[Path, list[int]], Iterator[int]]


def model_file(name: str) -> Path:
    """Downloads a file on first use; later runs need no network."""
    cached = try_to_load_from_cache(MODEL, name)
    return Path(cached if isinstance(cached, str) else hf_hub_download(MODEL, name))


def run(decode: Decoder, description: str) -> None:
    """Prints a line for each token as soon as it is known, then the whole text."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--prompt", default=DEFAULT_PROMPT, help="default: %(default)r")
    parser.add_argument("--tokens", type=int, default=24, help="how many; default: %(default)s")
    options = parser.parse_args()

    tokenizer = Tokenizer.from_file(str(model_file("tokenizer.json"))).compile()
    prompt = list(tokenizer.encode(options.prompt).ids)
    if not 0 < len(prompt) < MAX_TOKENS:
        parser.error(f"the prompt has {len(prompt)} tokens; give 1 to {MAX_TOKENS - 1}")
    if not 0 < options.tokens <= MAX_TOKENS - len(prompt):
        parser.error(f"--tokens must be 1 to {MAX_TOKENS - len(prompt)} with this prompt")

    generated = []
    tokens = decode(model_file("model.safetensors"), prompt)
    for index, token in enumerate(itertools.islice(tokens, options.tokens)):
        generated.append(token)
        print(index, token, repr(tokenizer.decode([token], skip_special_tokens=False)), flush=True)
    print(tokenizer.decode(prompt + generated, skip_special_tokens=False), flush=True)
