"""Files that lie among data without being data."""

import os
import re
from collections.abc import Collection, Iterator, Sequence

from bpestage.corpus.sources import PLAIN_TEXT, TEXT, Reading, format_of
from bpestage.errors import warn

_BINARY_ENDINGS = (
    "png jpg jpeg gif webp ico bmp tif tiff pdf mp3 mp4 wav flac ogg ttf otf woff woff2"
    " pyc so o dll exe npy pt pkl safetensors sqlite crc"
)
# Compressed inside, so that their bytes are never the text that was meant.
_PACKAGE_ENDINGS = (
    "jar war ear aar apk whl egg nupkg vsix xpi gem crate docx xlsx pptx odt ods odp epub"
    " npz keras svgz br lz lzo"
)
_PACKAGES = tuple(f".{ending}" for ending in _PACKAGE_ENDINGS.split())
_STRAY = re.compile(
    r"(?P<marker>_SUCCESS|_metadata|_common_metadata|Thumbs\.db|desktop\.ini)"
    r"|(?P<paperwork>(?:README|LICEN[CS]E|(?:MD5|SHA\d+)SUMS)(?:\.(?:md|txt|rst))?"
    r"|dataset_(?:infos?|dict)\.json|state\.json)"
    r"|(?P<model>(?:tokenizer(?:_config)?|manifest|vocab|special_tokens_map|added_tokens)\.json"
    r"|(?:vocab|merges)\.(?:parquet|txt)|tokenizer\.model|.*\.tiktoken)"
    rf"|.*\.(?P<ending>{'|'.join(f'{_BINARY_ENDINGS} {_PACKAGE_ENDINGS}'.split())})",
    re.IGNORECASE | re.DOTALL,
)
_RECORDS_IN_NAME = re.compile(r"\.(?:jsonl|ndjson)(?![a-z])[^/]*$", re.IGNORECASE)


def is_package(path: str) -> bool:
    return path.lower().endswith(_PACKAGES)


def warn_of_strays(paths: Sequence[str], reading: Reading, named: Collection[str] = ()) -> None:
    """What is `named`, or what `include` asks for, is no stray unless it is a package."""
    found = {
        path: match
        for path, match in _strays(paths, reading)
        if is_package(path) or not (reading.include or path in named)
    }
    if found and not _are_mostly_data([path for path in paths if path not in found], reading):
        # A repository's README is as good a document as its code.
        found = {path: match for path, match in found.items() if not match["paperwork"]}
    if found:
        patterns = dict.fromkeys(
            "*." + match["ending"] if match["ending"] else match[0] for match in found.values()
        )
        listed = ", ".join(f'"{pattern}"' for pattern in patterns)
        verb, pronoun = ("do", "them") if len(found) > 1 else ("does", "it")
        warn(
            f"{_some_of(list(found))} {verb} not look like data, but will be read as text; to skip"
            f" {pronoun}, write `exclude: [{listed}]`, or pass each to --exclude"
        )
    misnamed = [
        path
        for path in filter(_RECORDS_IN_NAME.search, paths)
        if path not in found and format_of(path, reading).kind == TEXT
    ]
    if misnamed:
        warn(
            f"{_some_of(misnamed)} will be read as plain text; the name of a file of records must"
            " end in .jsonl, with at most a part's number and a codec after it"
        )


def _some_of(paths: Sequence[str]) -> str:
    return f"{paths[0]} and {len(paths) - 1:,} more" if len(paths) > 1 else paths[0]


def _strays(paths: Sequence[str], reading: Reading) -> Iterator[tuple[str, re.Match[str]]]:
    marks = ("tokenizer.json", "tokenizer_config.json")
    matches = [
        (path, match) for path in paths if (match := _STRAY.fullmatch(path.rpartition("/")[2]))
    ]
    models = {os.path.dirname(path) for path, match in matches if match[0] in marks}
    for path, match in matches:
        if (
            os.path.dirname(path) in models
            if match["model"]
            else not format_of(path, reading).codec
        ):
            yield path, match


def _are_mostly_data(paths: Sequence[str], reading: Reading) -> bool:
    endings = (".txt", ".csv", ".tsv", ".json")
    n_data = sum(path.endswith(endings) or format_of(path, reading) != PLAIN_TEXT for path in paths)
    return 2 * n_data > len(paths)
