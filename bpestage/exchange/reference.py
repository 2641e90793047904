"""Finds and reads a tokenizer that a user names, whatever its format."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from bpestage.collecting import no_collecting
from bpestage.errors import InputError, excerpt, naming
from bpestage.exchange import hub, rank_files, settings_files
from bpestage.exchange.definition import (
    Definition,
    Rows,
    check_id,
    check_size,
    interpreting,
    read_object,
)
from bpestage.exchange.tokenizer_json_reader import read_tokenizer_json
from bpestage.formats import manifest
from bpestage.inputs.templates import starting_with
from bpestage.inputs.text import is_text, open_text
from bpestage.inputs.token_kinds import RESERVED, SPECIAL
from bpestage.lazy import cached_property

TABLES = "vocab.parquet"

_IN_A_FOLDER = ("tokenizer.json", "tekken.json", "tokenizer.model")


@dataclass(frozen=True)
class Reference:
    """A name, with what a rank file leaves unsaid. On other files these replace or add."""

    path: str
    split: object = None
    digits: int | None = None
    normalize: str | None = None
    special_tokens: Sequence[str] | Mapping[str, int] | None = None

    @classmethod
    def of(cls, setting: Any) -> "Reference":
        if not isinstance(setting, Mapping):
            return cls(os.fspath(setting))
        keys = [each.name for each in fields(cls)]
        if "path" not in setting or set(setting) - set(keys):
            raise InputError(
                f"expected a tokenizer's {', '.join(keys)}, found {excerpt(list(setting))}"
            )
        return cls(**{**setting, "path": os.fspath(setting["path"])})

    def or_with(self, split: object) -> "Reference":
        """A rank file that is extended may take the split of its extension."""
        return replace(self, split=split) if self.split is None and self.is_rank_file else self

    @property
    def is_plain(self) -> bool:
        return self == Reference(self.path)

    @cached_property
    def place(self) -> Path:
        is_remote = self.path.startswith(hub.PREFIX)
        return hub.download(self.path) if is_remote else Path(self.path).expanduser()

    @property
    def commit(self) -> str | None:
        return self.place.name if self.path.startswith(hub.PREFIX) else None

    @cached_property
    def file(self) -> Path:
        """The one that defines it: our tables, unless tokenizer.json was edited since."""
        place = self.place
        if os.path.lexists(place / TABLES) and not _is_edited(place / "tokenizer.json"):
            return place / TABLES
        for file in [place / name for name in _IN_A_FOLDER] if place.is_dir() else [place]:
            if os.path.lexists(file):
                return file
        if place.is_dir():
            raise InputError(
                f"{place}: no model folder, as it has none of {', '.join(_IN_A_FOLDER)}"
            )
        raise InputError(f"{place}: no such model folder or tokenizer file")

    @property
    def files(self) -> list[Path]:
        """All that it is read from."""
        merges = [self.file.with_name("merges.parquet")] if self.file.name == TABLES else []
        settings = settings_files.settings_files(self.file.parent) if self._has_settings else []
        return [self.file, *merges, *settings]

    @property
    def is_rank_file(self) -> bool:
        with suppress(InputError), open_text(self.file) as text:
            return bool(rank_files.FIRST_LINE.match(text.read(200)))
        return False

    def read(self) -> Definition:
        """For our tables, planning takes the tokenizer.json beside them."""
        file = self.file.with_name("tokenizer.json") if self.file.name == TABLES else self.file
        with no_collecting():
            if self.is_rank_file:
                if self.split is None:
                    raise InputError(
                        f"{file}: a rank file names no split; give `split`, such as cl100k"
                    )
                return self.completed(rank_files.read_ranks(check_size(file)))
            return self.completed(_read_other(file, self._settings[0]))

    def completed(self, definition: Definition) -> Definition:
        """With the settings beside the file, and with those that were given."""
        pipeline, (config, kind) = definition.pipeline, self._settings
        if config or kind:
            config = {**pipeline.kept.get("config", {}), **config}
            config = settings_files.with_class_defaults(config, kind, pipeline)
            pipeline = replace(pipeline, kept={**pipeline.kept, "config": config})
        if (
            config.get("add_bos_token")
            and config.get("bos_token") in pipeline.specials
            and not pipeline.template
        ):
            pipeline = replace(pipeline, template=starting_with(config["bos_token"]))
        with naming(self.path):
            pipeline = pipeline.changed(self.split, self.digits, self.normalize)
            return self._with_specials(replace(definition, pipeline=pipeline))

    @property
    def _has_settings(self) -> bool:
        return self.file.name in (*_IN_A_FOLDER, TABLES)

    @cached_property
    def _settings(self) -> tuple[dict[str, Any], str]:
        return settings_files.read_settings(self.file.parent) if self._has_settings else ({}, "")

    def _with_specials(self, definition: Definition) -> Definition:
        given = (
            [self.special_tokens] if isinstance(self.special_tokens, str) else self.special_tokens
        )
        if not given:
            return definition
        rows = Rows(list(range(len(definition.tokens))), definition.tokens, definition.kinds)
        for name in given:
            if not (name and is_text(name)):
                raise InputError(f"special_tokens: expected text, found {excerpt(name)}")
            wanted = check_id(name, given[name]) if isinstance(given, Mapping) else None
            there = None if wanted is None else rows.get(wanted)
            if name in definition.pipeline.specials and (
                wanted is None or there == (name.encode(), SPECIAL)
            ):
                continue
            if there and there[1] != RESERVED:
                raise InputError(f"special_tokens: the ID {wanted} of {excerpt(name)} is taken")
            rows.put(len(rows) if wanted is None else wanted, name.encode(), SPECIAL)
        tokens, kinds = rows.filled()
        pipeline = definition.pipeline.with_specials(given)
        return replace(definition, tokens=tokens, kinds=kinds, pipeline=pipeline)


def is_token_list(content: dict[str, Any]) -> bool:
    """Whether a JSON file maps tokens to IDs. A tokenizer's holds objects."""
    return not isinstance(content.get("model", content.get("config")), dict)


def _read_other(file: Path, settings: dict[str, Any]) -> Definition:
    with open(check_size(file), "rb") as opened:
        start = opened.read(3)
    if start[::2] == b"\n\n" and file.suffix != ".json":  # A first piece, and its first field.
        from bpestage.exchange.sentencepiece import read_sentencepiece

        with interpreting(file, "SentencePiece model"):
            return read_sentencepiece(file.read_bytes())
    content = read_object(file)
    if "model" not in content and isinstance(content.get("config"), dict):
        with interpreting(file, "tekken.json"):
            return rank_files.read_tekken(content)
    with interpreting(file, "tokenizer.json"):
        # transformers adds the tokens that only tokenizer_config.json lists.
        added = content.get("added_tokens") or []
        known = {token["content"] for token in added}
        listed = (
            {**token, "id": int(i)} for i, token in settings.get("added_tokens_decoder", {}).items()
        )
        content["added_tokens"] = [
            *added,
            *(token for token in listed if token["content"] not in known),
        ]
        return read_tokenizer_json(content)


def _is_edited(definition: Path) -> bool:
    folder = definition.parent
    if not definition.exists():
        return False
    return not (folder / manifest.NAME).exists() or not manifest.is_as_listed(
        definition, manifest.read_manifest(folder)
    )
