"""Identifies the tensors that have a row for each token, by their names and shapes."""

import re
from typing import NamedTuple

import numpy as np

from bpestage.adapting.transplant.checkpoint import Checkpoint
from bpestage.adapting.transplant.safetensors import FLOAT_TYPES, Tensor
from bpestage.core.arrays import Array
from bpestage.core.errors import InputError, excerpt
from bpestage.exchange.settings_files import MODEL

INPUT, OUTPUT, TIED, BIAS = "input", "output", "tied", "bias"

_INPUTS = "embed_tokens|wte|embed_in|word_embeddings|tok_embeddings|embeddings?|shared"
_OUTPUTS = "lm_head|embed_out|output|output_layer|head|decoder|proj_out|predictions"
_OUTPUTS += "|vocab_projector|generator_lm_head"
_NAMES = {
    INPUT: re.compile(rf"(?:.*\.)?(?:{_INPUTS})\.weight"),
    OUTPUT: re.compile(rf"(?:.*\.)?(?:{_OUTPUTS})\.weight"),
    BIAS: re.compile(rf"(?:.*\.)?(?:{_OUTPUTS})\.bias|final_logits_bias"),
}
_IN_A_BLOCK, _POSITIONS = re.compile(r"\.\d+\.(?!.*emb)"), re.compile(r"\bwpe\b|position")
_COMPARED_ROWS = 1 << 12


class Layer(NamedTuple):
    tensor: Tensor
    use: str

    def rows(self) -> Array:
        """The stored values, with a row for each ID. A bias has rows of one value."""
        values = self.tensor.mapped()
        return values.reshape(-1, 1) if self.use == BIAS else values

    def shape_for(self, n_rows: int) -> list[int]:
        shape = self.tensor.shape
        return [*shape[:-1], n_rows] if self.use == BIAS else [n_rows, shape[1]]


def count_rows(checkpoint: Checkpoint, n_tokens: int) -> int:
    """The model's `vocab_size`, which may exceed the `n_tokens` ordinary IDs of its tokenizer.

    A config may leave the size to its class. It is then that of the smallest embeddings that fit.
    """
    size = checkpoint.text_config.get("vocab_size")
    if size is None:
        shapes = (each.shape for each in checkpoint.tensors if _NAMES[INPUT].fullmatch(each.name))
        size = min(
            (each[0] for each in shapes if len(each) == 2 and each[0] >= n_tokens), default=None
        )
    if type(size) is not int or size < 1:
        found = excerpt(size)
        raise InputError(
            f"{checkpoint.folder / MODEL}: vocab_size: expected a whole number, found {found}"
        )
    return size


def token_layers(checkpoint: Checkpoint, n_rows: int) -> list[Layer]:
    """Find the input embeddings, and the output layer with its bias.

    Any other tensor that could have a row for each token is refused, since we could not update it.
    """
    layers = []
    for tensor in checkpoint.tensors:
        if n_rows not in tensor.shape or not tensor.n_bytes:
            continue
        use = _use_of(tensor, n_rows)
        if use and tensor.dtype in FLOAT_TYPES:
            layers.append(Layer(tensor, use))
        elif use or not _has_that_size_by_chance(tensor, checkpoint, n_rows):
            cause = f"its type is {tensor.dtype}" if use else "its use is unknown"
            raise InputError(
                f"{tensor.path}: the tensor {excerpt(tensor.name, 80)} of shape {tensor.shape} has"
                f" the vocabulary's size, but {cause}, so the model cannot be transplanted"
            )
    inputs, outputs = ([each for each in layers if each.use == use] for use in (INPUT, OUTPUT))
    if not inputs:
        raise InputError(
            f"{checkpoint.folder}: no tensor is recognized as the embeddings of {n_rows:,} tokens,"
            " which is the vocab_size of its config.json"
        )
    # A tied output layer is either left out of the files, or stored as a copy of the embeddings.
    tied = {
        layer.tensor.name
        for one in inputs
        for other in outputs or [one]
        if one is other or _are_equal(one, other)
        for layer in (one, other)
    }
    return [each._replace(use=TIED) if each.tensor.name in tied else each for each in layers]


def use_by_name(tensor: Tensor) -> str | None:
    return next((use for use, name in _NAMES.items() if name.fullmatch(tensor.name)), None)


def _use_of(tensor: Tensor, n_rows: int) -> str | None:
    use = use_by_name(tensor)
    if use == BIAS:
        return use if tensor.shape in ([n_rows], [1, n_rows]) else None
    return use if len(tensor.shape) == 2 and tensor.shape[0] == n_rows else None


def _has_that_size_by_chance(tensor: Tensor, checkpoint: Checkpoint, n_rows: int) -> bool:
    """Whether the tensor holds positions or a block's weights, and the config explains its size.

    A block's weights are up to four times as wide as a width in the config.
    """
    widths = [
        value
        for key, value in checkpoint.text_config.items()
        if type(value) is int and not re.search("vocab|token", key)
    ]
    is_explained = any(n_rows in (w, 2 * w, 3 * w, 4 * w) for w in widths)
    is_weight = tensor.dtype in FLOAT_TYPES and _IN_A_BLOCK.search(tensor.name)
    return is_explained and bool(is_weight or _POSITIONS.search(tensor.name))


def _are_equal(one: Layer, other: Layer) -> bool:
    if (one.tensor.dtype, one.tensor.shape) != (other.tensor.dtype, other.tensor.shape):
        return False
    these, those = one.rows().view(np.uint8), other.rows().view(np.uint8)
    stretches = (slice(at, at + _COMPARED_ROWS) for at in range(0, len(these), _COMPARED_ROWS))
    return all(np.array_equal(these[each], those[each]) for each in stretches)
