"""Learn a tokenizer's merges from its counts, and for superwords from its text too."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from bpestage.core.budget import Budget
from bpestage.core.files import write_json
from bpestage.corpus.batches import Batch, Cuts
from bpestage.corpus.options import Reading
from bpestage.corpus.reader import Reader
from bpestage.corpus.sources import Sources
from bpestage.text.counts.counts_file import read_counts, read_left_out
from bpestage.tokenizer.vocabulary_files import read_vocabulary, write_vocabulary
from bpestage.training.design.layout_yaml import read_layout
from bpestage.training.learning import Learning
from bpestage.training.mixture import Mixture, Part
from bpestage.training.phases import grow
from bpestage.training.portions import Portion
from bpestage.workflow.stages.runner import Stage, check_all_unchanged, main


def run(stage: Stage) -> None:
    learning, budget = Learning.of_json(stage.settings["learning"]), Budget(**stage.hints["budget"])
    parts = list(map(partial(_part, stage), stage.settings["parts"], stage.inputs["counts"]))
    corpus = Mixture(parts, learning.balance, budget, stage.threads)
    base, layout = stage.optional("base"), stage.optional("layout")
    grown = grow(
        corpus,
        learning,
        budget,
        base=read_vocabulary(base) if base else None,
        layout=read_layout(layout) if layout else None,
    )
    write_vocabulary(stage.folder, grown.vocabulary)
    figures = {"size": grown.size, "pruned": grown.pruned, "corpus": corpus.described()}
    write_json(stage.folder / "learned.json", figures)


def _part(stage: Stage, settings: dict[str, Any], path: Path) -> Part:
    def read(cuts: Cuts) -> Iterator[Batch]:
        for shard, sources in zip(settings["shards"], stage.hints["shards"][name], strict=True):
            reader = Reader(cuts, Reading(**shard["reading"]))
            yield from reader.batches(Sources(sources))
            check_all_unchanged(Sources(sources), reader.sources)

    name, counts = settings["name"], read_counts(path)
    if "fit_mb" in stage.settings:  # The file has the commonest pre-tokens first.
        cells = Budget(stage.settings["fit_mb"]).max_cells
        counts = counts.first_cells(cells // len(stage.inputs["counts"]))
    return Part(name, Portion(*settings["portion"]), counts, read, read_left_out(path))


if __name__ == "__main__":
    main(run)
