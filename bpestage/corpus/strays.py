"""Files that lie among data without being data."""

import re
from collections.abc import Sequence

from bpestage.corpus.sources import PLAIN_TEXT, Reading, format_of
from bpestage.errors import warn

_BINARY_ENDINGS = (
    "png jpg jpeg gif webp ico bmp tif tiff pdf mp3 mp4 wav flac ogg ttf otf woff woff2"
    " pyc so o dll exe npy pt pkl safetensors sqlite crc"
)
_STRAY = re.compile(
    rf"(?P<ending>\.(?:{'|'.join(_BINARY_ENDINGS.split())}))$"
    r"|(?:^|/)(?:(?P<marker>_SUCCESS|_metadata|_common_metadata|Thumbs\.db|desktop\.ini)"
    r"|(?P<paperwork>(?:README|LICEN[CS]E|(?:MD5|SHA\d+)SUMS)(?:\.(?:md|txt|rst))?"
    r"|dataset_(?:infos?|dict)\.json|state\.json))$",
    re.IGNORECASE,
)


def warn_of_strays(paths: Sequence[str], reading: Reading) -> None:
    """`paths` were found in folders or archives. What `include` asks for is no stray."""
    found = {} if reading.include else dict(_strays(paths))
    if found and not _are_mostly_data([path for path in paths if path not in found], reading):
        # A repository's README is as good a document as its code.
        found = {path: match for path, match in found.items() if not match["paperwork"]}
    if not found:
        return
    patterns = dict.fromkeys(
        "*" + match["ending"] if match["ending"] else match[0].lstrip("/")
        for match in found.values()
    )
    first, n_others = next(iter(found)), len(found) - 1
    subject = f"{first} and {n_others:,} more do" if n_others else f"{first} does"
    listed = ", ".join(f'"{pattern}"' for pattern in patterns)
    warn(
        f"{subject} not look like data, but will be read as text; to skip"
        f" {'them' if n_others else 'it'}, write `exclude: [{listed}]`, or pass each to --exclude"
    )


def _strays(paths: Sequence[str]) -> list[tuple[str, re.Match[str]]]:
    return [(path, match) for path in paths if (match := _STRAY.search(path.rpartition("/")[2]))]


def _are_mostly_data(paths: Sequence[str], reading: Reading) -> bool:
    endings = (".txt", ".csv", ".tsv", ".json")
    n_data = sum(path.endswith(endings) or format_of(path, reading) != PLAIN_TEXT for path in paths)
    return 2 * n_data > len(paths)
