"""What every reader of another tool's file gives, and what those readers share."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from bpestage.errors import InputError, excerpt
from bpestage.files import read_json
from bpestage.inputs.limits import MAX_DEFINITION_BYTES, MAX_VOCAB_SIZE
from bpestage.inputs.pipeline import Pipeline
from bpestage.inputs.token_kinds import RESERVED, placeholder


class NamedMerges(NamedTuple):
    """Looking names up is left to a kernel, since a dict would take a third of the time to load."""

    ids: dict[str, int]
    halves: str  # The left and the right name of each merge, by rank, end to end.
    sizes: list[int]


@dataclass(frozen=True)
class Definition:
    tokens: list[bytes]
    kinds: list[str]
    pipeline: Pipeline
    merges: NamedMerges | None = None
    ranking: Sequence[int] = ()  # Where no merges are given: the tokens, the first to form first.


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

    def __init__(self, ids: list[int], tokens: list[bytes], kinds: list[str]) -> None:
        is_in_order = ids == list(range(len(ids)))
        self._tokens, self._kinds = (tokens.copy(), kinds.copy()) if is_in_order else ([], [])
        for row in () if is_in_order else zip(ids, tokens, kinds, strict=True):
            self.put(*row)

    @classmethod
    def of(cls, rows: Mapping[int, tuple[bytes, str]]) -> "Rows":
        return cls(list(rows), [row[0] for row in rows.values()], [row[1] for row in rows.values()])

    def __len__(self) -> int:
        return len(self._kinds)

    def get(self, i: int) -> tuple[bytes, str] | None:
        return (self._tokens[i], self._kinds[i]) if i < len(self) and self._kinds[i] else None

    def put(self, i: int, token: bytes, kind: str) -> None:
        self._tokens += [b""] * (i + 1 - len(self._tokens))
        self._kinds += [""] * (i + 1 - len(self._kinds))
        self._tokens[i], self._kinds[i] = token, kind

    def filled(self) -> tuple[list[bytes], list[str]]:
        """With the gaps reserved."""
        if not self._kinds:
            raise InputError("it has no tokens")
        for i in [i for i, kind in enumerate(self._kinds) if not kind]:
            self.put(i, placeholder(i), RESERVED)
        return self._tokens, self._kinds
