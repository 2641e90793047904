"""Strays: the files in a folder or an archive that are not documents, and are skipped."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

from bpestage.core.display import counted
from bpestage.corpus.options import Reading
from bpestage.corpus.sources import PLAIN_TEXT, format_of

# Why a file is skipped, as manifests say it.
BINARY, SECRET, METADATA, HOLDOUT = "binary", "secret", "metadata", "holdout"

RECORDS = "records"  # The content of a .json, .csv or .tsv file that has `text` or a chat's fields.

SOURCE_CODE = r"\.(?:py|ipynb|sh|[cm]?js|tsx?|[ch](?:pp)?|cc|cu|rs|go|java|rb|php|lua|jl|r|ya?ml)$"
_BY_NAME = re.compile(
    rf"(?P<secret>(?!.*{SOURCE_CODE})(?:.*\.env(?:[.~].*)?|.*\.(?:pem|key|ppk)"
    r"|id_(?:rsa|dsa|ecdsa|ed25519)(?:_sk)?))"
    r"|(?P<marker>_SUCCESS|_metadata|_common_metadata|_(?:started|committed)_\d+|Thumbs\.db"
    r"|desktop\.ini|cache-[0-9a-f]{16}(?:_\d+_of_\d+)?\.arrow)"
    r"|(?P<paperwork>(?:README|LICEN[CS]E|(?:MD5|SHA\d+)SUMS)(?:\.(?:md|txt|rst))?"
    r"|dataset_(?:infos?|dict)\.json|state\.json|.*\.(?:md5|sha1|sha256|crc))"
    r"|(?P<model>(?:tokenizer(?:_config)?|manifest|vocab|special_tokens_map|added_tokens)\.json"
    r"|(?:vocab|merges|id_map)\.(?:parquet|txt)|layout\.lock\.yaml|tokenizer\.model|.*\.tiktoken)"
    r"|(?P<flat_manifest>.*\.bin\.json)",
    re.IGNORECASE | re.DOTALL,
)
_MODEL_MARKS = ("tokenizer.json", "tokenizer_config.json")
_DATA_ENDINGS = (".txt", ".csv", ".tsv", ".json")
_PROSE_ENDINGS = (".md", ".rst")
_OF_A_REPOSITORY = ("package.json", "requirements.txt", "cmakelists.txt")
_SPELLS_AN_ENDING = re.compile(r"\.\w|[^*]$")


class Neighbourhood:
    """Judges a file by its name, and by the other files of its folder or archive.

    A README is a document in a code repository, but not beside data files.
    """

    def __init__(self, paths: Sequence[str], reading: Reading, asked: Sequence[str] = ()) -> None:
        """`asked` holds the user's patterns besides `include`, such as the glob of the files."""
        names = (pattern.rpartition("/")[2] for pattern in (*reading.include, *asked))
        self._asked = list(filter(_SPELLS_AN_ENDING.search, names))
        self._models = {posixpath.dirname(path) for path in paths if path.endswith(_MODEL_MARKS)}
        self._flat_manifests = {f"{path}.json" for path in paths if path.endswith(".bin")}
        self._reading = reading

    def is_asked_for(self, path: str) -> bool:
        """Whether a pattern such as `*.bin` asks for this kind of file. `docs` or `*` does not."""
        return any(fnmatchcase(path.rpartition("/")[2], pattern) for pattern in self._asked)

    def reason_to_skip(self, path: str, content: str) -> str | None:
        """Why the file is skipped, or None. Paperwork is judged separately, by `is_paperwork`.

        `content` is what `signatures.nature_of` found in the file.
        """
        kind = kind_by_name(path)
        if SECRET in (kind, content):
            return SECRET
        is_of_a_model = kind == "model" and posixpath.dirname(path) in self._models
        is_metadata = kind == "marker" or is_of_a_model or path in self._flat_manifests
        reason = METADATA if is_metadata else None
        reason = reason or (BINARY if content == BINARY else None)
        return None if reason and self.is_asked_for(path) else reason

    def is_paperwork(self, path: str) -> bool:
        """Whether the file is a README, a licence or the like. Those are skipped among data."""
        return kind_by_name(path) == "paperwork" and not self.is_asked_for(path)

    def is_mostly_data(self, files: Iterable[tuple[str, str]]) -> bool:
        """Whether these files, each with its content, are a dataset and not a code repository."""
        n_records = n_texts = n_others = 0
        for path, content in files:
            name = path.lower()
            if name.endswith(_OF_A_REPOSITORY):
                n_others += 1
            elif content == RECORDS or format_of(path, self._reading) != PLAIN_TEXT:
                n_records += 1
            elif name.endswith(_DATA_ENDINGS):
                n_texts += 1
            elif not name.endswith(_PROSE_ENDINGS):
                n_others += 1
        # A dataset often comes with a script, and a repository with a few text files.
        return n_records >= max(n_others, 1) or n_texts > 10 * n_others


def kind_by_name(path: str) -> str | None:
    """What a file's name suggests: a secret, a marker, paperwork, a model's file, and so on."""
    found = _BY_NAME.fullmatch(path, path.rfind("/") + 1)
    return found and found.lastgroup


def skipped_note(counts: Mapping[str, int]) -> str:
    """A note such as "skipped 3 files (2 binary, 1 secret)", or "" if no file was skipped."""
    reasons = ", ".join(f"{n:,} {reason}" for reason, n in sorted(counts.items()))
    return f"skipped {counted(sum(counts.values()), 'file')} ({reasons})" if counts else ""


def with_skipped(corpus: Mapping[str, Any], *more: Mapping[str, int]) -> dict[str, Any]:
    """A manifest's `corpus`, with these counts added to its `skipped_files`."""
    total = sum(map(Counter, more), Counter(corpus.get("skipped_files", {})))
    return {**corpus, **({"skipped_files": dict(sorted(total.items()))} if total else {})}
