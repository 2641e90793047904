"""Reads nested values in the forms that files give them: as they are, as text, or by columns."""

import ast
import json
import re
from typing import Any

from bpestage.core.errors import excerpt
from bpestage.datasets.chats.faults import MALFORMED, BadChat

# How a list starts that pandas wrote into a CSV. Python puts "it's" in double quotes.
_PYTHON_VALUE = re.compile(r"""\s*[\[{(][\]\[{(\s]*(?:"[^"']*)?'""")
_PYTHON_STRING = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""")
_LONGEST_PYTHON_VALUE = 1 << 22  # Python's parser takes hundreds of bytes for each value.


def from_json(value: Any) -> Any:
    """Parse a string that holds JSON. Any other value stays as it is."""
    try:
        return json.loads(value) if isinstance(value, str) else value
    except ValueError:
        return value


def from_text(value: Any, field: str) -> Any:
    """Parse a value that a table stores as text, either as JSON or as Python prints it."""
    parsed = from_json(value)
    if not (parsed is value and isinstance(value, str) and _PYTHON_VALUE.match(value)):
        return parsed
    try:
        if len(value) <= _LONGEST_PYTHON_VALUE:
            parsed = json.loads(json.dumps(ast.literal_eval(value)))
            # numpy prints ['a' 'b'], which Python takes for ['ab'].
            if not re.search(r"'\s*'", _PYTHON_STRING.sub("'", value)):
                return parsed
    except (SyntaxError, TypeError, ValueError, MemoryError):
        pass
    raise BadChat(
        MALFORMED,
        f"the field {field!r} is not JSON, but text that Python or numpy has printed, and it cannot"
        f" be read back: {excerpt(value)}; write the column with `json.dumps`",
    )


def objects_in(value: Any, field: str) -> list[dict[str, Any]]:
    """The list of objects that a field holds."""
    items = _by_rows(from_text(value, field))
    if isinstance(items, list):
        items = [from_json(item) if isinstance(item, str) else item for item in items]
        if all(isinstance(item, dict) for item in items):
            return items
    raise BadChat(MALFORMED, f"the field {field!r} is no list of objects: {excerpt(value)}")


def _by_rows(value: Any) -> Any:
    """Turn `{"role": [a, b]}` into `[{"role": a}, {"role": b}]`. datasets stores lists that way."""
    if not (value and isinstance(value, dict) and all(type(v) is list for v in value.values())):
        return value
    if len(set(map(len, value.values()))) > 1:
        return value
    rows = zip(*value.values(), strict=True)
    return [{k: v for k, v in zip(value, row, strict=True) if v is not None} for row in rows]
