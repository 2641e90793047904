"""Prints a language model's bits per byte on each file of passages. It runs in .venv-torch.

python bits_per_byte.py MODEL PASSAGES.json...
"""

import json
import math
import sys
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, PreTrainedTokenizerFast


def main(name: str, *paths: str) -> None:
    # AutoTokenizer would drop the split of digits with which SmolLM2 was trained.
    tokenizer = PreTrainedTokenizerFast.from_pretrained(name)
    model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    for path in paths:
        texts, nats = json.loads(Path(path).read_text()), 0.0
        for text in texts:
            ids = torch.tensor([[tokenizer.eos_token_id, *tokenizer(text).input_ids]])
            with torch.no_grad():
                nats += model(ids, labels=ids).loss.item() * (ids.shape[1] - 1)
        print(nats / math.log(2) / sum(len(text.encode()) for text in texts))


if __name__ == "__main__":
    main(*sys.argv[1:])
