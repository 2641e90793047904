"""Runs the manual's recipe for new embeddings on SmolLM2. It needs torch and transformers.

python -m scripts.check_embeddings RUSSIAN.txt
"""

import contextlib
import re
import sys
import tempfile
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import bpestage

BASE = "HuggingFaceTB/SmolLM2-135M-Instruct"
ROOT = Path(__file__).absolute().parent.parent


def adapted_by_the_manual(corpus: str) -> tuple:
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/adapting.md").read_text(), re.S)
    folder, names = "results/tokenizers/russian", {}
    with tempfile.TemporaryDirectory() as place, contextlib.chdir(place):
        options = {"extend": f"hf:{BASE}", "add_tokens": 4000, "scripts": ["Cyrillic"]}
        bpestage.train(texts=[corpus], **options).save(folder)
        exec(next(block for block in blocks if "id_map" in block), names)
        return AutoTokenizer.from_pretrained(folder), names["model"]


def main(path: str) -> None:
    russian, english = Path(path).read_text(), (ROOT / "README.md").read_text()[:3000]
    cut = len(russian) * 9 // 10
    old = AutoTokenizer.from_pretrained(BASE), AutoModelForCausalLM.from_pretrained(BASE)
    both = old, adapted_by_the_manual(russian[:cut])
    with torch.no_grad():
        before, after = (m(**t(english, return_tensors="pt")).logits for t, m in both)
    difference = (after[..., : before.shape[-1]] - before).abs().max().item()
    counts = [len(tokenizer(russian[cut:])["input_ids"]) for tokenizer, _ in both]
    print(f"English logits of old tokens differ by at most {difference}")
    print(f"The held-out tenth takes {counts[1]:,} tokens, and took {counts[0]:,}")
    if difference or counts[1] >= counts[0]:
        sys.exit("the adapted model is not as the manual says")


if __name__ == "__main__":
    main(sys.argv[1])
