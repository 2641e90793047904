"""The options of a comparison's language model, and the budget that follows from them."""

from dataclasses import dataclass
from typing import NamedTuple

from bpestage.core.kinds import PATHS, Choice, Whole
from bpestage.core.options import option
from bpestage.corpus.options import SourceOptions

_MOST_BYTES_PER_TOKEN = 6
_FEWEST_SCORED_BYTES = 1 << 16
# Of a GPU of 16 GiB, this leaves a quarter to CUDA and to the gaps between tensors.
GPU_TENSOR_BYTES = 12 << 30


class Shape(NamedTuple):
    """The size of a transformer whose output layer shares the embeddings' weights."""

    layers: int
    width: int
    heads: int
    context: int  # The tokens in a row.
    rows: int  # The rows in one step of the optimizer.
    gpus: int = 1  # How many a training asks a cluster for.

    @property
    def hidden_width(self) -> int:
        return 3 * self.width

    @property
    def block_parameters(self) -> int:
        return self.layers * self.width * (4 * self.width + 3 * self.hidden_width)

    def operations_per_token(self, vocab_size: int) -> int:
        """The multiplications and additions of training on one token, forward and backward."""
        attention = self.layers * self.context * self.width
        return 6 * (self.block_parameters + vocab_size * self.width + attention)

    def rows_within(self, memory: int, vocab_size: int) -> int:
        """How many rows' activations and logits fit so many bytes as 32-bit floats. At least 1."""
        # The backward pass needs about 30 vectors from each layer, and three copies of the logits.
        floats = 32 * self.layers * self.width + 3 * vocab_size
        return max(memory // (4 * floats * self.context), 1)

    def rows_on_gpu(self, vocab_size: int) -> int:
        """How many rows fit a GPU beside the model."""
        # A weight has a gradient and up to two moments. The embeddings get two more gradients.
        floats = 4 * self.block_parameters + 6 * vocab_size * self.width
        return self.rows_within(GPU_TENSOR_BYTES - 4 * floats, vocab_size)


SHAPES = {
    "tiny": Shape(layers=2, width=128, heads=4, context=256, rows=16, gpus=0),
    "small": Shape(layers=6, width=384, heads=6, context=1024, rows=32),
    "medium": Shape(layers=12, width=768, heads=12, context=1024, rows=128),
}
# Without a language model, the cost of embeddings is shown for this one, of a billion parameters.
TYPICAL = Shape(layers=18, width=2048, heads=16, context=2048, rows=512)


class Trial(NamedTuple):
    """The settings of one training. All candidates of a comparison get the same trials."""

    size: str
    operations: int
    scored_bytes: int  # How much of the holdout is scored, all parts together.
    seed: int

    @property
    def shape(self) -> Shape:
        return SHAPES[self.size]

    def steps(self, vocab_size: int) -> int:
        shape = self.shape
        each = shape.rows * shape.context * shape.operations_per_token(vocab_size)
        return max(round(self.operations / each), 1)

    @property
    def most_text_bytes(self) -> int:
        """Enough text for any candidate, so that a new one leaves the others' text as it is."""
        return self.steps(0) * self.shape.rows * self.shape.context * _MOST_BYTES_PER_TOKEN


@dataclass(frozen=True, kw_only=True)
class LanguageModelSpec(SourceOptions):
    """The `language_model` of a comparison. Its source options are for its `corpus`."""

    corpus: tuple[str, ...] = option(
        PATHS, required=True, help="The files, folders or globs to train on, without the holdout's."
    )
    size: str = option(Choice(*SHAPES), "small", help="The size of the transformer.")
    tokens: int = option(
        Whole(1, 10**10, has_multiples=True),
        200_000_000,
        help="The tokens that the first candidate trains on. The others get as many operations.",
    )
    seeds: int = option(
        Whole(1, 100), 2, help="How often each candidate's model is trained, to show the noise."
    )

    def trials(self, first_vocab_size: int) -> list[Trial]:
        operations = self.tokens * SHAPES[self.size].operations_per_token(first_vocab_size)
        scored_bytes = max(self.tokens // 4, _FEWEST_SCORED_BYTES)
        return [Trial(self.size, operations, scored_bytes, seed) for seed in range(self.seeds)]
