"""How well a model predicts held-out text after a transplant, before and after tuning."""

import json
import re
import tempfile
from pathlib import Path

import bpestage
from benchmarks.measure import HERE, corpus, process
from bpestage.adapting.transplant.spec import TransplantSpec
from bpestage.core.options import options_of

SMOL, PYTHIA = "HuggingFaceTB/SmolLM2-135M-Instruct", "EleutherAI/pythia-70m"
INITS = options_of(TransplantSpec)["init"].kind.names
TORCH_PYTHON = HERE.parent / ".venv-torch/bin/python"
N_PASSAGES, PASSAGE_CHARACTERS, N_ADDED = 24, 500, 4000


def run() -> None:
    columns = ["Tokens saved", "Original", *INITS, "Tuned", "English, tuned"]
    print(f"\n## Transplants\n\n| Model | Text | {' | '.join(columns)} |")
    print("|---" * (2 + len(columns)) + "|")
    for model in (SMOL, PYTHIA):
        for name in ("Russian", "C++"):
            measure(model, name)


def measure(model: str, name: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        figures = _figures(model, _text(name), Path(folder))
    print(f"| {model.partition('/')[2]} | {name} | {' | '.join(figures)} |", flush=True)


def _text(name: str) -> str:
    if name == "C++":
        return corpus("cpp.txt").read_bytes()[: 1 << 24].decode(errors="replace")
    lines = corpus("multi.txt").read_text(errors="replace").splitlines(keepends=True)
    return "".join(line for line in lines if re.search("[\u0430-\u044f]{4}", line))


def _figures(model: str, text: str, folder: Path) -> list[str]:
    cut = len(text) * 9 // 10
    own = _write_passages(text, folder / "own.json")
    english = _write_passages(corpus("english.txt").read_text(), folder / "english.json")
    (folder / "text.txt").write_text(text[:cut])
    old = bpestage.load(f"hf:{model}")
    new = bpestage.train(texts=[text[:cut]], extend=old, add_tokens=N_ADDED)
    new.save(folder / "tokenizer")

    def transplanted(name: str, *flags: object) -> Path:
        arguments = [f"hf:{model}", folder / "tokenizer", "-o", folder / name, *flags]
        process([TORCH_PYTHON, "-P", "-m", "bpestage", "transplant", *arguments])
        return folder / name

    before, english_before = _bits(model, own, english)
    untuned = [_bits(transplanted(init, "--init", init), own)[0] for init in INITS]
    after, english_after = _bits(transplanted("tuned", "--tune", folder / "text.txt"), own, english)
    return [
        f"{1 - new.count(text[cut:]) / old.count(text[cut:]):.0%}",
        *(f"{each:.3f}" for each in (before, *untuned, after)),
        f"{english_after / english_before - 1:+.1%}",
    ]


def _write_passages(text: str, path: Path) -> Path:
    """Write evenly spaced passages from the text's last tenth."""
    cut = len(text) * 9 // 10
    starts = range(cut, len(text), (len(text) - cut) // N_PASSAGES + 1)
    path.write_text(json.dumps([text[start : start + PASSAGE_CHARACTERS] for start in starts]))
    return path


def _bits(model: str | Path, *passages: Path) -> list[float]:
    done = process([TORCH_PYTHON, "-P", HERE / "bits_per_byte.py", model, *passages])
    return list(map(float, done.output.split()))
