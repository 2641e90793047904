"""JSON Lines: each record is a document."""

import codecs
import io
import json
from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.json

from bpestage.arrays import Ragged, as_bytes
from bpestage.corpus import batches
from bpestage.corpus.batches import Batch, PendingBatch
from bpestage.corpus.sources import Reading
from bpestage.corpus.streams import Stream
from bpestage.errors import InputError, excerpt, shortened
from bpestage.formats import parquet
from bpestage.inputs.text import UTF8, decoding, encoding_of, utf8


def read_json_lines(stream: Stream, reading: Reading) -> Iterator[PendingBatch]:
    path, field = stream.name, reading.field
    started: list[bytes] = []  # The parts of a line that is not yet whole.
    line, size = 1, 0
    for block in _utf8_blocks(stream):
        whole = block.rfind(b"\n") + 1
        if size + (block.find(b"\n") if whole else len(block)) > batches.MAX_UNCUT_BYTES:
            limit = batches.MAX_UNCUT_BYTES >> 20
            raise InputError.at(path, line, f"the record is larger than the limit of {limit} MiB")
        if whole:
            lines = b"".join([*started, block[:whole]])
            count = int(np.count_nonzero(as_bytes(lines) == ord("\n")))
            yield partial(_parse, lines, range(line, line + count), path, field)
            line, started, size = line + count, [], 0
        started.append(block[whole:])
        size += len(block) - whole
    if size:
        yield partial(_parse, b"".join(started), range(line, line + 1), path, field)


def _utf8_blocks(stream: Stream) -> Iterator[bytes]:
    if encoding_of(stream.start) == UTF8:  # Arrow takes these bytes as they are.
        stream.read(len(codecs.BOM_UTF8) if stream.start.startswith(codecs.BOM_UTF8) else 0)
        yield from iter(lambda: stream.extend(as_bytes(b""), batches.BATCH_BYTES).tobytes(), b"")
        return
    with decoding(io.BufferedReader(stream), stream.name, newline="") as file:
        yield from map(utf8, iter(lambda: file.read(batches.BATCH_BYTES), ""))


def _parse(block: bytes, numbers: range, path: str, field: str) -> Batch:
    documents = _parse_quickly(block, len(numbers), field)
    if documents is not None:
        return Batch(documents, [path] * len(numbers), records=numbers)
    texts = {
        number: _text_of(line, path, number, field)
        for number, line in enumerate(block.split(b"\n"), numbers.start)
        if line.strip()
    }
    return Batch(Ragged.of_bytes(list(texts.values())), [path] * len(texts), records=list(texts))


def _parse_quickly(block: bytes, n_lines: int, field: str) -> Ragged | None:
    """Arrow parses without the interpreter lock. Anything unusual is left to `_text_of`."""
    if not _is_plain(block):
        return None
    options = pa.json.ParseOptions(
        pa.schema([(field, pa.string())]), unexpected_field_behavior="ignore"
    )
    try:
        raw = parquet.binaries(Ragged.single(as_bytes(block)))
        raw.cast(pa.large_string())  # Checks the UTF-8.
        reading = pa.json.ReadOptions(use_threads=False, block_size=len(block) + 1)
        table = pa.json.read_json(pa.BufferReader(block), reading, options)
    except pa.ArrowException:
        return None
    if table.num_rows != n_lines or table.column(0).null_count:
        return None
    return parquet.Table("", table, {}).binaries(field)


def _is_plain(block: bytes) -> bool:
    """Whether each line looks like one object, for Arrow lets objects share and span lines."""
    data = as_bytes(block)
    ends = np.flatnonzero(data[:-1] == ord("\n"))
    lasts = np.append(ends, len(data) - (data[-1] == ord("\n"))) - 1
    lasts -= data[lasts] == ord("\r")
    return bool(
        np.all(data[np.append(0, ends + 1)] == ord("{")) and np.all(data[lasts] == ord("}"))
    )


def _text_of(line: bytes, path: str, number: int, field: str) -> bytes:
    try:
        # Joined files keep their BOMs, and int() refuses very long numbers.
        record = json.loads(line.decode("utf-8-sig"), parse_int=lambda digits: int(digits[:50]))
    except UnicodeDecodeError as error:
        cause = f"byte 0x{error.object[error.start]:02x} in column {error.start + 1} is not UTF-8"
    except json.JSONDecodeError as error:
        cause = f"not a JSON record: {error.msg} (column {error.colno})"
    except RecursionError:
        cause = "the record is nested too deeply"
    else:
        if not isinstance(record, dict):
            cause = f"expected a JSON object, found {excerpt(record)}"
        elif field not in record:
            cause = f"no field {field!r} among {excerpt(list(record), 80)}; set `text_field`"
        elif not isinstance(record[field], str):
            cause = f"the field {field!r} is not a string: {shortened(json.dumps(record[field]))}"
        else:
            return utf8(record[field])
    raise InputError.at(path, number, cause)
