"""A language model's files, in a folder or on the Hub."""

import re
from pathlib import Path
from typing import Any, NamedTuple

from bpestage.adapting.transplant.configs import MEDIA
from bpestage.adapting.transplant.safetensors import Shard, Tensor, read_shard
from bpestage.core.errors import InputError, excerpt, warn
from bpestage.exchange import hub
from bpestage.exchange.definition import interpreting, read_object
from bpestage.exchange.reference import Reference
from bpestage.exchange.settings_files import MODEL

GENERATION, WEIGHTS = "generation_config.json", "model.safetensors"
INDEX = f"{WEIGHTS}.index.json"
# Files that say nothing about tokens, and that a copy of the model needs.
_PROCESSOR = ("preprocessor_config.json", "processor_config.json")
_LICENSES = ("LICENSE", "LICENSE.txt")
_UNCHANGED = (*_PROCESSOR, "video_preprocessor_config.json", *_LICENSES)
_GENERATES = re.compile("CausalLM|LMHead|Generation")  # In the name of a model's class.


class Checkpoint(NamedTuple):
    folder: Path
    config: dict[str, Any]
    generation: dict[str, Any] | None
    shard_index: dict[str, Any] | None  # None if the weights are a single file.
    shards: list[Shard]
    other_files: list[Path]

    @property
    def tensors(self) -> list[Tensor]:
        return [tensor for shard in self.shards for tensor in shard.tensors]

    @property
    def text_config(self) -> dict[str, Any]:
        """The settings of the language model itself, which a multimodal model nests."""
        nested = self.config.get("text_config")
        return self.config | (nested if isinstance(nested, dict) else {})

    @property
    def n_rows(self) -> int:
        """The `vocab_size` of the model, which may be larger than its tokenizer."""
        size = self.text_config.get("vocab_size")
        if type(size) is not int or size < 1:
            raise InputError(
                f"{self.folder / MODEL}: vocab_size: expected a whole number, found {excerpt(size)}"
            )
        return size


def read_config(reference: Reference) -> dict[str, Any]:
    if not _find(reference, MODEL):
        raise InputError(f"{reference.path}: no folder of a language model, as it has no {MODEL}")
    config = read_object(reference.place / MODEL)
    if config.get("model_type") == "whisper":
        raise InputError(
            f"{reference.path}: transformers runs Whisper only with its own class of tokenizer,"
            " which would replace ours"
        )
    if reference.commit and isinstance(config.get("auto_map"), dict):
        # The model's own code stays on the Hub, where transformers finds it by this prefix.
        prefix = f"{hub.repository_of(reference.path)}--"
        for key, name in config["auto_map"].items():
            if isinstance(name, str) and "--" not in name:
                config["auto_map"][key] = prefix + name
    return config


def read_checkpoint(reference: Reference, config: dict[str, Any]) -> Checkpoint:
    """Find the model's files beside its tokenizer, and read the headers of its weights."""
    folder, forms = reference.place, (WEIGHTS, INDEX)
    # Looking first spares a request for the other form, which would fail offline.
    present = [name for name in forms if (folder / name).exists()]
    form = next((name for name in present or forms if _find(reference, name)), None)
    if not form:
        raise InputError(
            f"{reference.path}: it has neither {WEIGHTS} nor {INDEX}; to convert other weights,"
            " load the model in transformers and call `save_pretrained`"
        )
    index, names = None, [WEIGHTS]
    if form == INDEX:
        index = read_object(folder / INDEX)
        with interpreting(folder / INDEX, "index"):
            names = sorted(set(index["weight_map"].values()))
            for name in names:
                if Path(name).name != name or not name.endswith(".safetensors"):
                    raise InputError(f"{excerpt(name)} is no safetensors file in its folder")
    shards = [read_shard(_find(reference, name) or folder / name) for name in names]
    if reference.commit:
        _download_small_files(reference, config)
    generation = read_object(folder / GENERATION) if (folder / GENERATION).exists() else None
    return Checkpoint(folder, config, generation, index, shards, _other_files(reference, config))


def _find(reference: Reference, name: str) -> Path | None:
    if reference.commit:
        return hub.download_beside(reference.path, name)
    return reference.place / name if (reference.place / name).is_file() else None


def _other_files(reference: Reference, config: dict[str, Any]) -> list[Path]:
    """The files to copy as they are."""
    folder = reference.place
    code = sorted(folder.glob("*.py")) if "auto_map" in config and not reference.commit else []
    named = [folder / name for name in _UNCHANGED]
    return [*filter(Path.is_file, named), *code]


def _download_small_files(reference: Reference, config: dict[str, Any]) -> None:
    """Download the settings and the license. Offline, refuse a model that is not cached whole."""
    unknown = hub.download_extras(reference.path, [GENERATION, *_UNCHANGED])

    def unsure_of(names: tuple[str, ...]) -> list[str]:
        """Of files that stand in for each other, those that the model may have beyond the cache."""
        is_cached = any((reference.place / name).exists() for name in names)
        return [] if is_cached else [name for name in names if name in unknown]

    generates = _GENERATES.search(str(config.get("architectures")))
    generation = unsure_of((GENERATION,)) if generates else []
    reads_media = any(key.startswith(MEDIA) and value for key, value in config.items())
    needed = unsure_of(_PROCESSOR) if reads_media else []
    # Behind a mirror, a cache that transformers filled does not say which files are absent.
    needed += generation if hub.records_absences(reference.path) else []
    if needed:
        raise InputError(
            f"{reference.path}: the Hub is out of reach, and its cache lacks {needed[0]}; run this"
            f" once online, or name {reference.place} to take only the files there"
        )
    if left_out := [*generation, *unsure_of(_LICENSES)]:
        warn(
            f"{reference.path}: the Hub is out of reach, so if the model has any of these files,"
            f" they are left out: {', '.join(left_out)}"
        )
