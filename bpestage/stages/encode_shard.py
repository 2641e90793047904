"""Encode one shard of a dataset."""

from pathlib import Path

from bpestage.datasets.encoding import DatasetEncoder
from bpestage.digests import digest_file
from bpestage.exchange.token_lists import read_token_list
from bpestage.files import write_json
from bpestage.formats.manifest import file_digest
from bpestage.stages.runner import Stage, check_unchanged, main
from bpestage.tokenizer.tables import read_vocabulary


def run(stage: Stage) -> None:
    encoder, outputs = _encoder(stage), {}
    if stage.settings["parquet"]:
        outputs["parquet"] = stage.folder / "tokens.parquet"
    if stage.settings["flat"]:
        outputs |= {"bin": stage.folder / "tokens.bin", "lengths": stage.folder / "lengths.bin"}
    totals = encoder.write(stage.paths, stage.reading, outputs, stage.threads)
    stage.check_sources(totals.sources)
    shard = {
        "tokenizer": encoder.digest,
        "dtype": encoder.encoder.dtype.name,
        "end_of_text_id": encoder.end_of_text,
        "totals": {"documents": totals.documents, "tokens": totals.tokens, "bytes": totals.bytes},
        "parquet": file_digest(outputs["parquet"], "xxh128") if "parquet" in outputs else None,
    }
    write_json(stage.folder / "shard.json", shard)


def _encoder(stage: Stage) -> DatasetEncoder:
    settings = stage.settings
    if "token_list" in settings:
        path = stage.hints["tokenizer"]
        ids = read_token_list(Path(path))
        check_unchanged(path, settings["token_list"], digest_file(path))
        return DatasetEncoder.of_longest_match(
            ids, {}, f"xxh128:{settings['token_list']}", settings["end_of_text"], False
        )

    vocabulary = read_vocabulary(stage.input("model"))
    options = settings["end_of_text"], settings["allow_special"]
    if settings["encoder"] == "longest_match":
        return DatasetEncoder.of_longest_match(
            vocabulary.ids, vocabulary.specials, vocabulary.digest, *options
        )
    return DatasetEncoder.of_bpe(vocabulary, *options)


if __name__ == "__main__":
    main(run)
