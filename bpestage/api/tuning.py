"""The `tune` option of `transplant`."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from bpestage.adapting.id_map import IdMap
from bpestage.adapting.transplant.checkpoint import is_causal
from bpestage.adapting.transplant.layers import Layer, use_by_name
from bpestage.adapting.transplant.safetensors import as_numbers, as_stored, read_shard
from bpestage.adapting.transplant.spec import TransplantSpec
from bpestage.api.progress import Progress
from bpestage.api.samples import list_texts, sample_of
from bpestage.core.display import counted, duration
from bpestage.core.errors import InputError
from bpestage.corpus.options import Reading

_TOKENS_PER_ROW = 50
_SAMPLED_BYTES_PER_TOKEN, _SMALLEST_SAMPLE, _LARGEST_SAMPLE = 32, 1 << 22, 1 << 28


class Tuning:
    """Creating it reads the text, and refuses what cannot be tuned before any file is written."""

    def __init__(
        self, spec: TransplantSpec, config: dict[str, Any], ids: IdMap, output: Path
    ) -> None:
        if not is_causal(config):
            raise InputError("tune: only a causal language model can be tuned")
        if not ids.added:
            raise InputError("tune: the tokenizer has no new token, so there is nothing to tune")
        if not (find_spec("torch") and find_spec("transformers")):
            raise InputError("tune: it needs `pip install 'bpestage[lm]'`")
        from bpestage.evaluation.language_model.tuning import Text

        self._ids, self._n_tokens = ids, spec.tune_tokens or _TOKENS_PER_ROW * len(ids.added)
        size = min(
            max(_SAMPLED_BYTES_PER_TOKEN * self._n_tokens, _SMALLEST_SAMPLE), _LARGEST_SAMPLE
        )
        sources = list_texts({"tune": list(spec.tune)}, Reading(), [output])["tune"]
        self._text = Text.of(sample_of("tune", sources, Reading(), size))

    def run(
        self, original: Path, folder: Path, layers: list[Layer], progress: Progress
    ) -> dict[str, float]:
        """Tune the transplant in `folder`. Returns the bits per byte of the three models.

        The tuned rows are written only if they predict the held-out text better.
        """
        from bpestage.evaluation.language_model import tuning

        new_ids, text, n_steps = self._ids.added, self._text, tuning.count_steps(self._n_tokens)
        bits = {
            "original": tuning.LanguageModel(original, self._ids.old).bits_per_byte(text.held_out)
        }
        model = tuning.LanguageModel(folder, self._ids.new)
        bits["transplanted"] = model.bits_per_byte(text.held_out)

        def forecast(seconds: float) -> None:
            rows, tokens = counted(len(new_ids), "new token"), counted(self._n_tokens, "token")
            progress.tell(f"tuning {rows} on {tokens} of text will take about {duration(seconds)}")

        with progress.bar("Tuning", n_steps, " steps") as advance:
            for _ in tuning.tune(model, new_ids, text.training, n_steps, forecast):
                advance(1)
        tuning.spare_other_text(model, new_ids, text.training)
        stored = {}
        for layer in layers:  # The model is scored as its files would hold it.
            weights = model.layers[use_by_name(layer.tensor) or ""].data
            rows = as_stored(weights[new_ids].float().cpu().numpy(), layer.rows().dtype)
            weights[new_ids] = weights.new_tensor(as_numbers(rows))
            stored[layer.tensor.name] = rows
        bits["tuned"] = model.bits_per_byte(text.held_out)
        del model
        if bits["tuned"] < bits["transplanted"]:
            for layer in layers:
                _write_rows(folder, layer, new_ids, stored[layer.tensor.name])
        return bits


def _write_rows(folder: Path, old: Layer, ids: list[int], rows: np.ndarray) -> None:
    tensors = read_shard(folder / old.tensor.path.name).tensors
    tensor = next(each for each in tensors if each.name == old.tensor.name)
    with open(tensor.path, "r+b") as file:
        for i, row in zip(ids, rows, strict=True):
            file.seek(tensor.start + i * row.nbytes)
            file.write(row.tobytes())
