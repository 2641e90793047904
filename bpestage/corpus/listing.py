"""Chooses the files of a corpus: those that the user's paths match, without the strays."""

import io
import os
import re
import sys
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from itertools import accumulate, chain, compress, groupby, repeat
from pathlib import Path
from typing import TypeVar

from bpestage.core.code_digests import digest_code
from bpestage.core.errors import InputError
from bpestage.core.formats.manifest import dataset_holding
from bpestage.core.memo import Memo
from bpestage.core.strings import STANDARD_INPUT
from bpestage.core.workers import Workers
from bpestage.corpus import objects
from bpestage.corpus.held_back import check_no_test_set
from bpestage.corpus.options import DEFAULT_SHARD_BYTES, Reading
from bpestage.corpus.paths import File, Match, Paths, access_to, find_matches
from bpestage.corpus.pieces import count_divisions, shards_in
from bpestage.corpus.saved_datasets import check_one_saved_split
from bpestage.corpus.signatures import START_BYTES, nature_of, unpacked_start
from bpestage.corpus.source_digests import digest_source
from bpestage.corpus.sources import TEXT, Source, Sources, check_field_applies, format_of
from bpestage.corpus.strays import (
    HOLDOUT,
    METADATA,
    RECORDS,
    SECRET,
    Neighbourhood,
    kind_by_name,
    skipped_note,
)

Facts = tuple[int, str, str, int]  # A file's size, digest (if known), `nature` and divisions.
Examine = Callable[[list[str]], Iterable[Facts]]
Found = TypeVar("Found")

_PORTION_BYTES = 1 << 26  # A larger file is digested by all cores together.
_OPENING_BYTES = 1 << 16  # Examining a file takes as long as digesting this much.
_BY_NAME_ALONE = Reading()
_LIKE_PARQUET = r"\.(?i:pq|parq)"
_START_OF_RECORDS = 1 << 18  # A record's `text` field may follow a long field.


@dataclass
class Listing:
    sources: list[Source] = field(default_factory=list)
    names: list[str] = field(default_factory=list)  # Each source's path below the folder named.
    skipped: Counter[str] = field(default_factory=Counter)  # The number of files, by reason.

    @property
    def total_bytes(self) -> int | None:
        is_piped = any(source.path == STANDARD_INPUT for source in self.sources)
        return None if is_piped else sum(source.size for source in self.sources) or None

    def shards(self, shard_bytes: int = DEFAULT_SHARD_BYTES) -> list[Sources]:
        return shards_in(self.names, self.sources, shard_bytes)


def nature(path: str) -> str:
    """What a file's first bytes say that it is. A file whose name gives a format is not opened."""
    kind, codec = format_of(path, _BY_NAME_ALONE)
    if kind != TEXT or path == STANDARD_INPUT:
        return TEXT
    size = START_BYTES if format_of(path, _BY_NAME_ALONE, True).kind == TEXT else _START_OF_RECORDS
    if objects.is_remote(path):
        return nature_of(path, unpacked_start(io.BytesIO(objects.read(path, size)), codec, size))
    with open(path, "rb") as file:
        return nature_of(path, unpacked_start(file, codec, size))


def examine_starts(paths: list[str], cores: int = 1) -> Iterable[Facts]:
    """Each file's facts, without its digest. That is computed while the file is read."""
    if paths == [STANDARD_INPUT]:
        return [(0, "", TEXT, 1)]
    if paths and objects.is_remote(paths[0]):
        return ((*objects.as_listed(path)[1:3], nature(path), 1) for path in paths)
    return _on_cores(_start_facts, paths, repeat(0), cores)


def examine_contents(memo: Memo, paths: list[str], cores: int = 1) -> Iterator[Facts]:
    """Yield each file's facts. Only new or changed files are read."""
    kind = digest_code(__name__)
    if paths == [STANDARD_INPUT]:
        yield from examine_starts(paths)
    elif paths and objects.is_remote(paths[0]):
        for path, size, digest, *_ in map(objects.as_listed, paths):
            yield size, digest, memo.derived(kind, digest, partial(nature, path)), 1
    else:
        for size, facts in memo.recall_all(paths, partial(_content_facts, cores), kind):
            digest, divisions, found = facts.split(" ")
            yield size, digest, sys.intern(found), int(divisions)


def _start_facts(path: str) -> Facts:
    size = os.path.getsize(path)
    return size, "", nature(path), count_divisions(path, size)


def _content_facts(cores: int, paths: list[str], sizes: list[int]) -> Iterable[str]:
    """Each file's digest, divisions and nature, as the text that a `Memo` keeps."""
    large = compress(paths, (size > _PORTION_BYTES for size in sizes))
    digests = {path: digest_source(path, cores) for path in large}

    def facts(path: str) -> str:
        _, _, found, divisions = _start_facts(path)
        return f"{digests.get(path) or digest_source(path)} {divisions} {found}"

    return _on_cores(facts, paths, (size * (size <= _PORTION_BYTES) for size in sizes), cores)


def _on_cores(
    examine: Callable[[str], Found], paths: list[str], sizes: Iterable[int], cores: int
) -> Iterable[Found]:
    """Examine each file, which reads its number of `sizes`. Workers take the files in portions."""
    ends = accumulate(size + _OPENING_BYTES for size in sizes)
    runs = groupby(zip(paths, ends, strict=False), lambda each: each[1] // _PORTION_BYTES)
    portions = [[path for path, _ in run] for _, run in runs]
    if cores > 1 and len(portions) > 1 and re.search(_LIKE_PARQUET, "\n".join(paths)):
        import_module("bpestage.corpus.columnar")  # For the reasons that `import_readers` gives.
    return chain.from_iterable(Workers(cores).map(lambda each: list(map(examine, each)), portions))


def list_corpus(
    paths: Paths,
    reading: Reading,
    outputs: Sequence[Path] = (),
    examine: Examine = examine_starts,
    held_out: Container[str] | None = (),
) -> Listing:
    """List the files of a corpus, without the strays and the holdout's files.

    `held_out` has the `identity` of each file of the holdout. It is None when the holdout itself is
    listed.
    """
    listing, matches = Listing(), find_matches(paths, reading, outputs)
    for match in matches:
        files, sources = _without_strays(match, reading, examine, listing.skipped)
        if held_out:
            stays = [not (source.size and source.identity in held_out) for source in sources]
            listing.skipped += Counter({HOLDOUT: stays.count(False)})
            files, sources = list(compress(files, stays)), list(compress(sources, stays))
        if match.top and held_out is not None:
            _check_splits(match.top, sources, reading)
        listing.names += (file.name for file in files)
        listing.sources += _as_typed(match.pattern, sources)
    if not listing.sources:
        cure = "the holdout must be other text" if listing.skipped[HOLDOUT] else "name the files"
        raise InputError(
            f"{matches[0].pattern}: no file is left to read, since we"
            f" {skipped_note(listing.skipped)}; {cure}"
        )
    if held_out is not None:  # A holdout may be plain text where the corpus has records.
        check_field_applies([source.path for source in listing.sources], reading)
    return listing


def _without_strays(
    match: Match, reading: Reading, examine: Examine, skipped: Counter[str]
) -> tuple[list[File], list[Source]]:
    """The files that hold documents, and a source for each.

    A corpus may have a million files, so a file of plain text with a usual name takes few steps.
    """
    paths = [file.path for file in match.files]
    if match.top is None:
        for path in paths:
            _check_is_no_dataset(path)
        return match.files, list(map(_source, paths, examine(paths)))
    telling = set(filter(kind_by_name, paths))
    # A file named like a secret key is not even opened, since it may be another user's.
    secrets = {path for path in telling if kind_by_name(path) == SECRET}
    opened = [file for file in match.files if file.path not in secrets]
    place, reasons = Neighbourhood(paths, reading, [match.pattern]), [SECRET] * len(secrets)
    files, sources = [], []
    for file, facts in zip(opened, examine([file.path for file in opened]), strict=True):
        is_usual = facts[2] == TEXT and file.path not in telling
        if not is_usual and (reason := place.reason_to_skip(file.path, facts[2])):
            reasons.append(reason)
            continue
        if file.path.endswith((".bin", ".idx")):
            _check_is_no_dataset(file.path)
        files.append(file)
        sources.append(_source(file.path, facts))
    skipped.update(reasons)

    paperwork = set(filter(place.is_paperwork, telling))
    if not paperwork and not any(source.has_records for source in sources):
        return files, sources
    stays = [source.path not in paperwork for source in sources]
    if not place.is_mostly_data(_contents(compress(sources, stays))):
        return files, [s._replace(has_records=False) if s.has_records else s for s in sources]
    skipped.update([METADATA] * stays.count(False))
    return list(compress(files, stays)), list(compress(sources, stays))


def _source(path: str, facts: Facts) -> Source:
    size, digest, content, divisions = facts
    return Source(path, size, digest, content == RECORDS, divisions)


def _contents(sources: Iterable[Source]) -> Iterator[tuple[str, str]]:
    return ((source.path, RECORDS if source.has_records else TEXT) for source in sources)


def _check_splits(top: str, sources: list[Source], reading: Reading) -> None:
    paths = [source.path for source in sources]
    check_one_saved_split(paths, *access_to(top))
    is_data = partial(Neighbourhood((), reading).is_mostly_data, _contents(sources))
    check_no_test_set(paths, top, is_data)


def _check_is_no_dataset(path: str) -> None:
    if path.endswith((".bin", ".idx", ".parquet")) and dataset_holding(Path(path)):
        raise InputError(
            f"{path}: the manifest beside it says that it belongs to an encoded dataset, so it"
            " holds no text; name the dataset's sources, or use `bpestage decode`"
        )


def _as_typed(pattern: str, sources: list[Source]) -> list[Source]:
    """Restore the `~` that the user typed, so that recorded paths do not reveal their home."""
    if not pattern.startswith("~"):  # A folder that is really named `~` is not the home.
        return [s._replace(path=f"./{s.path}") if s.path[0] == "~" else s for s in sources]
    tilde = pattern.partition("/")[0]
    home = os.path.normpath(os.path.expanduser(tilde))
    return [
        each._replace(path=tilde + each.path[len(home) :])
        if each.path.startswith(f"{home}/")
        else each
        for each in sources
    ]
