"""The transformer and its training. Importing this module loads PyTorch and transformers."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch.nn.functional import cross_entropy
from transformers import Qwen3Config, Qwen3Model

from bpestage.core.arrays import Array
from bpestage.evaluation.language_model.muon import Muon
from bpestage.evaluation.language_model.spec import Shape

_WARM_UP, _COOL_DOWN = 0.03, 0.5  # As shares of the training.
# The learning rates were tuned at this width. Wider models get lower ones.
_TUNED_WIDTH, _MUON_RATE, _ADAM_RATE = 128, 0.002, 0.02
_CACHE_BYTES_PER_THREAD = 24 << 20
_LOGITS_PER_THREAD = 256  # The tokens whose logits a CPU computes at once, within its cache.


class Transformer:
    """A language model over `mark` IDs. The ID `mark` itself is only read, and never predicted."""

    def __init__(self, shape: Shape, mark: int, seed: int, threads: int, device: str) -> None:
        torch.set_num_threads(threads)
        torch.manual_seed(seed)
        self._shape, self._mark, self._device = shape, mark, device
        self._has_bfloat16 = device == "cuda" and torch.cuda.is_bf16_supported(False)
        config = Qwen3Config(
            vocab_size=mark + 1,
            hidden_size=shape.width,
            intermediate_size=shape.hidden_width,
            num_hidden_layers=shape.layers,
            num_attention_heads=shape.heads,
            num_key_value_heads=shape.heads,
            head_dim=shape.width // shape.heads,
            max_position_embeddings=shape.context,
            use_cache=False,
        )
        self.model = Qwen3Model(config).to(self._device)
        matrices = {each for each in self.model.layers.parameters() if each.ndim == 2}
        others = [each for each in self.model.parameters() if each not in matrices]
        self._muon = Muon(list(matrices))
        self._adam = torch.optim.AdamW(others, betas=(0.9, 0.95), weight_decay=0.0, fused=True)
        # A step adds up the gradients of a few rows at a time, which fit a GPU or a CPU's cache.
        self.rows_at_once = (
            shape.rows_on_gpu(mark)
            if device == "cuda"
            else shape.rows_within(_CACHE_BYTES_PER_THREAD * threads, 0)
        )
        self.logits_at_once = 1 << 30 if device == "cuda" else _LOGITS_PER_THREAD * threads

    @property
    def device_name(self) -> str:
        return torch.cuda.get_device_name() if self._device == "cuda" else "CPU"

    def learn(self, rows: Array) -> float:
        """Add the gradient of the rows' mean loss, and return that loss in nats.

        Each row has one ID more than the context.
        """
        total, weight = torch.zeros((), device=self._device), 1 / rows[:, 1:].size
        for some in self._portions(rows):
            states, gradients = self._states(some), []
            for part, targets in self._stretches(states.detach(), some):
                with torch.no_grad():
                    nats, gradient = self._learn_output(part, targets, weight)
                total += nats
                gradients.append(gradient)
            states.backward(torch.cat(gradients))
        return float(total) * weight

    def update(self, progress: float) -> None:
        """Apply the gradient. `progress` is the share of the training that is done."""
        schedule = min(progress / _WARM_UP, 1, (1 - progress) / _COOL_DOWN)
        narrowness = _TUNED_WIDTH / self._shape.width
        torch.nn.utils.clip_grad_norm_(self.model.parameters(), 1.0)
        self._muon.step(schedule * _MUON_RATE * narrowness**0.5)
        self._adam.param_groups[0]["lr"] = schedule * _ADAM_RATE * narrowness
        self._adam.step()
        self.model.zero_grad()

    def bits(self, stream: Array) -> Array:
        """The bits of each ID but the first, with the stream cut into rows of the context."""
        context = self._shape.context
        padded = np.pad(stream, (0, (1 - len(stream)) % context), constant_values=self._mark)
        rows = np.lib.stride_tricks.sliding_window_view(padded, context + 1)[::context]
        with torch.no_grad():
            nats = [
                cross_entropy(
                    self._logits(part), targets, ignore_index=self._mark, reduction="none"
                )
                for some in self._portions(rows)
                for part, targets in self._stretches(self._states(some), some)
            ]
        return torch.cat(nats).cpu().double().numpy()[: len(stream) - 1] / math.log(2)

    def _portions(self, rows: Array) -> Iterator[torch.Tensor]:
        for first in range(0, len(rows), self.rows_at_once):
            some = rows[first : first + self.rows_at_once].astype(np.int64)
            yield torch.from_numpy(some).to(self._device)

    def _states(self, rows: torch.Tensor) -> torch.Tensor:
        with self._precision():
            return self.model(input_ids=rows[:, :-1]).last_hidden_state.flatten(0, 1)

    def _stretches(self, states: torch.Tensor, rows: torch.Tensor) -> Iterator[tuple[Any, Any]]:
        """The hidden states and the tokens that they should predict, a few at a time."""
        n = self.logits_at_once
        return zip(states.split(n), rows[:, 1:].flatten().split(n), strict=True)

    def _logits(self, states: torch.Tensor) -> torch.Tensor:
        with self._precision():
            return (states @ self.model.embed_tokens.weight[: self._mark].T).float()

    def _learn_output(
        self, states: torch.Tensor, targets: torch.Tensor, weight: float
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Add the output layer's gradient. Returns the summed loss, and the states' gradient.

        The logits' gradient is the predicted chances less 1 at the target. Autograd reaches it
        through several copies of the logits, which took nearly half of a small model's time.
        """
        embeddings, is_scored = self.model.embed_tokens.weight, (targets != self._mark)[:, None]
        if embeddings.grad is None:
            embeddings.grad = torch.zeros_like(embeddings)
        errors, places = self._logits(states), targets[:, None] * is_scored
        chances = torch.softmax(errors, 1, out=errors).gather(1, places)
        errors.scatter_(1, places, chances - 1)
        with self._precision():
            embeddings.grad[: self._mark] += errors.T @ (states * weight * is_scored)
            gradient = (errors @ embeddings[: self._mark]).to(states.dtype) * weight * is_scored
        return -(chances.clamp(min=1e-37).log() * is_scored).sum(), gradient

    def _precision(self) -> torch.autocast:
        return torch.autocast(self._device, torch.bfloat16, enabled=self._has_bfloat16)
