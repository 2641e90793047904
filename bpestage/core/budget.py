"""The memory budget of counting and training, and the errors for exceeding it."""

from dataclasses import dataclass

from bpestage.core.errors import InputError

DEFAULT_MEMORY_MB = 2048

_PROCESS_MB = 150  # Python, its libraries and the batches in flight.
_SMALLEST_COUNTER_MB = 39  # A smaller counter would be emptied too often.
_LARGEST_COUNTER_MB = 160
_WORKER_MB = 20  # What a worker process takes besides its counter.
_COPIES_OF_A_DRAW = 4  # At the moment when its highest ranks are dropped.
# A cell is one symbol of one distinct pre-token, or the gap after it.
_TRAINING_BYTES_PER_CELL = 26


@dataclass(frozen=True)
class Budget:
    memory_mb: int = DEFAULT_MEMORY_MB
    trains_on_all: bool = False  # Every counted byte will be a cell, so counting can stop early.

    @property
    def max_cells(self) -> int:
        return ((self.memory_mb - _PROCESS_MB) << 20) // _TRAINING_BYTES_PER_CELL

    def counting_cores(self, cores: int) -> int:
        """How many of the cores can count at once. Their counters get a third of the budget."""
        return max(min(cores, self._counters_mb // _SMALLEST_COUNTER_MB), 1)

    def drawing_cores(self, cores: int, sample_bytes: int) -> int:
        """How many of the cores can each hold a draw of this size, beside the parent's."""
        each = _COPIES_OF_A_DRAW * sample_bytes + (_WORKER_MB << 20)
        fitting = ((self.memory_mb - _PROCESS_MB) << 20) // each - 1
        return max(min(cores, fitting), 1) if sample_bytes else cores

    def counter_bytes(self, cores: int) -> int:
        """The memory of one core's counter, which is emptied into the total when it is full."""
        return min((self._counters_mb << 20) // cores, _LARGEST_COUNTER_MB << 20)

    def workers_beside(self, total_bytes: int, cores: int) -> int:
        """How many of the cores' workers fit beside a total of this size, which may soon double."""
        room = ((self.memory_mb - _PROCESS_MB) << 20) - 2 * total_bytes
        return room // (self.counter_bytes(cores) + (_WORKER_MB << 20))

    @property
    def _counters_mb(self) -> int:
        return max(self.memory_mb - _PROCESS_MB, 0) // 3

    def check_counting(self, table_bytes: int, cells: int) -> None:
        # The total gets the other two thirds, however many cores there are.
        self._check(table_bytes * 3 // 2, "counting", "`sample: 0.1` counts a seeded tenth")
        if self.trains_on_all:
            self.check_training(cells)

    def check_training(self, cells: int) -> None:
        advice = "`min_count: 2` drops the pre-tokens seen once, `sample: 0.1` takes a seeded tenth"
        self._check(cells * _TRAINING_BYTES_PER_CELL, "training", advice)

    def _check(self, needed_bytes: int, work: str, advice: str) -> None:
        if _PROCESS_MB + (needed_bytes >> 20) > self.memory_mb:
            raise InputError(
                f"the corpus has too many distinct pre-tokens for {work} in {self.memory_mb:,} MiB;"
                f" {advice} of the corpus, and `memory_mb` raises the budget"
            )
