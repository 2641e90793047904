"""A language model's files, in a folder or on the Hub."""

import re
from pathlib import Path
from typing import Any, NamedTuple

from bpestage.adapting.transplant.carried import MODULES, Carried, choose, modules_in, names_in
from bpestage.adapting.transplant.configs import reads_media
from bpestage.adapting.transplant.safetensors import Shard, Tensor, read_shard
from bpestage.core.errors import InputError, excerpt, warn
from bpestage.exchange import hub
from bpestage.exchange.definition import interpreting, read_object
from bpestage.exchange.reference import Reference
from bpestage.exchange.settings_files import MODEL

GENERATION, WEIGHTS = "generation_config.json", "model.safetensors"
INDEX = f"{WEIGHTS}.index.json"
_PROCESSOR = ("preprocessor_config.json", "processor_config.json")
_LICENSES = ("LICENSE", "LICENSE.txt")
# The files to ask for by name, if the Hub gives no listing.
_KNOWN = (
    *(*_PROCESSOR, "video_preprocessor_config.json", *_LICENSES, "README.md"),
    *(MODULES, "sentence_bert_config.json", "config_sentence_transformers.json"),
)
_OF_A_MODULE = (MODEL, WEIGHTS, "pytorch_model.bin")
_GENERATES = re.compile("CausalLM|LMHead|Generation")  # In the name of a model's class.


class Checkpoint(NamedTuple):
    folder: Path
    config: dict[str, Any]
    generation: dict[str, Any] | None
    shard_index: dict[str, Any] | None  # None if the weights are a single file.
    shards: list[Shard]
    carried: Carried

    @property
    def tensors(self) -> list[Tensor]:
        return [tensor for shard in self.shards for tensor in shard.tensors]

    @property
    def text_config(self) -> dict[str, Any]:
        """The settings of the language model itself, which a multimodal model nests."""
        nested = self.config.get("text_config")
        return self.config | (nested if isinstance(nested, dict) else {})


def is_causal(config: dict[str, Any]) -> bool:
    generates = _GENERATES.search(str(config.get("architectures")))
    return bool(generates) and not config.get("is_encoder_decoder")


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


def read_checkpoint(reference: Reference, config: dict[str, Any], output: Path) -> Checkpoint:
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
    rewritten = {MODEL, GENERATION, INDEX, *names}
    listed = _download_others(reference, config, rewritten) if reference.commit else []
    carried = choose(sorted({*listed, *names_in(folder, output)}), rewritten, modules_in(folder))
    generation = read_object(folder / GENERATION) if (folder / GENERATION).exists() else None
    return Checkpoint(folder, config, generation, index, shards, carried)


def _find(reference: Reference, name: str) -> Path | None:
    if reference.commit:
        return hub.download_beside(reference.path, name)
    return reference.place / name if (reference.place / name).is_file() else None


def _download_others(
    reference: Reference, config: dict[str, Any], rewritten: set[str]
) -> list[str]:
    """Download the files to carry over. Returns the repository's listing, if it gives one."""
    folder, listed = reference.place, hub.list_files(reference.path)
    if listed is None:
        _download_known_files(reference, config)
        return []
    for name in {MODULES, GENERATION}.intersection(listed):
        _find(reference, name)
    for name in choose(listed, rewritten, modules_in(folder)).names:
        _find(reference, name)
    return listed


def _download_known_files(reference: Reference, config: dict[str, Any]) -> None:
    """Download the usual files. Offline, refuse a model that is not cached whole."""
    unknown = hub.download_extras(reference.path, [GENERATION, *_KNOWN])
    modules = modules_in(reference.place)
    unknown += hub.download_extras(
        reference.path, [f"{m}/{n}" for m in modules for n in _OF_A_MODULE]
    )

    def unsure_of(names: tuple[str, ...]) -> list[str]:
        """Of files that stand in for each other, those that the model may have beyond the cache."""
        is_cached = any((reference.place / name).exists() for name in names)
        return [] if is_cached else [name for name in names if name in unknown]

    generates = _GENERATES.search(str(config.get("architectures")))
    generation = unsure_of((GENERATION,)) if generates else []
    needed = unsure_of(_PROCESSOR) if reads_media(config) else []
    # The module that normalizes has no files.
    needed += [n for m in modules if "Normalize" not in m for n in unsure_of((f"{m}/{MODEL}",))]
    # Behind a mirror, a cache that transformers filled does not say which files are absent.
    needed += generation if hub.records_absences(reference.path) else []
    if needed:
        raise InputError(
            f"{reference.path}: the Hub is out of reach, and its cache lacks {needed[0]}; run this"
            f" once online, or name {reference.place} to take only the files there"
        )
    if left_out := [
        *generation,
        *([] if generates else unsure_of((MODULES,))),
        *unsure_of(_LICENSES),
    ]:
        warn(
            f"{reference.path}: the Hub is out of reach, so if the model has any of these files,"
            f" they are left out: {', '.join(left_out)}"
        )
