"""Cut a learned vocabulary to one size, and add its special tokens."""

from bpestage.core.files import read_json, write_json
from bpestage.tokenizer.vocabulary_files import read_vocabulary, write_vocabulary
from bpestage.training.phases import Grown, finish
from bpestage.workflow.stages.runner import Stage, main


def run(stage: Stage) -> None:
    settings, learned = stage.settings, stage.input("learned")
    figures = read_json(learned / "learned.json")
    grown = Grown(read_vocabulary(learned), figures["size"], figures["pruned"])
    finished = finish(grown, settings["size"], settings["specials"])
    write_vocabulary(stage.folder, finished.vocabulary)
    # These are the fields of the manifest that only the training knows, or that a report shows.
    origin = {
        "settings": {"vocab_size": finished.size, "balance": settings["balance"]},
        "corpus": figures["corpus"],
        "pruned": finished.pruned,
    }
    write_json(stage.folder / "origin.json", origin)


if __name__ == "__main__":
    main(run)
