"""The transformer and its training. Importing this module loads PyTorch and transformers."""

import math
from collections.abc import Iterator

import numpy as np
import torch
from transformers import Qwen3Config, Qwen3Model

from bpestage.core.arrays import Array
from bpestage.training.language_model.muon import Muon
from bpestage.training.language_model.spec import Shape

_WARM_UP, _COOL_DOWN = 0.03, 0.5  # As shares of the training.
# The learning rates were tuned at this width. Wider models get lower ones.
_TUNED_WIDTH, _MUON_RATE, _ADAM_RATE = 128, 0.002, 0.02
_CACHE_BYTES_PER_THREAD = 24 << 20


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
            else shape.rows_within(_CACHE_BYTES_PER_THREAD * threads, mark)
        )

    @property
    def device_name(self) -> str:
        return torch.cuda.get_device_name() if self._device == "cuda" else "CPU"

    def learn(self, rows: Array) -> float:
        """Add the gradient of the rows' mean loss, and return that loss in nats.

        Each row has one ID more than the context.
        """
        total = torch.zeros((), device=self._device)
        for some in self._portions(rows):
            loss = self._losses(some).sum() / rows[:, 1:].size
            loss.backward()
            total += loss.detach()
        return float(total)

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
            nats = [self._losses(some).cpu().numpy() for some in self._portions(rows)]
        return np.concatenate(nats, dtype=float)[: len(stream) - 1] / math.log(2)

    def _portions(self, rows: Array) -> Iterator[torch.Tensor]:
        for first in range(0, len(rows), self.rows_at_once):
            some = rows[first : first + self.rows_at_once].astype(np.int64)
            yield torch.from_numpy(some).to(self._device)

    def _losses(self, rows: torch.Tensor) -> torch.Tensor:
        with torch.autocast(self._device, torch.bfloat16, enabled=self._has_bfloat16):
            states = self.model(input_ids=rows[:, :-1]).last_hidden_state
            logits = states.flatten(0, 1) @ self.model.embed_tokens.weight[: self._mark].T
        return torch.nn.functional.cross_entropy(
            logits.float(), rows[:, 1:].flatten(), ignore_index=self._mark, reduction="none"
        )
