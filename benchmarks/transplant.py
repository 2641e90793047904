"""How well a model predicts held-out text right after a transplant, for each way to start a row."""

import json
import re
import tempfile
from pathlib import Path

import bpestage
from benchmarks.measure import BPESTAGE, HERE, corpus, process
from bpestage.adapting.transplant.spec import TransplantSpec
from bpestage.core.options import options_of

MODELS = ["HuggingFaceTB/SmolLM2-135M-Instruct", "distilbert/distilgpt2", "EleutherAI/pythia-70m"]
INITS = options_of(TransplantSpec)["init"].kind.names
TORCH_PYTHON = HERE.parent / ".venv-torch/bin/python"
N_PASSAGES, PASSAGE_CHARACTERS, N_ADDED = 24, 500, 4000


def run() -> None:
    lines = corpus("multi.txt").read_text(errors="replace").splitlines(keepends=True)
    russian = "".join(line for line in lines if re.search("[\u0430-\u044f]{4}", line))
    code = corpus("cpp.txt").read_bytes()[: 1 << 24].decode(errors="replace")
    print(f"\n## Transplants\n\n| Model | Text | Tokens saved | Original | {' | '.join(INITS)} |")
    print("|---" * (4 + len(INITS)) + "|")
    for model in MODELS:
        for name, text in [("Russian", russian), ("C++", code)]:
            with tempfile.TemporaryDirectory() as folder:
                figures = _measure(model, text, Path(folder))
            print(f"| {model.partition('/')[2]} | {name} | {' | '.join(figures)} |", flush=True)


def _measure(model: str, text: str, folder: Path) -> list[str]:
    cut = len(text) * 9 // 10
    starts = range(cut, len(text), (len(text) - cut) // N_PASSAGES + 1)
    passages = [text[start : start + PASSAGE_CHARACTERS] for start in starts]
    (folder / "passages.json").write_text(json.dumps(passages))
    old = bpestage.load(f"hf:{model}")
    new = bpestage.train(texts=[text[:cut]], extend=old, add_tokens=N_ADDED)
    new.save(folder / "tokenizer")
    for init in INITS:
        arguments = [f"hf:{model}", folder / "tokenizer", "-o", folder / init, "--init", init]
        process([*BPESTAGE, "transplant", *arguments])
    scorer = [TORCH_PYTHON, "-P", HERE / "bits_per_byte.py"]
    names = [model, *(folder / init for init in INITS)]
    bits = [float(process([*scorer, name, folder / "passages.json"]).output) for name in names]
    saved = 1 - new.count(text[cut:]) / old.count(text[cut:])
    return [f"{saved:.0%}", *(f"{each:.3f}" for each in bits)]
