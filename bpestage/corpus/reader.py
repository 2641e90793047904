"""Streams a corpus of any mix of files as batches of documents."""

import os
from collections.abc import Iterable, Iterator
from itertools import groupby

from bpestage.corpus import batches
from bpestage.corpus.batches import Cuts, PendingBatch
from bpestage.corpus.sources import (
    DEFAULT_TEXT_FIELD,
    JSON_LINES,
    PARQUET,
    PLAIN_TEXT,
    Format,
    Source,
    format_of,
)
from bpestage.corpus.streams import Digesting, Stream
from bpestage.digests import Hasher, digest_file
from bpestage.errors import InputError, excerpt, warn
from bpestage.inputs.text import UTF16_BOMS, is_text
from bpestage.progress import Advance, ignore

_MAX_WARNINGS = 10


class Reader:
    """After the last batch, `sources` describes each file as it was read."""

    def __init__(
        self, cuts: Cuts, text_field: str | None = None, advance: Advance = ignore
    ) -> None:
        if text_field is not None and not is_text(text_field):
            raise InputError(f"text_field: expected text, found {excerpt(text_field)}")
        self._cuts, self._text_field, self._advance = cuts, text_field, advance
        self._warnings = 0
        self.sources: list[Source] = []

    def batches(self, paths: Iterable[str]) -> Iterator[PendingBatch]:
        for are_small, group in groupby(paths, self._is_small_text):
            if are_small:
                yield from batches.batches_of(map(self._read_whole, group), self._cuts)
            else:
                for path in group:
                    yield from self._stream(path, format_of(path, self._text_field))

    def _is_small_text(self, path: str) -> bool:
        is_plain = format_of(path, self._text_field) == PLAIN_TEXT
        return is_plain and os.stat(path).st_size < batches.BATCH_BYTES

    def _read_whole(self, path: str) -> tuple[str, bytes]:
        with open(path, "rb", buffering=0) as file:
            content = file.readall()
        self._check_start(path, content)
        self._advance(len(content))
        self.sources.append(Source(path, len(content), Hasher(content).hexdigest()))
        return path, content

    def _stream(self, path: str, form: Format) -> Iterator[PendingBatch]:
        field = self._text_field or DEFAULT_TEXT_FIELD
        if form.codec and not os.stat(path).st_size:
            raise InputError.at(path, 1, f"the {form.codec} archive is empty, so it was cut short")
        with Digesting(path, self._advance) as raw:
            if form.kind == PARQUET:
                from bpestage.corpus.tables import read_parquet_source

                before = digest_file(path)  # Parquet is not read from start to end.
                yield from read_parquet_source(path, field)
                if raw.source().digest != before:
                    raise InputError(f"{path}: it changed while it was read; run again")
            elif form.kind == JSON_LINES:
                from bpestage.corpus.json_lines import read_json_lines

                stream = Stream(raw, path, form.codec)
                yield from read_json_lines(stream, path, field)
            else:
                stream = Stream(raw, path, form.codec)
                for batch in batches.cut_up(path, stream.extend, self._cuts):
                    if not batch.resumes_at:
                        self._check_start(path, batch.documents.values[:2].tobytes())
                    yield batch
            self.sources.append(raw.source())

    def _check_start(self, path: str, content: bytes) -> None:
        if content.startswith(UTF16_BOMS):
            self._warnings += 1
            if self._warnings <= _MAX_WARNINGS:
                last = "; further such files are not named" * (self._warnings == _MAX_WARNINGS)
                warn(f"{path}: it looks like UTF-16, but is taken as bytes; save it as UTF-8{last}")
