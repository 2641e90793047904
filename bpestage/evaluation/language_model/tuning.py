"""Trains the rows of a transplanted model's new tokens. Importing this module loads PyTorch.

All other weights stay as they are, so the model's old tokens mean what they meant.
"""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
import transformers

from bpestage.core.arrays import Array, Ragged
from bpestage.core.errors import InputError
from bpestage.corpus.batches import Batch
from bpestage.evaluation.language_model import passages
from bpestage.evaluation.language_model.gpus import own_device
from bpestage.exchange.settings_files import roles_of
from bpestage.tokenizer.decoder import Decoder
from bpestage.tokenizer.encoder import Encoder
from bpestage.tokenizer.vocabulary import Vocabulary

WINDOWS, WINDOW_TOKENS = 8, 96  # Of one step.

_PASSAGE_BYTES = 1 << 10
_HELD_OUT_BYTES = 1 << 14
_RATE = 0.08  # The first learning rate, as a share of the typical size of the layer's values.
_ODDS_RATE = 0.1  # The same for the log odds of a token of an untied output layer.
_CHECKED_STEPS = 3  # Each kind of text in `spare_other_text` has as many tokens as these steps.
# Each token of the model's own writing counts as this many of the tuning's. With a fifth of
# it, English still lost about 0.5% after tuning on Russian.
_WRITTEN_WEIGHT = 100
_RIDGE = 3e-4
_SEED = 0


class Text(NamedTuple):
    training: list[bytes]
    held_out: list[bytes]

    @classmethod
    def of(cls, sample: Batch) -> "Text":
        size = min(_HELD_OUT_BYTES, len(sample.documents.values) // 10)
        held_out = passages.for_scoring({"": sample}, _PASSAGE_BYTES, size).passages
        held = Batch(Ragged.of_bytes(held_out), ())
        training = passages.for_training(sample, [held], _PASSAGE_BYTES, _SEED)
        if not (any(training) and any(held_out)):
            raise InputError("tune: there is too little distinct text to hold some of it out")
        return cls(training, held_out)


class LanguageModel:
    """A causal model of transformers, with its tokenizer. No code from its folder is run."""

    def __init__(self, folder: Path, vocabulary: Vocabulary) -> None:
        self._device = own_device()
        transformers.logging.disable_progress_bar()
        try:
            model = transformers.AutoModelForCausalLM.from_pretrained(
                folder,
                dtype=torch.float32 if self._device == "cpu" else "auto",
                trust_remote_code=False,
            )
        except ValueError as error:
            cause = str(error).partition("\n")[0]
            raise InputError(f"tune: transformers cannot load the model: {cause}") from None
        self._model = model.to(self._device).eval().requires_grad_(False)
        config = model.config.get_text_config()
        limits = (getattr(config, key, None) for key in ("max_position_embeddings", "max_seq_len"))
        self.context: int = next((each for each in limits if each and each > 0), 1 << 20)
        self._encoder, self._decoder = Encoder(vocabulary), Decoder(vocabulary)
        self._n_ids, roles = len(vocabulary), roles_of(vocabulary.pipeline)
        if not (start := roles.get("bos") or roles.get("eos")):
            raise InputError("tune: the tokenizer needs a `bos` or `eos` token to start a text")
        self._start = np.array([vocabulary.id_of(start)])

    @property
    def layers(self) -> dict[str, Any]:
        """The parameters that have a row for each token. Tied ones are the same object."""
        inputs, outputs = self._model.get_input_embeddings(), self._model.get_output_embeddings()
        layers = {"input": inputs.weight, "output": outputs.weight, "bias": outputs.bias}
        return {use: layer for use, layer in layers.items() if layer is not None}

    def encode(self, texts: Sequence[bytes]) -> Ragged:
        tokens = self._encoder.encode(Batch(Ragged.of_bytes(texts), ()))
        wide = Ragged(tokens.values.astype(np.int64), tokens.offsets)
        return wide.framed(self._start, np.zeros(0))

    def loss(self, ids: Array) -> Any:
        """The mean nats of each row's tokens after its first."""
        rows = torch.as_tensor(ids, device=self._device)
        logits = self._model(rows[:, :-1], use_cache=False).logits.float()
        return torch.nn.functional.cross_entropy(logits.flatten(0, 1), rows[:, 1:].flatten())

    def write(self, n_texts: int, n_tokens: int, without: list[int]) -> list[bytes]:
        """Sample texts from the model, seeded, and without some tokens."""
        settings = transformers.GenerationConfig(
            do_sample=True, top_k=0, top_p=1.0, temperature=1.0, repetition_penalty=1.0,
            max_new_tokens=min(n_tokens, self.context - 1), suppress_tokens=without,
            eos_token_id=[], pad_token_id=self._start.item(),
        )  # fmt: skip
        starts = torch.as_tensor(np.tile(self._start, (n_texts, 1)), device=self._device)
        with torch.random.fork_rng():
            torch.manual_seed(_SEED)
            rows = self._model.generate(starts, settings, attention_mask=torch.ones_like(starts))
        return [
            self._decoder.decode_whole(row[row < self._n_ids][1:]) for row in rows.cpu().numpy()
        ]

    def states_and_logits(self, ids: Array) -> tuple[Any, Any]:
        """The output layer's input and the model's logits, at each position of the rows."""
        states = []
        head = self._model.get_output_embeddings()
        with (
            torch.no_grad(),
            head.register_forward_pre_hook(lambda _, given: states.append(given[0])),
        ):
            logits = self._model(torch.as_tensor(ids, device=self._device), use_cache=False).logits
        return states[0].float(), logits.float()

    def bits_per_byte(self, texts: Sequence[bytes]) -> float:
        context, nats = self.context, 0.0
        with torch.no_grad():
            for ids in self.encode(texts):
                for part in (ids[at : at + context + 1] for at in range(0, len(ids) - 1, context)):
                    nats += float(self.loss(part[None])) * (len(part) - 1)
        return nats / math.log(2) / sum(map(len, texts))


def count_steps(n_tokens: int) -> int:
    return max(n_tokens // (WINDOWS * WINDOW_TOKENS), 1)


def tune(
    model: LanguageModel,
    new_ids: list[int],
    texts: Sequence[bytes],
    n_steps: int,
    forecast: Callable[[float], object],
) -> Iterator[None]:
    """Train the rows of `new_ids` in place, and yield after each step.

    `forecast` is called first, with the seconds that all steps should take.
    """
    layers, steps = model.layers, _windows(model, texts, n_steps)
    rows = [_Rows(layers[use], new_ids) for use in ("input", "bias") if use in layers]
    if layers["output"] is not layers["input"]:
        states = model.states_and_logits(steps[0][:, :-1])[0].flatten(0, 1)
        rows.append(_OutputRows(layers["output"], new_ids, states))
    groups = [{"params": each.parameters, "lr": _RATE * each.scale} for each in rows]
    optimizer = torch.optim.Adam(groups, betas=(0.8, 0.99))
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, n_steps)
    for step, windows in enumerate(steps):
        started = time.perf_counter()
        model.loss(windows).backward()
        for each in rows:
            each.take_gradient()
        optimizer.step()
        schedule.step()
        for each in rows:
            each.put_back()
        if not step:
            forecast(n_steps * (time.perf_counter() - started))
        yield


def spare_other_text(model: LanguageModel, new_ids: list[int], texts: Sequence[bytes]) -> None:
    """Keep the model from expecting the new tokens in text of other kinds.

    Tuning shows it one kind of text, so it learns to expect them everywhere. One vector, added to
    their output rows, corrects that. It is the logistic regression of whether a new token comes
    next, on the tuning's text and on text that the model writes with its old tokens alone.
    """
    written = model.write(_CHECKED_STEPS * WINDOWS, WINDOW_TOKENS, without=new_ids)
    rows = [ids[: model.context + 1] for ids in model.encode(written) if len(ids) > 1]
    # Nothing tells the two kinds apart at a text's start, and the model's own kind wins there.
    own = [(ids, 1, 1) for ids in np.concatenate(_windows(model, texts, _CHECKED_STEPS))]
    is_new = torch.zeros(len(model.layers["output"]), dtype=torch.bool)
    is_new[new_ids] = True
    found = []
    for ids, first, weight in [*own, *((ids, 0, _WRITTEN_WEIGHT) for ids in rows)]:
        states, logits = (each[0, first:].cpu() for each in model.states_and_logits(ids[None, :-1]))
        odds = logits[:, is_new].logsumexp(1) - logits[:, ~is_new].logsumexp(1)
        outcomes = is_new[ids[first + 1 :]].float()
        found.append((states, odds, outcomes, torch.full_like(odds, weight)))
    shift = _logistic_regression(*map(torch.cat, zip(*found, strict=True)))
    output = model.layers["output"].data
    output[new_ids] += shift.to(output)


def _logistic_regression(inputs: Any, offsets: Any, outcomes: Any, weights: Any) -> Any:
    """A short vector for which `offsets + inputs @ vector` gives the outcomes' log odds."""
    size, vector = inputs.norm(dim=1).mean(), torch.zeros(inputs.shape[1], requires_grad=True)
    optimizer = torch.optim.LBFGS([vector], max_iter=100, line_search_fn="strong_wolfe")
    misfit = torch.nn.BCEWithLogitsLoss(weights)

    def loss() -> Any:
        optimizer.zero_grad()
        total = misfit(offsets + inputs @ vector / size, outcomes) + _RIDGE * vector.square().sum()
        total.backward()
        return total

    optimizer.step(loss)
    return vector.detach() / size


def _windows(model: LanguageModel, texts: Sequence[bytes], n_steps: int) -> Array:
    """Each step's rows of IDs. No window comes twice before all have come.

    Each starts with the start token, since a model treats its first position unlike any other.
    """
    stream = model.encode(texts).values
    width = min(WINDOW_TOKENS, model.context, len(stream))
    windows = stream[: len(stream) // width * width].reshape(-1, width)
    order = np.resize(np.random.default_rng(_SEED).permutation(len(windows)), (n_steps, WINDOWS))
    return np.insert(windows, 0, stream[0], axis=1)[order]


class _Rows:
    """What is learned for one layer's new rows, in 32 bits: a move for each, and one for all."""

    def __init__(self, layer: Any, ids: list[int]) -> None:
        self._layer, self._ids = layer.requires_grad_(), torch.tensor(ids, device=layer.device)
        self._first = layer.detach()[self._ids].float()
        own = torch.zeros_like(self._to_moves(self._first))
        self.parameters = own, torch.zeros_like(own[:1])
        self.scale = float(layer.detach().norm(dtype=torch.float32)) / math.sqrt(layer.numel())

    def take_gradient(self) -> None:
        own, shift = self.parameters
        own.grad, self._layer.grad = self._to_moves(self._layer.grad[self._ids].float()), None
        shift.grad = own.grad.sum(0, keepdim=True)

    def put_back(self) -> None:
        own, shift = self.parameters
        rows = self._first + self._to_rows(own + shift)
        self._layer.data[self._ids] = rows.to(self._layer.dtype)

    def _to_moves(self, gradient: Any) -> Any:
        return gradient

    def _to_rows(self, moves: Any) -> Any:
        return moves


class _OutputRows(_Rows):
    """The rows of an untied output layer, which move slowly along the mean hidden state.

    In Pythia that mean is nine times as long as the rest of a state, so an ordinary step along it
    would change a logit by about 100. Here it is a column of its own, which acts as a bias.
    """

    def __init__(self, layer: Any, ids: list[int], states: Any) -> None:
        scale = float(layer.detach().std(0).float().mean())
        along = torch.nn.functional.normalize(states.mean(0, keepdim=True))
        across = torch.eye(along.shape[1], device=along.device) - along.T @ along
        as_bias = along / states.norm(dim=1).mean() * _ODDS_RATE / (_RATE * scale)
        self._basis = torch.cat([across, as_bias])
        super().__init__(layer, ids)
        self.scale = scale

    def _to_moves(self, gradient: Any) -> Any:
        return gradient @ self._basis.T

    def _to_rows(self, moves: Any) -> Any:
        return moves @ self._basis
