"""`transplant`: gives a language model another tokenizer."""

import math
import os
import shutil
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from bpestage.adapting.id_map import NONE, IdMap
from bpestage.adapting.transplant.checkpoint import (
    GENERATION,
    INDEX,
    WEIGHTS,
    Checkpoint,
    read_checkpoint,
    read_config,
)
from bpestage.adapting.transplant.configs import Configs
from bpestage.adapting.transplant.layers import token_layers
from bpestage.adapting.transplant.rows import new_rows, sources_of
from bpestage.adapting.transplant.safetensors import Replacement, read_shard, write_shard
from bpestage.adapting.transplant.spec import TransplantSpec
from bpestage.api.loading import Named, loaded, referenced
from bpestage.api.progress import Progress
from bpestage.core.errors import InputError, naming, warn
from bpestage.core.files import PathLike, write_json
from bpestage.core.formats import manifest
from bpestage.core.kinds import path_argument
from bpestage.core.options import taking
from bpestage.core.outputs import check_can_be_folder, check_replaceable, staging_in
from bpestage.core.version import VERSION
from bpestage.corpus.paths import check_not_among
from bpestage.exchange.definition import interpreting
from bpestage.exchange.model_folder import (
    TRANSPLANTED,
    files_replaced_in,
    read_model,
    write_model,
)
from bpestage.exchange.reference import Reference
from bpestage.exchange.settings_files import (
    MODEL,
    TEMPLATE,
    chat_templates,
    why_overruled,
)
from bpestage.text.pipeline import Pipeline
from bpestage.text.templates import frame_of
from bpestage.tokenizer.token_kinds import FALLBACK


@taking(TransplantSpec)
def transplant(
    model: PathLike,
    tokenizer: Named,
    output: PathLike,
    *,
    force: bool = False,
    progress: bool | None = None,
    **options: Any,
) -> dict[str, int]:
    """Give a language model another tokenizer, as `bpestage transplant` does.

    Tokens that the model knows keep their embeddings, and each new token starts from the old tokens
    that spell it. The model then needs training to make good use of the new tokens.

    Args:
        model: A folder with config.json, safetensors weights and their tokenizer, or `hf:ORG/NAME`.
        tokenizer: The new tokenizer: a `Model`, a name that `load` takes, or a dict with `path` and
            the options of `load`.
        output: The folder to write, which transformers loads. An earlier transplant is replaced.
        force: Whether to replace any other model that the folder holds.
        progress: Whether to show a progress bar. Default: only on a terminal.
        {options}

    Returns:
        The number of tokens that `kept` their rows, the number that are `new`, and the model's
        `vocab_size`, which includes any padding.

    Examples:
        >>> import bpestage
        >>> later = bpestage.train(texts=["slow slow"], extend="my-model", add_tokens=1)
        >>> transplant("my-model", later, "my-model-v2")
        {'kept': 259, 'new': 1, 'vocab_size': 260}
    """
    spec, folder = TransplantSpec.of(options), path_argument("output", output)
    source, given = Reference.named(model), referenced(tokenizer)
    config = read_config(source)
    inputs = [source.place, *([given.file.parent] if isinstance(given, Reference) else [])]
    _check_output(folder, inputs, force)
    new = loaded(given)
    ids = IdMap(read_model(source), new._vocabulary)
    _check_tokenizer(ids.old.pipeline, ids.new.pipeline, config)
    if ids.new.pipeline.needs_sentencepiece and FALLBACK in ids.new.kinds:
        raise InputError(
            "transformers would run this tokenizer through SentencePiece, and then decodes the"
            " model's fallback bytes as text such as <0x41>; start from its tokenizer.json"
        )

    checkpoint = read_checkpoint(source, config)
    n_old_rows, layers = checkpoint.n_rows, token_layers(checkpoint)
    with naming(source.path):
        sources = sources_of(ids, n_old_rows)
    n_rows = len(sources.spellings)
    replacements = {
        layer.tensor.name: Replacement(
            layer.shape_for(n_rows), partial(new_rows, layer, sources, spec.init)
        )
        for layer in layers
    }
    configs = Configs(ids, n_old_rows, n_rows)
    with interpreting(checkpoint.folder / MODEL, MODEL):
        settings = {MODEL: configs.model(config)}
    with interpreting(checkpoint.folder / GENERATION, GENERATION):
        settings[GENERATION] = configs.generation(checkpoint.generation, config)

    with staging_in(folder, partial(_model_files_in, folder)) as staging:
        write_model(staging, ids.new, new._origin, VERSION)
        for name, content in settings.items():
            write_json(staging / name, content)
        for path in checkpoint.other_files:
            shutil.copyfile(path, staging / path.name)
        template = chat_templates(ids.new.pipeline).get("default")
        if template and any("processor" in path.name for path in checkpoint.other_files):
            (staging / TEMPLATE).write_bytes(template.encode())  # A processor reads only this file.
        _write_weights(staging, checkpoint, replacements, Progress(progress))
        _record_model_files(staging)
    n_kept = int((ids.old_ids != NONE).sum())
    return {"kept": n_kept, "new": len(ids.new) - n_kept, "vocab_size": n_rows}


def _check_output(folder: Path, inputs: list[Path], force: bool) -> None:
    check_can_be_folder(folder)
    check_not_among(inputs, [folder], "the folders of the model and the tokenizer")
    if (folder / "adapter_config.json").exists():
        raise InputError(
            f"{folder}: it holds an adapter, which transformers would load in place of the model"
        )
    earlier: dict[str, str] = {}
    with suppress(InputError, OSError):
        described = manifest.read_manifest(folder)
        if isinstance(described.get(TRANSPLANTED), dict):
            earlier = described["files"] | described[TRANSPLANTED]

    def is_ours(path: Path) -> bool:
        is_listed = path.name == manifest.NAME or manifest.is_as_listed(path, {"files": earlier})
        return bool(earlier) and is_listed

    for path in [] if force else sorted(folder.glob("[!.]*")):
        check_replaceable(path, is_ours, force)


def _record_model_files(folder: Path) -> None:
    """List the model's files in the manifest, so that the next transplant knows them as ours.

    They are apart from the tokenizer's `files`, which stay valid when the model is trained.
    """
    described = manifest.read_manifest(folder)
    names = sorted({*os.listdir(folder)} - {*described["files"], manifest.NAME})
    digests = {name: manifest.file_digest(folder / name, "xxh128") for name in names}
    write_json(folder / manifest.NAME, {**described, TRANSPLANTED: digests})


def _check_tokenizer(old: Pipeline, new: Pipeline, config: dict[str, Any]) -> None:
    """Refuse a tokenizer that transformers would misapply, and tell what the model loses."""
    if cause := new.split.why_unshared or why_overruled(config, new):
        raise InputError(f"transformers would not give this tokenizer's IDs: {cause}")
    if chat_templates(old) and not chat_templates(new):
        warn("the model had a chat template, and its new tokenizer has none; set `chat_template`")
    if any(frame_of(old.template)) and not any(frame_of(new.template)):
        warn("the model's tokenizer put special tokens around each text, and the new one does not")


def _model_files_in(folder: Path) -> list[Path]:
    """The files of an earlier model, which loaders would mix with the new model's."""
    weights = [folder / WEIGHTS, folder / INDEX, *folder.glob("model-*-of-*.safetensors")]
    return [*files_replaced_in(folder), *weights, *folder.glob("pytorch_model*.bin*")]


def _write_weights(
    folder: Path,
    checkpoint: Checkpoint,
    replacements: dict[str, Replacement],
    progress: Progress,
) -> None:
    paths = [folder / shard.path.name for shard in checkpoint.shards]
    with progress.bar("Writing", len(paths), " shards") as advance:
        for path, shard in zip(paths, checkpoint.shards, strict=True):
            write_shard(path, shard, replacements)
            advance(1)
    if checkpoint.shard_index:
        tensors = [tensor for path in paths for tensor in read_shard(path).tensors]
        totals = {
            "total_size": sum(tensor.n_bytes for tensor in tensors),
            "total_parameters": sum(math.prod(tensor.shape) for tensor in tensors),
        }
        write_json(folder / INDEX, {**checkpoint.shard_index, "metadata": totals})
