"""Cut a learned vocabulary to one size, and add its special tokens."""

from bpestage.core.files import read_json, write_json
from bpestage.tokenizer.vocabulary_files import read_vocabulary, write_vocabulary
from bpestage.training.phases import finish
from bpestage.workflow.stages.runner import Stage, main


def run(stage: Stage) -> None:
    settings, learned = stage.settings, stage.input("learned")
    vocabulary = finish(read_vocabulary(learned), settings["size"], settings["specials"])
    write_vocabulary(stage.folder, vocabulary)
    # These are the fields of the manifest that an evaluation shows.
    origin = {
        "settings": {"vocab_size": settings["size"], "balance": settings["balance"]},
        "corpus": read_json(learned / "mixture.json"),
    }
    write_json(stage.folder / "origin.json", origin)


if __name__ == "__main__":
    main(run)
