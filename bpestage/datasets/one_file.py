"""Encodes a corpus into a single file, or only counts its tokens."""

import shutil
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bpestage.core.digests import DigestingFile
from bpestage.corpus.traversal import Traversal
from bpestage.datasets.encoded import Encoded
from bpestage.datasets.encoding import DatasetEncoder
from bpestage.datasets.figures import added_up, noting
from bpestage.datasets.parquet_writer.side_columns import SourceColumn
from bpestage.datasets.parquet_writer.writer import TokenParquetWriter, check_fits_a_row


def count_tokens(encoder: DatasetEncoder, traversal: Traversal) -> dict[str, Any]:
    def count(_: int, encoded: Iterator[Encoded]) -> dict[str, Any]:
        deque(noting(encoded, figures := dict[str, Any]()), maxlen=0)
        return figures

    return added_up(encoder.encode_pieces(traversal, count), encoder.has_labels)


def write_one_file(path: Path, encoder: DatasetEncoder, traversal: Traversal) -> dict[str, Any]:
    """Write the documents to a .bin or .parquet file. Returns the dataset's figures.

    Each piece goes to a file of its own, which is appended as soon as its turn has come.
    """
    is_flat, is_alone = path.suffix == ".bin", len(traversal.pieces) == 1

    def table_in(file: Any) -> TokenParquetWriter:
        return TokenParquetWriter(
            file, encoder.dtype, encoder.n_ids, encoder.digest, SourceColumn()
        )

    def write(file: Any, encoded: Iterator[Encoded]) -> dict[str, Any]:
        encoded = noting(encoded, figures := dict[str, Any]())
        if is_flat:
            file.writelines(each.tokens.values.data for each in encoded)
            return figures
        table = table_in(file)
        for each in encoded:
            if len(each.lengths):
                check_fits_a_row(each.lengths[0], each.batch.place(0))
            each.add_to(table)
        table.close()
        return figures

    def write_apart(number: int, encoded: Iterator[Encoded]) -> dict[str, Any]:
        with open(own := path.with_name(f"piece-{number}"), "wb") as file:
            return write(file, encoded) | {"file": own}

    def append(figures: dict[str, Any]) -> None:
        with open(figures["file"], "rb") as file:
            if joined:
                joined.append_file(file)
            else:
                shutil.copyfileobj(file, whole, 1 << 18)
        figures["file"].unlink()

    with open(path, "wb") as raw:
        whole: Any = DigestingFile(raw)
        joined = None if is_flat or is_alone else table_in(whole)
        if is_alone:
            pieces = encoder.encode_pieces(traversal, lambda _, encoded: write(whole, encoded))
        else:
            pieces = encoder.encode_pieces(traversal, write_apart, append)
        if joined:
            joined.close()
    figures: dict[str, Any] = {"tokenizer": encoder.digest, "dtype": encoder.dtype.name}
    figures |= added_up(pieces, has_chats=False) | {"frame": encoder.frame_ids}
    return {**figures, "skipped_files": traversal.skipped_files, "files": {path.name: whole.digest}}
