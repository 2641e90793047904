"""The structures of a Parquet file, for our own writer."""

from collections.abc import Sequence
from typing import Any, BinaryIO

from bpestage.datasets.parquet_writer import thrift
from bpestage.datasets.parquet_writer.thrift import I64, struct

MAGIC = b"PAR1"
# The enum values of parquet.thrift.
INT32, BYTE_ARRAY = 1, 6
REQUIRED, REPEATED = 0, 2
UTF8, LIST, UINT_16, UINT_32 = 0, 3, 12, 13
PLAIN, RLE, RLE_DICTIONARY = 0, 3, 8
_DATA_PAGE, DICTIONARY_PAGE = 0, 2
_UNCOMPRESSED = 0
FILE = struct(version=1, schema=2, num_rows=3, row_groups=4, key_value_metadata=5, created_by=6)
KEY_VALUE = struct(key=1, value=2)
ELEMENT = struct(type=1, repetition=3, name=4, num_children=5, converted_type=6)
ROW_GROUP = struct(columns=1, total_byte_size=2, num_rows=3)
_CHUNK = struct(file_offset=2, meta_data=3)
_COLUMN = struct(
    type=1,
    encodings=2,
    path=3,
    codec=4,
    num_values=5,
    size=6,
    compressed_size=7,
    data_page_offset=9,
    dictionary_page_offset=11,
)
_PAGE = struct(type=1, size=2, compressed_size=3, data_page=5, dictionary_page=7)
PAGE_DETAILS = struct(num_values=1, encoding=2, definition_levels=3, repetition_levels=4)


def write_data_page(file: BinaryIO, n_values: int, encoding: int, *chunks: Any) -> None:
    details = PAGE_DETAILS(
        num_values=n_values, encoding=encoding, definition_levels=RLE, repetition_levels=RLE
    )
    write_page(file, chunks, type=_DATA_PAGE, data_page=details)


def write_page(file: BinaryIO, chunks: Sequence[Any], **header: Any) -> None:
    size = sum(memoryview(chunk).nbytes for chunk in chunks)
    file.writelines([thrift.encode(_PAGE(size=size, compressed_size=size, **header)), *chunks])


def column_chunk(kind: int, path: list[str], n_values: int, start: int, data: int, end: int) -> Any:
    """Describe a column chunk from `start` to `end`. Any dictionary page lies before `data`."""
    encodings = [PLAIN, RLE] if data == start else [PLAIN, RLE, RLE_DICTIONARY]
    details = _COLUMN(
        type=kind,
        encodings=encodings,
        path=path,
        codec=_UNCOMPRESSED,
        num_values=I64(n_values),
        size=I64(end - start),
        compressed_size=I64(end - start),
        data_page_offset=I64(data),
        dictionary_page_offset=None if data == start else I64(start),
    )
    return _CHUNK(file_offset=I64(0), meta_data=details)


def moved_chunk(column: dict[int, Any], shift: int) -> Any:
    """Describe another file's column chunk, after its pages have moved by `shift` bytes."""
    places = _COLUMN(data_page_offset=column[9], dictionary_page_offset=column.get(11))
    details = {number: value for number, value in column.items() if number < 8}
    details |= {number: I64(place + shift) for number, place in places.items()}
    return _CHUNK(file_offset=I64(0), meta_data=details)


def moved_groups(footer: dict[int, Any], shift: int) -> list[Any]:
    """Describe another file's row groups, after their pages have moved by `shift` bytes."""
    return [
        group | ROW_GROUP(columns=[moved_chunk(chunk[3], shift) for chunk in group[1]])
        for group in footer[4]
    ]


def count_rows(footer: dict[int, Any]) -> int:
    return int(footer[3])


def taken_apart(data: memoryview) -> tuple[memoryview, list[Any], list[Any]]:
    """Return the pages, schema elements and column chunks of a file with at most one row group."""
    start = -8 - int.from_bytes(data[-8:-4], "little")
    footer = thrift.decode(iter(data[start:]))
    chunks = [chunk[3] for group in footer[4] for chunk in group[1]]
    return data[len(MAGIC) : start], footer[2][1:], chunks
