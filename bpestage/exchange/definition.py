"""`Definition`, which the reader of each foreign format returns, and those readers' helpers."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any, NamedTuple

from bpestage.core.errors import InputError, excerpt
from bpestage.core.files import read_json
from bpestage.core.limits import MAX_DEFINITION_BYTES, MAX_VOCAB_SIZE
from bpestage.text.pipeline import Pipeline
from bpestage.tokenizer.token_kinds import RESERVED, placeholder

# The files that may define a folder's tokenizer, in order of preference.
DEFINITIONS = ("tokenizer.json", "tekken.json", "tokenizer.model", "vocab.txt", "vocab.json")


class NamedMerges(NamedTuple):
    """Merges given by token names.

    A kernel looks the names up, because doing that with a dict would take a third of the time to
    load.
    """

    ids: dict[str, int]
    halves: str  # The left and the right name of each merge, by rank, end to end.
    sizes: list[int]

    def can_make(self, name: str) -> bool:
        """Whether a merge joins two tokens into the token of this name."""
        cuts = (name[:cut] in self.ids and name[cut:] in self.ids for cut in range(1, len(name)))
        if not (any(cuts) and name in self.halves):
            return False
        edges = list(accumulate(self.sizes, initial=0))[::2]
        return any(self.halves[start:stop] == name for start, stop in pairwise(edges))


@dataclass(frozen=True)
class Definition:
    tokens: list[bytes]
    kinds: list[str]
    pipeline: Pipeline
    merges: NamedMerges | None = None
    ranking: Sequence[int] = ()  # For a file without merges: token IDs in order of merge priority.
    bands: Sequence[str] = ()  # Only our own tables have bands.
    scores: Sequence[float] = ()  # Unigram's, for the first IDs.


def check_size(path: Path) -> Path:
    if path.stat().st_size > MAX_DEFINITION_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_DEFINITION_BYTES >> 20} MiB")
    return path


def read_object(path: Path) -> dict[str, Any]:
    content = read_json(check_size(path))
    if not isinstance(content, dict):
        raise InputError(f"{path}: expected a JSON object")
    return content


@contextmanager
def interpreting(path: Path, kind: str) -> Iterator[None]:
    """Name the file in the block's errors, also in those that a malformed structure causes."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except KeyError as error:
        raise InputError(
            f"{path}: not a usable {kind}: {excerpt(error.args[0])} is missing"
        ) from None
    except (TypeError, ValueError, AttributeError, IndexError, OverflowError) as error:
        raise InputError(f"{path}: not a usable {kind}: {error}") from None


def unsupported(part: str) -> InputError:
    return InputError(f"{part} is not supported")


def check_id(token: object, i: object) -> int:
    if type(i) is not int or not 0 <= i < MAX_VOCAB_SIZE:
        limit = f"{MAX_VOCAB_SIZE - 1:,}"
        raise InputError(f"token {excerpt(token)} has the ID {excerpt(i)}, outside 0 to {limit}")
    return i


class Rows:
    """Tokens and their kinds by ID, which may have gaps."""

    def __init__(self, tokens: list[bytes], kinds: list[str]) -> None:
        self._tokens, self._kinds = tokens.copy(), kinds.copy()

    @classmethod
    def at(cls, ids: list[int], tokens: list[bytes], kinds: list[str]) -> "Rows":
        if ids == list(range(len(ids))):
            return cls(tokens, kinds)
        rows = cls([], [])
        for row in zip(ids, tokens, kinds, strict=True):
            rows.put(*row)
        return rows

    @classmethod
    def of(cls, rows: Mapping[int, tuple[bytes, str]]) -> "Rows":
        tokens, kinds = [row[0] for row in rows.values()], [row[1] for row in rows.values()]
        return cls.at(list(rows), tokens, kinds)

    def ids_of(self, kinds: Sequence[str]) -> dict[bytes, int]:
        return {self._tokens[i]: i for i, kind in enumerate(self._kinds) if kind in kinds}

    def __len__(self) -> int:
        return len(self._kinds)

    def get(self, i: int) -> tuple[bytes, str] | None:
        return (self._tokens[i], self._kinds[i]) if i < len(self) and self._kinds[i] else None

    def put(self, i: int, token: bytes, kind: str) -> None:
        self._tokens += [b""] * (i + 1 - len(self._tokens))
        self._kinds += [""] * (i + 1 - len(self._kinds))
        self._tokens[i], self._kinds[i] = token, kind

    def filled(self) -> tuple[list[bytes], list[str]]:
        """Return the tokens and their kinds, with a reserved token in each gap."""
        if not self._kinds:
            raise InputError("it has no tokens")
        if not all(self._kinds):
            for i in [i for i, kind in enumerate(self._kinds) if not kind]:
                self.put(i, placeholder(i), RESERVED)
        return self._tokens, self._kinds
