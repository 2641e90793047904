"""Copy a tokenizer from outside into the store, as our tables."""

from bpestage.core.digests import digest_file
from bpestage.exchange.model_folder import read_model
from bpestage.exchange.reference import Reference
from bpestage.tokenizer.vocabulary_files import write_vocabulary
from bpestage.workflow.stages.runner import Stage, check_unchanged, main


def run(stage: Stage) -> None:
    def check() -> None:
        for path, planned in stage.hints["files"]:
            check_unchanged(path, planned, digest_file(path))

    check()
    vocabulary = read_model(Reference.of(stage.hints["reference"])).keeping({})
    check()
    write_vocabulary(stage.folder, vocabulary)


if __name__ == "__main__":
    main(run)
