"""on_cpu.py FILE: for each [prompt, tokens, adapter's file or null] in the JSON file, prints what
examples/llm/reference.py would choose in the place of each token. Adapters are merged."""

import json
import sys
from pathlib import Path

import cli
import reference
from safetensors.numpy import load_file
from tokenizers import Tokenizer


def merged(weights, adapter_file):
    adapter = load_file(adapter_file) if adapter_file else {}
    weights = dict(weights)
    for name in (name for name in adapter if "lora_A" in name):
        target = name.partition("transformer.")[2].replace("lora_A.", "")
        weights[target] = weights[target] + (adapter[name.replace("_A", "_B")] @ adapter[name]).T
    return weights


def choices(model, prompt, tokens):
    """Attention is causal, so one pass scores every position."""
    text = prompt + tokens[:-1]
    x = model.weights["wte.weight"][text] + model.weights["wpe.weight"][: len(text)]
    for index in range(reference.LAYER_COUNT):
        x = model.layer(f"h.{index}", x)
    ends = model.normalize("ln_f", x)[len(prompt) - 1 :]
    return (model.weights["wte.weight"] @ ends.T).argmax(axis=0).tolist()


tokenizer = Tokenizer.from_file(str(cli.model_file("tokenizer.json"))).compile()
model = reference.Reference(cli.model_file("model.safetensors"))
base, results = model.weights, []
for prompt, tokens, adapter_file in json.loads(Path(sys.argv[1]).read_text()):
    model.weights = merged(base, adapter_file)
    results.append(choices(model, list(tokenizer.encode(prompt).ids), tokens))
print(json.dumps(results))
