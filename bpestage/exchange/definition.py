"""What every reader of another tool's file gives, and what those readers share."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bpestage.errors import InputError, excerpt
from bpestage.files import read_json
from bpestage.inputs.limits import MAX_DEFINITION_BYTES, MAX_VOCAB_SIZE
from bpestage.inputs.pipeline import Pipeline
from bpestage.inputs.token_kinds import RESERVED, placeholder


@dataclass(frozen=True)
class Definition:
    tokens: list[bytes]
    kinds: list[str]
    pipeline: Pipeline
    merges: tuple[list[int], list[int], list[int]] | None = None  # Left, right and token, by rank.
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


def by_id(rows: Mapping[int, tuple[bytes, str]]) -> tuple[list[bytes], list[str]]:
    """Tokens and their kinds, with the gaps reserved."""
    filled = [rows.get(i) or (placeholder(i), RESERVED) for i in range(max(rows) + 1)]
    return [token for token, _ in filled], [kind for _, kind in filled]
