"""Measure a tokenizer, along with its base, plain BPE and the tokenizers in `compare`."""

from pathlib import Path

from bpestage.core.files import read_json, write_json
from bpestage.core.formats.versions import stamped
from bpestage.corpus.batches import Batch
from bpestage.tokenizer.vocabulary_files import read_vocabulary
from bpestage.training.report.evaluation import Contender, evaluate
from bpestage.training.report.sample_file import read_sample
from bpestage.training.report.sampling import draw
from bpestage.workflow.stages.runner import Stage, main


def run(stage: Stage) -> str:
    settings = stage.settings
    contenders = [_contender(settings["name"], "trained", stage.input("model"))]
    if base := stage.optional("base"):
        contenders.append(_contender(settings["base"], "base", base))
    if plain := settings["plain"]:
        learned = read_vocabulary(stage.input("plain")).first(plain["size"])
        vocabulary = learned.with_specials(plain["specials"])
        contenders.append(Contender(plain["name"], "plain", vocabulary))
    for name, folder in zip(settings["compared"], stage.inputs["compared"], strict=True):
        contenders.append(_contender(name, "compared", folder))
    metrics = evaluate(contenders, _samples(stage), settings["held_out"], stage.threads)
    metrics["text"] |= settings["facts"]
    write_json(stage.folder / "metrics.json", stamped("metrics", metrics))
    ratio = metrics["tokenizers"][0]["bytes_per_token"]["overall"]
    return f"{ratio:.2f} bytes per token" if ratio else ""


def _contender(name: str, role: str, folder: Path) -> Contender:
    fields = read_json(folder / "origin.json") if (folder / "origin.json").exists() else {}
    return Contender(name, role, read_vocabulary(folder), fields)


def _samples(stage: Stage) -> dict[str, Batch]:
    """Read each part's sample.

    A part with several sample jobs is drawn again from their outputs.
    """
    found: dict[str, list[Batch]] = {}
    for name, path in zip(stage.settings["parts"], stage.inputs["samples"], strict=True):
        found.setdefault(name, []).append(read_sample(path))
    return {
        name: draw(each, stage.settings["bytes"]) if len(each) > 1 else each[0]
        for name, each in found.items()
    }


if __name__ == "__main__":
    main(run)
