"""Reads the folders that have only vocab.txt, or vocab.json and merges.txt.

These files hold no pipeline, so the tokenizer's class decides it, as it does in transformers. Each
reader returns what the folder's tokenizer.json would hold.
"""

from collections.abc import Collection
from pathlib import Path
from string import ascii_lowercase, ascii_uppercase
from typing import Any

from bpestage.core.errors import InputError, excerpt
from bpestage.core.strings import read_text
from bpestage.exchange.auto_tokenizer import IMPOSED_CLASSES, QWEN_SPLITS
from bpestage.exchange.definition import check_size, read_object, unsupported
from bpestage.exchange.settings_files import BERT_CLASSES, Settings
from bpestage.exchange.tokenizer_json_splits import regex_step
from bpestage.text.unicode.sets import named

MERGES = "merges.txt"

_LIKE_GPT2 = ("gpt2", "gptneo", "gptj", "roberta", "bart")
_WHITESPACE = "".join(chr(c) for run in named("White_Space").ranges() for c in range(*run))
_BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False}
_CLIP_WORDS = (
    r"<\|startoftext\|>|<\|endoftext\|>|'s|'t|'re|'ve|'m|'ll|'d|\p{L}+|\p{N}|[^\s\p{L}\p{N}]+"
)


def of_vocab_txt(path: Path, settings: Settings) -> dict[str, Any]:
    kind, config = settings.kind, settings.config
    if kind not in (*BERT_CLASSES, "mpnet") or config.get("do_basic_tokenize") is False:
        raise unsupported(f"a vocab.txt of this {kind} tokenizer")
    ids = {name.rstrip(_WHITESPACE): i for i, name in enumerate(_lines(path))}
    is_cased = _is_cased(ids)
    if is_cased and settings.names_class and "do_lower_case" not in config:
        raise InputError(
            "its words have capital letters, but transformers would lower-case the text; say what"
            ' the model was trained with, by putting {"do_lower_case": false} or true into a'
            " tokenizer_config.json beside it, or beside a copy of the Hub's files"
        )
    roles = settings.roles(kind, ids)
    if "unk" not in roles:
        raise InputError("it has no unknown token such as [UNK], so it is no WordPiece vocabulary")
    affix = {"continuing_subword_prefix": "##", "max_input_chars_per_word": 100}
    normalizer = {"type": "BertNormalizer", "clean_text": True, "handle_chinese_chars": True}
    return {
        "model": {"type": "WordPiece", "vocab": ids, "unk_token": roles["unk"], **affix},
        "normalizer": settings.as_bert_reads({**normalizer, "lowercase": not is_cased}),
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "decoder": {"type": "WordPiece", "prefix": "##", "cleanup": True},
        **_with_roles(ids, roles, "BertProcessing" if kind != "mpnet" else "RobertaProcessing"),
    }


def _is_cased(names: Collection[str]) -> bool:
    """Whether a word has a capital letter. Beside a lower-case alphabet, such a word is a stray."""
    has_small_letters = all(letter in names for letter in ascii_lowercase)
    if has_small_letters and not any(letter in names for letter in ascii_uppercase):
        return False
    return any(name.removeprefix("##").isalpha() and name != name.lower() for name in names)


def of_vocab_json(path: Path, settings: Settings) -> dict[str, Any]:
    if not path.with_name(MERGES).exists():
        raise InputError(f"it needs a {MERGES} beside it")
    ids = read_object(path)
    model: dict[str, Any] = {"type": "BPE", "vocab": ids, "merges": _merges(path.with_name(MERGES))}
    kind = IMPOSED_CLASSES.get(settings.model_type, settings.kind)
    kind = kind or ("clip" if "!</w>" in ids else "roberta" if "<mask>" in ids else "gpt2")
    roles, normalizers, splits = settings.roles(kind, ids), [], [_BYTE_LEVEL]
    if kind == "clip":
        model |= {"end_of_word_suffix": "</w>", "unk_token": roles.get("unk")}
        spaces = {"type": "Replace", "pattern": {"Regex": r"\s+"}, "content": " "}
        normalizers = [{"type": "NFC"}, spaces, {"type": "Lowercase"}]
        splits = [regex_step(_CLIP_WORDS, drops_gaps=True), _BYTE_LEVEL]
        roles |= {new: roles[old] for new, old in [("cls", "bos"), ("sep", "eos")] if old in roles}
    elif kind in QWEN_SPLITS:
        words = regex_step(QWEN_SPLITS[kind].pattern)
        normalizers, splits = [{"type": "NFC"}], [words, {**_BYTE_LEVEL, "use_regex": False}]
    elif kind not in _LIKE_GPT2 or any(name.endswith("</w>") and "Ġ" not in ids for name in ids):
        raise unsupported(f"a vocab.json of this {settings.kind or 'unknown'} tokenizer")
    return {
        "model": model,
        "normalizer": {"type": "Sequence", "normalizers": normalizers},
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": splits},
        **_with_roles(ids, roles, "RobertaProcessing"),
    }


def _merges(path: Path) -> list[list[str]]:
    lines, merges = [line.strip(" \t") for line in _lines(path)], []
    if not any(lines):
        raise InputError(f"the {MERGES} beside it is empty")
    for number, line in enumerate(lines, 1):
        if line and not line.startswith("#version"):
            merges.append(line.split(" "))
            if len(merges[-1]) != 2:
                raise InputError(f"line {number} of {MERGES}, {excerpt(line)}, is not two tokens")
    return merges


def _lines(path: Path) -> list[str]:
    return read_text(check_size(path)).rstrip("\n").split("\n")


def _with_roles(ids: dict[str, int], roles: dict[str, str], template: str) -> dict[str, Any]:
    """The special tokens, and the template that puts two of them around a text."""
    added = [
        {"id": ids[name], "content": name, "special": True, "lstrip": name == "<mask>"}
        for name in set(roles.values())
    ]
    frame = {role: [roles[role], ids[roles[role]]] for role in ("cls", "sep") if role in roles}
    flags = {"trim_offsets": True, "add_prefix_space": False} if "Roberta" in template else {}
    return {
        "added_tokens": sorted(added, key=lambda token: token["id"]),
        "post_processor": {"type": template, **frame, **flags} if len(frame) == 2 else None,
    }
