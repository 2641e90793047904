"""The files in which transformers keeps roles, added tokens, the chat template and settings."""

import json
from collections.abc import Container, Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from bpestage.core.errors import InputError, excerpt
from bpestage.core.strings import read_text
from bpestage.exchange.added_tokens import Additions, added_token
from bpestage.exchange.auto_tokenizer import (
    IMPOSED_CLASSES,
    IMPOSED_PIPELINES,
    QWEN_SPLITS,
    READ_AS_THEY_ARE,
    class_that_builds,
    why_no_sentencepiece,
)
from bpestage.exchange.definition import interpreting, read_object
from bpestage.text.model_settings import MARKED
from bpestage.text.pipeline import (
    FIRST,
    KEEPS_REAL_SPACE,
    MISSING,
    UNKNOWN_TEXT,
    AddedToken,
    Pipeline,
)
from bpestage.text.splits import Split
from bpestage.text.templates import frame_of, starting_with

CONFIG, ROLE_MAP, ADDED, MODEL, TEMPLATE, PROCESSOR_TEMPLATE = FILES = (
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "config.json",
    "chat_template.jinja",
    "chat_template.json",
)
MORE_TEMPLATES = "additional_chat_templates"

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
_BERT = {role: f"[{role.upper()}]" for role in ("unk", "sep", "pad", "cls", "mask")}
BERT_CLASSES = ("bert", "distilbert", "electra", "mobilebert", "squeezebert", "convbert")
_BERT_SETTINGS = {
    "do_lower_case": "lowercase",
    "strip_accents": "strip_accents",
    "tokenize_chinese_chars": "handle_chinese_chars",
}
_GPT2 = {"bos": _END, "eos": _END, "unk": _END}
_LLAMA = {"bos": "<s>", "eos": "</s>", "unk": "<unk>"}
_GEMMA = {role: f"<{role}>" for role in ("bos", "eos", "unk", "pad", "mask")}
# The roles that transformers' own classes assume. Our export names the generic class, so it must
# spell them out.
_ROLES_OF_CLASS = {
    **dict.fromkeys(BERT_CLASSES, _BERT),
    **dict.fromkeys(["xlmroberta", "camembert"], _ROBERTA),
    "mpnet": {**_ROBERTA, "unk": "[UNK]"},
    "albert": {**_BERT, "bos": "[CLS]", "eos": "[SEP]", "unk": "<unk>", "pad": "<pad>"},
    "t5": {"eos": "</s>", "unk": "<unk>", "pad": "<pad>"},
    "clip": {**_GPT2, "bos": "<|startoftext|>", "pad": _END},
    **dict.fromkeys(["gpt2", "gptneo", "gptj", "whisper"], _GPT2),
    **dict.fromkeys(["roberta", "bart"], _ROBERTA),
    **dict.fromkeys(["llama", "mistral"], _LLAMA),
    "gptneox": {**_GPT2, "pad": "<|padding|>"},
    **{kind: {"eos": _END, "unk": _END, "pad": _END} for kind in QWEN_SPLITS},
    **dict.fromkeys(["gemma", "siglip2"], _GEMMA),
}
ROLES = ("bos", "eos", "unk", "sep", "pad", "cls", "mask")  # In the order of transformers.
_WITH_SEGMENTS = {*BERT_CLASSES, "deberta", "debertav2", "fnet", "ernie"} - {"distilbert"}
# The other settings that some classes assume.
_HABITS: list[tuple[Container[str], str, Any]] = [
    (("llama", "mistral", "gemma", "siglip2"), "padding_side", "left"),
    (_WITH_SEGMENTS, "model_input_names", ["input_ids", "token_type_ids", "attention_mask"]),
]


@dataclass(frozen=True)
class Settings:
    """What transformers reads beside a tokenizer's file."""

    # All settings, merged into the form of one tokenizer_config.json.
    config: dict[str, Any] = field(default_factory=dict)
    kind: str = ""  # The tokenizer's class, such as "llama" for LlamaTokenizerFast.
    model_type: str = ""
    added_ids: dict[str, int] = field(default_factory=dict)  # From added_tokens.json.
    names_class: bool = False  # Whether the files give the `kind`, so that it is no guess of ours.

    @property
    def lists_tokens(self) -> bool:
        return bool(self.added_ids or self.config.get("added_tokens_decoder"))

    def applied_to(self, pipeline: Pipeline) -> Pipeline:
        """Keep the settings for the export, with the defaults of their class spelled out."""
        if not (self.config or self.kind):
            return pipeline
        known = {token.content for token in pipeline.added}
        roles = {
            f"{role}_token": name
            for role, name in _ROLES_OF_CLASS.get(self.kind, {}).items()
            if name in known
        }
        habits = {key: value for kinds, key, value in _HABITS if self.kind in kinds}
        # The export would otherwise assume an end token that the original lacks.
        config = {"eos_token": None, **roles, **habits, **pipeline.kept.get("config", {})}
        config |= self.config
        start = config.get("bos_token") if config.get("add_bos_token") else None
        if start in pipeline.specials and not pipeline.template:
            pipeline = replace(pipeline, template=starting_with(start))
        return replace(pipeline, kept={**pipeline.kept, "config": config})

    def as_class_reads(self, pipeline: Pipeline) -> Pipeline:
        """Adjust the pipeline to the way its transformers class reads the file.

        Those classes decide the leading space by their settings, and not by the tokenizer's file.
        """
        adds_space = self.config.get("add_prefix_space")
        if (
            self.kind == "llama"
            and pipeline.model.spelling == MARKED
            and self.model_type not in READ_AS_THEY_ARE
        ):
            scheme = MISSING if self.config.get("legacy") else FIRST
            prefix = "" if adds_space is False else scheme
            pipeline = replace(pipeline, prefix=prefix, split=Split("none"), early_splits=0)
            decoding = (UNKNOWN_TEXT, KEEPS_REAL_SPACE)  # The class has its own decoder.
            kept = {key: value for key, value in pipeline.kept.items() if key not in decoding}
            pipeline = replace(pipeline, normalizers=(), kept=kept)
            return pipeline.stripping_space(bool(prefix))
        if self.kind in (*BERT_CLASSES, "mpnet"):
            return replace(
                pipeline, normalizers=tuple(map(self.as_bert_reads, pipeline.normalizers))
            )
        if adds_space and self.kind in _ROLES_OF_CLASS and pipeline.split == Split("gpt2"):
            return replace(pipeline, prefix=MISSING)
        return pipeline

    def as_bert_reads(self, normalizer: Mapping[str, Any]) -> Mapping[str, Any]:
        """The normalizer with the settings that BERT's class takes from the config."""
        given = {own: self.config[key] for key, own in _BERT_SETTINGS.items() if key in self.config}
        return {**normalizer, **given} if normalizer["type"] == "BertNormalizer" else normalizer

    def of_class(self, kind: str) -> "Settings":
        """The settings with a class's own roles, so that a file which lacks a token gets it."""
        roles = {f"{role}_token": name for role, name in _ROLES_OF_CLASS.get(kind, {}).items()}
        return replace(self, kind=kind, config=roles | self.config)

    def roles(self, kind: str, known: Container[str]) -> dict[str, str]:
        """The `known` tokens that play a role under a class, by role."""
        defaults = _ROLES_OF_CLASS.get(kind, {})
        roles = {role: self.config.get(f"{role}_token", defaults.get(role)) for role in ROLES}
        return {role: name for role, name in roles.items() if name and name in known}

    def add_listed_tokens(self, additions: Additions) -> None:
        """Add the tokens that the settings give an ID."""
        described = self.config.get("added_tokens_decoder")
        for i, entry in sorted((int(i), entry) for i, entry in (described or {}).items()):
            additions.add(added_token(entry), i)
        specials = set(self._special_names())
        for name, i in sorted(self.added_ids.items(), key=lambda item: item[1]):
            if described is None and name not in additions.tokens:
                is_special = name in specials
                additions.add(AddedToken(name, is_special, normalized=not is_special), i)

    def add_named_tokens(self, additions: Additions) -> None:
        """Add the special tokens that the settings only name, such as a new `pad_token`."""
        for name in self._special_names():
            if name not in additions.tokens:
                additions.add(AddedToken(name))

    def _special_names(self) -> Iterator[str]:
        keys = [*(f"{role}_token" for role in ROLES), *self.config]  # Also keys like `image_token`.
        roles = [self.config.get(key) for key in keys if key.endswith("_token")]
        extra = self.config.get("extra_special_tokens")
        extra = extra or self.config.get("additional_special_tokens") or []
        names = [*roles, *(extra.values() if isinstance(extra, dict) else extra)]
        return (name for name in names if name and isinstance(name, str))


def settings_files(folder: Path) -> list[Path]:
    named = [folder / name for name in FILES if (folder / name).exists()]
    return [*named, *sorted(folder.glob(f"{MORE_TEMPLATES}/*.jinja"))]


def read_settings(folder: Path) -> Settings:
    config, roles, added, model = (
        _object(folder / name) for name in (CONFIG, ROLE_MAP, ADDED, MODEL)
    )
    config = {**config, **roles} if "added_tokens_decoder" not in config else {**roles, **config}
    templates = {
        "default" if path.name == TEMPLATE else path.stem: read_text(path)
        for path in settings_files(folder)
        if path.suffix == ".jinja"
    }
    if templates:
        listed = [{"name": name, "template": text} for name, text in templates.items()]
        config["chat_template"] = templates["default"] if list(templates) == ["default"] else listed
    elif not config.get("chat_template") and (folder / PROCESSOR_TEMPLATE).exists():
        config["chat_template"] = _processor_template(folder / PROCESSOR_TEMPLATE)
    with interpreting(folder / CONFIG, CONFIG):
        model_type = model.get("model_type") or ""
        kind = config.pop("tokenizer_class", None) or model_type
        config |= {
            key: _plain(value)
            for key, value in config.items()
            if key.endswith(("_token", "_tokens"))
        }
        config.pop("auto_map", None)  # It would load the base's code in place of our files.
        kind = kind.lower().partition("tokenizer")[0].replace("_", "").replace("-", "")
        return Settings(config, kind, model_type, added, names_class=bool(kind))


def _processor_template(path: Path) -> str:
    template = read_object(path).get("chat_template")
    if not isinstance(template, str):
        raise InputError(f"{path}: chat_template: expected a text, found {excerpt(template)}")
    return template


def _object(path: Path) -> dict[str, Any]:
    return read_object(path) if path.exists() else {}


def settings_of(pipeline: Pipeline) -> dict[str, Any]:
    """The roles, the chat template and the other settings that a tokenizer is saved with."""
    assumed = {"eos_token": _END} if _END in pipeline.specials else {}
    return {**assumed, **pipeline.kept.get("config", {})}


def roles_of(pipeline: Pipeline) -> dict[str, str]:
    """The token that plays each role, such as `{"eos": "</s>"}`."""
    settings = settings_of(pipeline)
    return {role: token for role in ROLES if (token := settings.get(f"{role}_token"))}


def chat_templates(pipeline: Pipeline) -> dict[str, str]:
    """The text of each chat template by its name. A single template is named "default"."""
    given = settings_of(pipeline).get("chat_template")
    if isinstance(given, list):
        return {each["name"]: each["template"] for each in given}
    return given if isinstance(given, dict) else {"default": given} if given else {}


def tokenizer_config(pipeline: Pipeline, added_ids: Mapping[str, int], size: int) -> bytes:
    # Under any other class, transformers replaces the split with that class's own.
    config: dict[str, Any] = {
        "tokenizer_class": "PreTrainedTokenizerFast",
        "clean_up_tokenization_spaces": False,
    }
    # A class that is imposed would add the tokens of its own roles, at IDs that the model lacks.
    assumed = _ROLES_OF_CLASS.get(class_that_builds(pipeline), {})
    config |= {f"{role}_token": None for role, name in assumed.items() if name not in added_ids}
    config |= settings_of(pipeline)
    tokens = sorted(pipeline.added, key=lambda token: added_ids[token.content])
    if pipeline.needs_sentencepiece:
        config |= {
            "tokenizer_class": "SentencePieceBackend",
            "legacy": True,  # Otherwise that class drops the leading space.
            "special_tokens_pattern": "bos" if any(frame_of(pipeline.template)) else "none",
        }
        tokens = [token for token in tokens if not token.normalized]  # SentencePiece finds those.
    if "added_tokens_decoder" in config or pipeline.needs_sentencepiece:
        config["added_tokens_decoder"] = {
            added_ids[token.content]: asdict(token) for token in tokens
        }
    for key in ("extra_special_tokens", "additional_special_tokens"):
        # transformers would give a new ID to a spare token that an extension has replaced.
        if isinstance(config.get(key), list):
            config[key] = [name for name in config[key] if name in added_ids]
    if "vocab_size" in config:
        config["vocab_size"] = size
    return json.dumps(config, indent=2).encode() + b"\n"


def check_not_overruled(folder: Path, pipeline: Pipeline) -> None:
    """Refuse to save beside a model for which AutoTokenizer would give other IDs than ours."""
    if cause := why_overruled(_object(folder / MODEL), pipeline):
        raise InputError(
            f"{folder / MODEL}: {cause} and would give other IDs, so nothing was saved; choose a"
            " folder of its own, such as a subfolder `tokenizer`"
        )


def why_overruled(model_config: Mapping[str, Any], pipeline: Pipeline) -> str | None:
    """Why AutoTokenizer would ignore the pipeline beside this config.json, or None."""
    model_type = str(model_config.get("model_type"))
    if (kind := IMPOSED_CLASSES.get(model_type)) and kind != class_that_builds(pipeline):
        return (
            f"beside a {model_type} model, AutoTokenizer replaces the tokenizer's pipeline with"
            f" {IMPOSED_PIPELINES[kind].label}"
        )
    if not (model_config and pipeline.needs_sentencepiece):
        return None
    if model_type in READ_AS_THEY_ARE:
        return f"beside a {model_type} model, AutoTokenizer does not run SentencePiece"
    cause = why_no_sentencepiece(pipeline)
    return cause and f"AutoTokenizer has no file to read, as {cause}"


def _plain(token: Any) -> Any:
    """Reduce a token that is given as an object to its text. tokenizer.json has its flags too."""
    if isinstance(token, list):
        return list(map(_plain, token))
    return token["content"] if isinstance(token, dict) and "content" in token else token
