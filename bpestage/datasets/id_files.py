"""Reads stored IDs back, a portion at a time."""

import re
from collections.abc import Container, Iterator
from pathlib import Path

import numpy as np

from bpestage.core.arrays import Array
from bpestage.core.errors import InputError
from bpestage.core.formats.manifest import dataset_holding
from bpestage.core.strings import STANDARD_INPUT, display_name, read_text, whole_number
from bpestage.datasets import llmc

_PORTION = 1 << 22
_NO_ANCESTOR = ", and which is no compatible ancestor of this tokenizer"


def read_ids(
    arguments: list[str], dtype: np.dtype, digests: Container[str]
) -> Iterator[tuple[str, int, Array]]:
    """Yield (origin, position, IDs) for each portion. An argument is a file, or literal IDs.

    A dataset is refused unless its tokenizer's digest is among `digests`. `dtype` is for a flat
    file that has no manifest.
    """
    for argument in arguments:
        origin, position = display_name(argument), 0
        if argument.endswith(".bin"):
            described = dataset_holding(Path(argument))
            if described and described["tokenizer"]["digest"] not in digests:
                raise InputError(
                    f"{argument}: it was encoded with another tokenizer, which its manifest calls"
                    f" {described['tokenizer']['name']}{_NO_ANCESTOR}"
                )
            portions = _flat(Path(argument), np.dtype(described["dtype"]) if described else dtype)
        elif argument.endswith(".parquet"):
            portions = _parquet(argument, digests)
        elif argument != STANDARD_INPUT and re.fullmatch(r"[-\d\s,\[\]]*", argument):
            origin, portions = "the command line", _numbers(argument, "the command line")
        else:
            portions = _numbers(read_text(argument), origin)
        for ids in portions:
            yield origin, position, ids
            position += len(ids)


def _flat(path: Path, dtype: np.dtype) -> Iterator[Array]:
    if path.stat().st_size % dtype.itemsize:
        raise InputError(
            f"{path}: its size is no multiple of {dtype.itemsize}, so it is cut or not {dtype}"
        )
    with open(path, "rb") as file:
        file.seek(llmc.header_size(path, dtype))
        while len(ids := np.fromfile(file, dtype, _PORTION)):
            yield ids


def _parquet(path: str, digests: Container[str]) -> Iterator[Array]:
    from bpestage.core.formats import parquet

    with parquet.reading(path) as file:
        details = parquet.details_of(file, path)
        if "tokenizer" in details and str(details["tokenizer"]) not in digests:
            raise InputError(f"{path}: it was encoded with another tokenizer{_NO_ANCESTOR}")
        if "input_ids" not in file.schema_arrow.names:
            raise InputError(f"{path}: it has no column 'input_ids'")
        for rows in file.iter_batches(256, columns=["input_ids"]):
            yield parquet.Table(path, rows, details).lists("input_ids", np.uint32).values


def _numbers(text: str, origin: str) -> Iterator[Array]:
    for number, line in enumerate(text.split("\n"), 1):
        try:
            ids = [
                whole_number(word, "an ID", 1 << 62) for word in re.findall(r"[^\s,\[\]]+", line)
            ]
        except ValueError as error:
            raise InputError.at(origin, number, str(error)) from None
        yield np.array(ids, np.int64)
