"""A source's digest. A large file's is made from its blocks' digests, which cores can share."""

import os
from collections.abc import Sequence
from typing import Any

from bpestage.core.digests import Hasher
from bpestage.core.parallel import ordered_map

BLOCK_BYTES = 1 << 20

_BLOCKS_PER_TASK = 32


def count_blocks(size: int) -> int:
    return -(-size // BLOCK_BYTES)


def joined_digest(blocks: Sequence[bytes]) -> str:
    """A file's digest, from its blocks'. That of a file of one block is the block's."""
    return blocks[0].hex() if len(blocks) == 1 else Hasher(b"".join(blocks)).hexdigest()


def digest_blocks(descriptor: int, blocks: range) -> list[bytes]:
    if len(blocks) == 1:  # Most files are small, and need no buffer of a whole block.
        return [_digest(os.pread(descriptor, BLOCK_BYTES, blocks[0] * BLOCK_BYTES))]
    buffer = memoryview(bytearray(BLOCK_BYTES))
    return [_digest(buffer[: os.preadv(descriptor, [buffer], n * BLOCK_BYTES)]) for n in blocks]


def digest_source(path: str, threads: int = 1) -> str:
    with open(path, "rb", buffering=0) as file:
        blocks = range(count_blocks(os.fstat(file.fileno()).st_size))
        tasks = (blocks[at : at + _BLOCKS_PER_TASK] for at in blocks[::_BLOCKS_PER_TASK])
        found = ordered_map(lambda task: digest_blocks(file.fileno(), task), tasks, threads)
        return joined_digest([digest for each in found for digest in each])


class SourceHasher:
    """Computes a source's digest from its bytes, as they are read."""

    def __init__(self, start: bytes = b"") -> None:
        self._blocks: list[bytes] = []
        self._hasher, self.size = Hasher(), 0
        self.update(start)

    def update(self, data: Any) -> None:
        rest = memoryview(data).cast("B")
        while rest:
            head = rest[: BLOCK_BYTES - self.size % BLOCK_BYTES]
            self._hasher.update(head)
            self.size, rest = self.size + len(head), rest[len(head) :]
            if not self.size % BLOCK_BYTES:
                self._blocks.append(self._hasher.digest())
                self._hasher.reset()

    def hexdigest(self) -> str:
        unfinished = [self._hasher.digest()] if self.size % BLOCK_BYTES else []
        return joined_digest([*self._blocks, *unfinished])


def _digest(block: bytes | memoryview) -> bytes:
    hasher = Hasher()
    hasher.update(block)  # Unlike the other ways to hash, this releases Python's lock.
    return hasher.digest()
