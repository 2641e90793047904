"""The tokenizer that a dataset's job names."""

from pathlib import Path

from bpestage.core.digests import digest_file
from bpestage.datasets.encoding import DatasetEncoder
from bpestage.tokenizer.exchange.token_lists import read_token_list
from bpestage.tokenizer.vocabulary_files import read_vocabulary
from bpestage.workflow.stages.runner import Stage, check_unchanged


def encoder_of(stage: Stage) -> DatasetEncoder:
    settings = stage.settings
    if "token_list" in settings:
        path, digest = stage.hints["tokenizer"], settings["token_list"]
        ids = read_token_list(Path(path))
        check_unchanged(path, digest, digest_file(path))
        return DatasetEncoder.of_longest_match(ids, {}, f"xxh128:{digest}", settings, False)

    vocabulary = read_vocabulary(stage.input("model"))
    options = settings, settings["allow_special"]
    if settings["encoder"] == "longest_match":
        return DatasetEncoder.of_longest_match(
            vocabulary.ids, vocabulary.specials, vocabulary.digest, *options
        )
    return DatasetEncoder.of_bpe(vocabulary, *options)
