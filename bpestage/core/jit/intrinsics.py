"""Single machine instructions for kernels.

Each body says in Python what the instruction does; `lowering` gives the compiler the real thing.
"""

from bpestage.core.arrays import Array, Bytes, Int32s

_ALL = (1 << 64) - 1


def signed(value: int) -> int:
    """The low 64 bits of the value as a signed integer, which is how kernels hold it."""
    return ((value + (1 << 63)) & _ALL) - (1 << 63)


def wrapping_add(a: int, b: int) -> int:
    return signed(a + b)


def wrapping_multiply(a: int, b: int) -> int:
    return signed(a * b)


def shift_right(value: int, bits: int) -> int:
    """A logical right shift: it shifts in zeros, whereas `>>` shifts in the sign bit."""
    return signed((value & _ALL) >> bits)


def trailing_zeros(value: int) -> int:
    return (value & -value).bit_length() - 1 if value else 64


def leading_zeros(value: int) -> int:
    return 64 - (value & _ALL).bit_length()


def count_ones(value: int) -> int:
    return (value & _ALL).bit_count()


def reverse_bits(value: int) -> int:
    return signed(int(f"{value & _ALL:064b}"[::-1], 2))


def prefetch(array: Array, index: int) -> None:
    """Start loading an item into the cache. Any index is safe."""


def load_word(data: Bytes, at: int) -> int:
    """Load eight bytes as one little-endian integer."""
    return int.from_bytes(data[at : at + 8].tobytes(), "little", signed=True)


def bytes_between(data: Bytes, at: int, low: int, high: int) -> int:
    """A mask whose bit i says that `low <= data[at + i] <= high`, for 64 bytes."""
    return signed(sum(1 << i for i in range(64) if low <= data[at + i] <= high))


def lowest_of_16(numbers: Int32s, at: int) -> int:
    return int(min(numbers[at : at + 16]))


def copy_bytes(target: Array, to: int, source: Array, start: int, size: int) -> None:
    """Copy between arrays of any type, which do not overlap. The offsets count bytes."""
    target.view("u1")[to : to + size] = source.view("u1")[start : start + size]


def select(condition: int, if_true: int, if_false: int) -> int:
    """A choice without a branch, for conditions that the processor cannot predict."""
    return if_true if condition else if_false


def likely(condition: bool) -> bool:
    """Tell the compiler that the condition is usually true, for branch layout and registers."""
    return condition
