"""`transplant`: gives a language model another tokenizer."""

import math
import shutil
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bpestage.adapting.id_map import NONE, IdMap
from bpestage.adapting.transplant.carried import names_in
from bpestage.adapting.transplant.checkpoint import (
    GENERATION,
    INDEX,
    WEIGHTS,
    Checkpoint,
    read_checkpoint,
    read_config,
)
from bpestage.adapting.transplant.configs import Configs, reads_media
from bpestage.adapting.transplant.inheriting import with_inherited
from bpestage.adapting.transplant.layers import count_rows, token_layers
from bpestage.adapting.transplant.rows import new_rows, sources_of
from bpestage.adapting.transplant.safetensors import Replacement, read_shard, write_shard
from bpestage.adapting.transplant.spec import TransplantSpec
from bpestage.api.loading import Named, loaded, referenced
from bpestage.api.progress import Progress
from bpestage.api.tuning import Tuning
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
) -> dict[str, Any]:
    """Give a language model another tokenizer, as `bpestage transplant` does.

    Tokens that the model knows keep their embeddings, and each new token starts from the old tokens
    that spell it. Those rows need training, which `tune` gives them.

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
        `vocab_size`, which includes any padding. If files other than the old tokenizer's were not
        carried over, `left_out` lists them by kind. With `tune`, `bits_per_byte` has the figures of
        the `original`, the `transplanted` and the `tuned` model, and the better of the last two is
        written.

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
    old, new = read_model(source), loaded(given)
    ids = IdMap(old, with_inherited(old, new._vocabulary))
    _check_tokenizer(ids.old.pipeline, ids.new.pipeline, config)
    if ids.new.pipeline.needs_sentencepiece and FALLBACK in ids.new.kinds:
        raise InputError(
            "transformers would run this tokenizer through SentencePiece, and then decodes the"
            " model's fallback bytes as text such as <0x41>; start from its tokenizer.json"
        )

    tuning = Tuning(spec, config, ids, folder) if spec.tune else None
    checkpoint = read_checkpoint(source, config, folder)
    n_old_rows = count_rows(checkpoint, int(np.flatnonzero(old.is_ordinary)[-1]) + 1)
    layers, carried = token_layers(checkpoint, n_old_rows), checkpoint.carried
    _check_replaceable(folder, filter(_is_hidden, carried.names), force)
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
        for name in carried.names:
            (staging / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(checkpoint.folder / name, staging / name)
        template = chat_templates(ids.new.pipeline).get("default")
        if template and (reads_media(config) or any("processor" in name for name in carried.names)):
            (staging / TEMPLATE).write_bytes(template.encode())  # A processor reads only this file.
        _write_weights(staging, checkpoint, replacements, Progress(progress))
        bits = tuning and tuning.run(checkpoint.folder, staging, layers, Progress(progress))
        _record_model_files(staging)
    n_kept = int(((ids.old_ids != NONE) & (ids.old_ids < n_old_rows)).sum())
    done: dict[str, Any] = {"kept": n_kept, "new": len(ids.new) - n_kept, "vocab_size": n_rows}
    done |= {"bits_per_byte": bits} if bits else {}
    return done | ({"left_out": carried.left_out} if carried.left_out else {})


def _check_output(folder: Path, inputs: list[Path], force: bool) -> None:
    check_can_be_folder(folder)
    check_not_among(inputs, [folder], "the folders of the model and the tokenizer")
    if (folder / "adapter_config.json").exists():
        raise InputError(
            f"{folder}: it holds an adapter, which transformers would load in place of the model"
        )
    earlier = _earlier_files(folder)
    files = (path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir())
    names = (path.relative_to(folder).as_posix() for path in files)
    _check_replaceable(folder, (n for n in names if n in earlier or not _is_hidden(n)), force)


def _is_hidden(name: str) -> bool:
    return "/." in f"/{name}"


def _check_replaceable(folder: Path, names: Iterable[str], force: bool) -> None:
    earlier = _earlier_files(folder)

    def is_ours(path: Path) -> bool:
        name = path.relative_to(folder).as_posix()
        is_listed = name == manifest.NAME or manifest.is_as_listed(path, {"files": earlier}, name)
        return bool(earlier) and is_listed

    for name in [] if force else sorted(names):
        check_replaceable(folder / name, is_ours, force)


def _earlier_files(folder: Path) -> dict[str, str]:
    """The digests of the files that an earlier transplant wrote into the folder, by their paths."""
    with suppress(InputError, OSError):
        described = manifest.read_manifest(folder)
        if isinstance(described.get(TRANSPLANTED), dict):
            return dict(described["files"] | described[TRANSPLANTED])
    return {}


def _record_model_files(folder: Path) -> None:
    """List the model's files in the manifest, so that the next transplant knows them as ours.

    They are apart from the tokenizer's `files`, which stay valid when the model is trained.
    """
    described = manifest.read_manifest(folder)
    names = sorted({*names_in(folder, folder)} - {*described["files"], manifest.NAME})
    digests = {name: manifest.file_digest(folder / name, "xxh128") for name in names}
    write_json(folder / manifest.NAME, {**described, TRANSPLANTED: digests})


def _check_tokenizer(old: Pipeline, new: Pipeline, config: dict[str, Any]) -> None:
    """Refuse a tokenizer that transformers would misapply, and tell what the model loses."""
    if cause := new.split.why_unshared or why_overruled(config, new):
        raise InputError(f"transformers would not give this tokenizer's IDs: {cause}")
    if any(frame_of(old.template)) and not any(frame_of(new.template)):
        warn("the model's tokenizer put special tokens around each text, and the new one does not")


def _model_files_in(folder: Path) -> list[Path]:
    """The files of an earlier model, which loaders would mix with the new model's."""
    weights = [folder / WEIGHTS, folder / INDEX, *folder.glob("model-*-of-*.safetensors")]
    carried = (folder / name for name in _earlier_files(folder).keys() & names_in(folder, folder))
    return [*files_replaced_in(folder), *weights, *folder.glob("pytorch_model*.bin*"), *carried]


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
