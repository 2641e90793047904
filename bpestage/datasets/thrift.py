"""Thrift's compact encoding, as much of it as Parquet's headers need.

A struct is a dict from field number to value. An int is an i32, unless it is an `I64`.
"""

from collections.abc import Callable
from typing import Any

Value = int | str | list["Value"] | dict[int, "Value"]


class I64(int):
    pass


_TYPES = {int: 5, I64: 6, str: 8, list: 9, dict: 12}


def struct(**numbers: int) -> Callable[..., Any]:
    """A maker of structs with these fields, which leaves out those that are None."""
    return lambda **fields: {numbers[name]: v for name, v in fields.items() if v is not None}


def varint(value: int) -> bytes:
    groups = [(value >> shift) & 0x7F for shift in range(0, max(value.bit_length(), 1), 7)]
    return bytes([*(group | 0x80 for group in groups[:-1]), groups[-1]])


def encode(value: Value) -> bytes:
    if isinstance(value, int):  # Never negative here, so its zigzag form is its double.
        return varint(2 * value)
    if isinstance(value, str):
        return varint(len(value.encode())) + value.encode()
    if isinstance(value, list):
        item_type = _TYPES[type(value[0]) if value else dict]
        size = varint(len(value)) if len(value) >= 15 else b""
        return bytes([(min(len(value), 15) << 4) | item_type]) + size + b"".join(map(encode, value))
    encoded, previous = b"", 0
    for number, field in sorted(value.items()):
        encoded += bytes([((number - previous) << 4) | _TYPES[type(field)]]) + encode(field)
        previous = number
    return encoded + b"\0"
