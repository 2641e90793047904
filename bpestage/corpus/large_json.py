"""Takes the wanted fields out of a large JSON record, without building objects for the others.

Python's decoder needs up to thirty bytes for each byte of a field such as `[{}, {}, ...]`.
"""

import re
from collections.abc import Sequence

import numpy as np

from bpestage.core.arrays import as_bytes

LARGE = 1 << 22  # A record of more characters counts as large.

_STEP = 1 << 17
_PYTHONS_EXTRAS = re.compile(r"NaN|Infinity|\\u[dD][89a-fA-F]")


def trimmed(record: str, fields: Sequence[str]) -> str:
    """Return the record with null for each value that no field needs. Raises ValueError."""
    import msgspec

    try:
        values = msgspec.json.decode(record, type=dict[str, msgspec.Raw])
    except (msgspec.DecodeError, UnicodeError) as error:
        if _PYTHONS_EXTRAS.search(record):  # Not JSON, but Python writes and reads them.
            return record
        raise ValueError(str(error)) from None
    for key, value in values.items():
        inner = [field.removeprefix(f"{key}.") for field in fields if field.startswith(f"{key}.")]
        if key not in fields and key.lower() not in fields:
            text = str(value, "utf-8") if inner else ""
            values[key] = msgspec.Raw(trimmed(text, inner) if text[:1] == "{" else "null")
    return msgspec.json.encode(values).decode()


def end_of_record(text: str, start: int) -> int | None:
    """Where the bracket at `start` is closed, or None if that lies beyond the text."""
    depth, is_in_string, is_escaped = 0, False, False
    for at in range(start, len(text), _STEP):
        plain = b"_" * is_escaped + text[at + is_escaped : at + _STEP].encode("ascii", "replace")
        plain = plain.replace(b"\\\\", b"__").replace(b'\\"', b"__")
        data, is_escaped = as_bytes(plain), plain.endswith(b"\\")
        in_string = np.logical_xor.accumulate(data == ord('"')) ^ is_in_string
        steps = np.isin(data, list(b"[{")).astype(np.int32) - np.isin(data, list(b"]}"))
        depths = depth + np.cumsum(steps * ~in_string)
        if not depths.all():
            return at + int(np.argmax(depths == 0)) + 1
        depth, is_in_string = depths[-1], in_string[-1]
    return None
