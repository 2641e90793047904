"""The files in which transformers keeps roles, the chat template and other settings."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from bpestage.errors import warn
from bpestage.exchange.definition import interpreting, read_object
from bpestage.inputs.pipeline import Pipeline
from bpestage.inputs.text import read_text

CONFIG = "tokenizer_config.json"
PATTERNS = (
    CONFIG,
    "special_tokens_map.json",
    "config.json",
    "chat_template.jinja",
    "additional_chat_templates/*.jinja",
)

_END = "<|endoftext|>"
_ROBERTA = {
    "bos": "<s>",
    "cls": "<s>",
    "eos": "</s>",
    "sep": "</s>",
    "unk": "<unk>",
    "pad": "<pad>",
    "mask": "<mask>",
}
_GPT2 = {"bos": _END, "eos": _END, "unk": _END}
_LLAMA = {"bos": "<s>", "eos": "</s>", "unk": "<unk>"}
# What transformers' own classes assume. We must name the general class, so this is spelled out.
_ROLES_OF_CLASS = {
    **dict.fromkeys(["gpt2", "gptneo", "gptj", "whisper"], _GPT2),
    **dict.fromkeys(["roberta", "bart"], _ROBERTA),
    **dict.fromkeys(["llama", "mistral"], _LLAMA),
    "gptneox": {**_GPT2, "pad": "<|padding|>"},
    "qwen2": {"eos": _END, "unk": _END, "pad": _END},
    "gemma": {"bos": "<bos>", "eos": "<eos>", "unk": "<unk>", "pad": "<pad>", "mask": "<mask>"},
}
_PADDING_LEFT = ("llama", "mistral", "gemma")


def settings_files(folder: Path) -> list[Path]:
    return [path for pattern in PATTERNS for path in sorted(folder.glob(pattern))]


def read_settings(folder: Path) -> tuple[dict[str, Any], str]:
    """All as one tokenizer_config.json would hold them, and the class that they ask for."""
    config, roles, model = (
        read_object(folder / name) if (folder / name).exists() else {} for name in PATTERNS[:3]
    )
    config = {**config, **roles} if "added_tokens_decoder" not in config else {**roles, **config}
    templates = {path.stem: read_text(path) for path in sorted(folder.glob(PATTERNS[4]))}
    if (folder / PATTERNS[3]).exists():
        templates["default"] = read_text(folder / PATTERNS[3])
    if templates:
        listed = [{"name": name, "template": text} for name, text in templates.items()]
        config["chat_template"] = templates["default"] if list(templates) == ["default"] else listed
    with interpreting(folder / CONFIG, CONFIG):
        kind = config.pop("tokenizer_class", None) or model.get("model_type") or ""
        config |= {
            key: _plain(value)
            for key, value in config.items()
            if key.endswith(("_token", "_tokens"))
        }
        config.pop("auto_map", None)  # It would load the base's own code in place of our files.
        return config, kind.lower().partition("tokenizer")[0].replace("_", "")


def with_class_defaults(config: dict[str, Any], kind: str, pipeline: Pipeline) -> dict[str, Any]:
    known = {token.content for token in pipeline.added}
    roles = {
        f"{role}_token": name
        for role, name in _ROLES_OF_CLASS.get(kind, {}).items()
        if name in known
    }
    side = {"padding_side": "left"} if kind in _PADDING_LEFT else {}
    return {"eos_token": None, **roles, **side, **config}  # We assume no role that it lacks.


def tokenizer_config(pipeline: Pipeline, added_ids: Mapping[str, int], size: int) -> bytes:
    # Under any other class, transformers replaces the split with that class's own.
    config = {"tokenizer_class": "PreTrainedTokenizerFast", "clean_up_tokenization_spaces": False}
    config |= {"eos_token": _END} if _END in pipeline.specials else {}
    config |= pipeline.kept.get("config", {})
    if "added_tokens_decoder" in config:
        tokens = sorted(pipeline.added, key=lambda token: added_ids[token.content])
        config["added_tokens_decoder"] = {
            added_ids[token.content]: asdict(token) for token in tokens
        }
    if "vocab_size" in config:
        config["vocab_size"] = size
    return json.dumps(config, indent=2).encode() + b"\n"


def warn_of_a_models_own_split(folder: Path) -> None:
    if (folder / "config.json").exists() and (
        kind := read_object(folder / "config.json").get("model_type")
    ):
        warn(
            f"{folder}: beside the config.json of a {kind} model, AutoTokenizer may replace the"
            " split with that model's own, as it does for qwen2; PreTrainedTokenizerFast never does"
        )


def _plain(token: Any) -> Any:
    """A role's token may be an object, whose flags tokenizer.json has too."""
    if isinstance(token, list):
        return list(map(_plain, token))
    return token["content"] if isinstance(token, dict) and "content" in token else token
