"""Which of a model's other files a transplant carries over. All are, but for the kinds here."""

import os
import re
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from bpestage.core.errors import InputError, excerpt
from bpestage.core.files import read_json
from bpestage.exchange.definition import interpreting
from bpestage.exchange.model_folder import TOKENIZER_FILES
from bpestage.exchange.settings_files import MORE_TEMPLATES

MODULES = "modules.json"  # It lists the folders of a sentence-transformers model.

_WEIGHTS = r"(pytorch_|tf_|flax_|rust_|openvino_)?model|consolidated"
_LEFT_OUT = {
    # In a submodule or a worktree, `.git` is a file that points to the folder.
    "hidden folders": re.compile(r"(.*/)?(\.[^/]*/.*|\.git)"),
    "an adapter of the old model": re.compile(r"adapter_(config\.json|model\.(safetensors|bin))"),
    "training state": re.compile(
        r"(checkpoint-\d+|global_step\d+|runs)/.*|trainer_state\.json|latest|zero_to_fp32\.py"
        r"|(optimizer|scheduler|scaler|rng_state|training_args)[\w-]*\.(pt|pth|bin)"
    ),
    "other copies of the old weights": re.compile(
        r"(onnx|openvino|coreml|original)/.*|.*\.(gguf|onnx(_data)?|tflite|mlmodel)"
        r"|params\.json"  # Mistral's own settings, for its consolidated weights.
        rf"|({_WEIGHTS})([.-].*)?\.(safetensors|bin|h5|msgpack|ot|pth?|ckpt)(\.index\.json)?"
    ),
}
# The old tokenizer's files, beside those that saving a tokenizer replaces.
_OF_A_TOKENIZER = re.compile(
    r"(spiece|spm|sentencepiece(\.bpe)?)\.model|tokenizer\.model\.v\d+|.*\.tiktoken|unigram\.json"
    r"|bpe\.codes|(source|target)\.spm"
)


class Carried(NamedTuple):
    names: list[str]  # Paths within the model's folder.
    left_out: dict[str, list[str]]  # By kind, the files and whole folders that stay behind.


def modules_in(folder: Path) -> list[str]:
    """The subfolders that a sentence-transformers model consists of."""
    if not (folder / MODULES).is_file():
        return []
    with interpreting(folder / MODULES, MODULES):
        paths = [str(each["path"]) for each in read_json(folder / MODULES) if each["path"]]
        for path in paths:
            if PurePosixPath(path).is_absolute() or ".." in PurePosixPath(path).parts:
                raise InputError(f"the module {excerpt(path)} lies outside the model's folder")
    return paths


def names_in(folder: Path, output: Path) -> list[str]:
    """The paths of the files below a folder, but not those of the transplant's own `output`."""
    names = []
    for parent, folders, files in os.walk(folder, followlinks=True):
        above = {each.resolve() for each in (output, Path(parent), *Path(parent).parents)}
        folders[:] = [name for name in folders if Path(parent, name).resolve() not in above]
        names += [Path(parent, name).relative_to(folder).as_posix() for name in files]
    return sorted(names)


def choose(names: list[str], rewritten: set[str], modules: list[str]) -> Carried:
    """Sort a model's files. The transplant writes those that are `rewritten` itself."""
    carried = Carried([], {})
    for name in names:
        is_replaced = name in TOKENIZER_FILES or name.startswith(f"{MORE_TEMPLATES}/")
        if name in rewritten or is_replaced or _OF_A_TOKENIZER.fullmatch(name):
            continue
        is_of_a_module = any(name.startswith(f"{module}/") for module in modules)
        kinds = (kind for kind, pattern in _LEFT_OUT.items() if pattern.fullmatch(name))
        if is_of_a_module or not (kind := next(kinds, None)):
            carried.names.append(name)
            continue
        top, slash, _ = name.partition("/")
        shown = top + slash if _LEFT_OUT[kind].fullmatch(f"{top}/-") else name
        if shown not in carried.left_out.setdefault(kind, []):
            carried.left_out[kind].append(shown)
    return carried
