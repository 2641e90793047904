"""Thrift's compact encoding, as much of it as Parquet's headers need.

A struct is a dict from field number to value. An int is an i32, unless its class says otherwise.
"""

from collections.abc import Callable, Iterator
from itertools import count, islice
from typing import Any

Value = int | str | bytes | list["Value"] | dict[int, "Value"]


class I8(int):
    pass


class I16(int):
    pass


class I64(int):
    pass


_TRUE, _FALSE = 1, 2  # A boolean field's type number is also its value.
_TYPES = {I8: 3, I16: 4, int: 5, I64: 6, str: 8, bytes: 8, list: 9, dict: 12}
_CLASSES: dict[int, type] = {number: kind for kind, number in _TYPES.items()}


def struct(**numbers: int) -> Callable[..., Any]:
    """Return a function that builds a struct with these field numbers, and omits None values."""
    return lambda **fields: {numbers[name]: v for name, v in fields.items() if v is not None}


def varint(value: int) -> bytes:
    data = bytearray()
    while value > 0x7F:
        data.append(0x80 | (value & 0x7F))
        value >>= 7
    data.append(value)
    return bytes(data)


def encode(value: Value) -> bytes:
    if isinstance(value, bool):
        return b""
    if isinstance(value, I8):
        return bytes([value])
    if isinstance(value, int):
        return varint((value << 1) ^ (value >> 63))
    if isinstance(value, str):
        return encode(value.encode())
    if isinstance(value, bytes):
        return varint(len(value)) + value
    if isinstance(value, list):
        item_type = _TYPES[type(value[0]) if value else dict]
        size = varint(len(value)) if len(value) >= 15 else b""
        return bytes([(min(len(value), 15) << 4) | item_type]) + size + b"".join(map(encode, value))
    encoded, previous = b"", 0
    for number, field in sorted(value.items()):
        kind = _TRUE if field is True else _FALSE if field is False else _TYPES[type(field)]
        step = number - previous
        encoded += bytes([(step << 4) | kind]) if step < 16 else bytes([kind]) + encode(number)
        encoded, previous = encoded + encode(field), number
    return encoded + b"\0"


def decode(data: Iterator[int], type_number: int = _TYPES[dict]) -> Any:
    """The inverse of `encode`, for bytes that can be trusted."""
    if type_number in (_TRUE, _FALSE):
        return type_number == _TRUE
    kind = _CLASSES[type_number]
    if kind is I8:
        return I8(next(data))
    if kind is bytes:
        return bytes(islice(data, read_varint(data)))
    if kind is list:
        size, item_type = divmod(next(data), 16)
        return [decode(data, item_type) for _ in range(size if size < 15 else read_varint(data))]
    if kind is not dict:
        zigzag = read_varint(data)
        return kind((zigzag >> 1) ^ -(zigzag & 1))
    fields, number = {}, 0
    while header := next(data):
        number = number + (header >> 4) if header >> 4 else decode(data, _TYPES[int])
        fields[number] = decode(data, header & 15)
    return fields


def read_varint(data: Iterator[int]) -> int:
    value = 0
    for shift, byte in zip(count(0, 7), data):
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            break
    return value
