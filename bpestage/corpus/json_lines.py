"""JSON Lines: each record is a document."""

import io
import json
from collections.abc import Callable, Generator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, TypedDict, cast

import msgspec

from bpestage.core.errors import InputError
from bpestage.corpus import batches, large_json
from bpestage.corpus.batches import Batch
from bpestage.corpus.options import Reading
from bpestage.corpus.records import Picker, Unreadable
from bpestage.corpus.streams import Stream, as_utf8

# int() refuses very long numbers.
DECODER = json.JSONDecoder(parse_int=lambda digits: int(digits[:50]))

_BUFFER_BYTES = 1 << 16


def read_json_lines(
    stream: Stream, reading: Reading, before: int = 0
) -> Generator[Batch, None, int]:
    """Yield a batch for each block of lines, and return their number. `before` lines precede."""
    picker, first = Picker(stream.name, reading), before + 1
    file = io.BufferedReader(as_utf8(stream), _BUFFER_BYTES)
    try:
        while lines := io.BytesIO(file.read(batches.BATCH_BYTES)).readlines():
            if not lines[-1].endswith(b"\n"):
                lines[-1] += file.readline(max(batches.MAX_UNCUT_BYTES + 1 - len(lines[-1]), 0))
            if len(lines[-1]) - lines[-1].endswith(b"\n") > batches.MAX_UNCUT_BYTES:
                limit = batches.MAX_UNCUT_BYTES >> 20
                cause = f"the record is larger than the limit of {limit} MiB"
                raise picker.error(first + len(lines) - 1, cause)
            yield _batch(lines, first, picker)
            first += len(lines)
    finally:
        file.detach()
    return first - 1 - before


def _batch(lines: list[bytes], first: int, picker: Picker) -> Batch:
    """Parse lines with msgspec, which is quick and strict, or else with Python's own parser.

    Python's parser also takes what Python writes, such as NaN, and sees the whole of a bad record.
    """
    reading, numbers = picker.reading, cast(Sequence[int], range(first, first + len(lines)))
    if any(map(bytes.isspace, lines)):
        numbers = [number for number in numbers if not lines[number - first].isspace()]
        lines = [lines[number - first] for number in numbers]
    if not reading.chat or max(map(len, lines), default=0) <= large_json.LARGE:
        # A chat's summary names all of its fields, so they are all built.
        decode = msgspec.json.decode if reading.chat else _decoder_of(*reading.names)
        with suppress(msgspec.DecodeError, UnicodeError, RecursionError, InputError):
            return picker.of_objects(numbers, list(map(decode, lines)))
    return picker.of_objects(numbers, [_record(each.removesuffix(b"\n"), picker) for each in lines])


@lru_cache(16)
def _decoder_of(*fields: str) -> Callable[[bytes], Any]:
    """A decoder that builds only these fields of a record, and the objects that they lie in."""
    keys = dict.fromkeys([*fields, *(field.partition(".")[0] for field in fields)], Any)
    return msgspec.json.Decoder(cast(Any, TypedDict)("Record", keys, total=False)).decode


def _record(line: bytes, picker: Picker) -> Any:
    try:
        text = line.decode("utf-8-sig")  # Concatenated files keep their BOMs.
        is_large = len(text) > large_json.LARGE
        return DECODER.decode(large_json.trimmed(text, picker.reading.names) if is_large else text)
    except UnicodeDecodeError as error:
        cause = f"byte 0x{error.object[error.start]:02x} in column {error.start + 1} is not UTF-8"
    except json.JSONDecodeError as error:
        cause = f"not a JSON record: {error.msg} (column {error.colno})"
    except ValueError as error:
        cause = f"not a JSON record: {error}"
    except RecursionError:
        cause = "the record is nested too deeply"
    return Unreadable(cause)
