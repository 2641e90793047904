"""Finds and reads a tokenizer that a user names, whatever its format."""

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from bpestage.core.collecting import no_collecting
from bpestage.core.errors import InputError, naming
from bpestage.core.formats import manifest
from bpestage.core.kinds import PATH, Either, ListOf, Named, Text, Whole
from bpestage.core.lazy import cached_property
from bpestage.core.limits import MAX_VOCAB_SIZE
from bpestage.core.options import Keys, option
from bpestage.core.strings import open_text
from bpestage.exchange import hub, known_ranks, rank_files, settings_files, vocab_files
from bpestage.exchange.added_tokens import Additions
from bpestage.exchange.definition import (
    DEFINITIONS,
    Definition,
    check_size,
    interpreting,
    read_object,
)
from bpestage.exchange.names import column_names
from bpestage.exchange.tokenizer_json_reader import read_tokenizer_json
from bpestage.text.pipeline import AddedToken, PipelineOptions
from bpestage.text.splits import Split

TABLES = "vocab.parquet"

_VOCAB_READERS = {"vocab.txt": vocab_files.of_vocab_txt, "vocab.json": vocab_files.of_vocab_json}


@dataclass(frozen=True, kw_only=True)
class Reference(PipelineOptions):
    """A tokenizer as a user names it: a path, and the options that a rank file leaves open.

    For any other file, the options replace or add to what the file says.
    """

    path: str = option(
        PATH, required=True, flag=None, help="A model folder, a tokenizer's file, or hf:ORG/NAME."
    )
    special_tokens: Sequence[str] | Mapping[str, int] | None = option(
        Either(ListOf(Text()), Named(Whole(0, MAX_VOCAB_SIZE - 1), "IDs")),
        help="Special tokens to add. A list takes the next IDs, and a mapping gives each its ID.",
        flag="--special-token",
        metavar="TEXT",
    )

    @classmethod
    def named(cls, setting: Any) -> "Reference":
        """Build a reference from a path, or from a mapping with `path` and options."""
        return cls.of(setting if isinstance(setting, Mapping) else {"path": setting})

    def as_base(self, split: object) -> "Reference":
        """Prepare the reference for `extend`.

        An unknown rank file defaults to the given `split`.
        """
        if not self.needs_options:
            return self
        if self.special_tokens is None and not self._settings.lists_tokens:
            raise InputError(
                f"{self.file}: a rank file does not list its special tokens, so new tokens could"
                " take their IDs; state them as in `extend: {path: FILE, special_tokens: [...]}`,"
                " with [] for none, or pass --base-special-token or --no-base-special-tokens"
            )
        return replace(self, split=split) if self.split is None else self

    @property
    def is_plain(self) -> bool:
        return self == Reference.named(self.path)

    @cached_property
    def place(self) -> Path:
        is_remote = self.path.startswith(hub.PREFIX)
        return hub.download(self.path) if is_remote else Path(self.path).expanduser()

    @property
    def commit(self) -> str | None:
        return self.place.name if self.path.startswith(hub.PREFIX) else None

    @property
    def name(self) -> str:
        """What an extension's manifest calls this tokenizer. A path is cut to its last step."""
        return self.path if self.path.startswith(hub.PREFIX) else column_names([self.path])[0]

    @property
    def manifest(self) -> dict[str, Any]:
        """The manifest beside our own tables. For any other file, it is empty."""
        folder = self.file.parent
        is_ours = self.file.name == TABLES and (folder / manifest.NAME).exists()
        return manifest.read_manifest(folder) if is_ours else {}

    @cached_property
    def file(self) -> Path:
        """The file that defines the tokenizer. Our tables win, unless their export was edited."""
        place = self.place
        if os.path.lexists(place / "corpus_tokens.parquet"):
            raise InputError(
                f"{place}: it is a problem's result, and no tokenizer; `bpestage explain` takes"
                " it with --query N"
            )
        if os.path.lexists(place / TABLES) and not _has_edited_export(place):
            return place / TABLES
        for file in [place / name for name in DEFINITIONS] if place.is_dir() else [place]:
            if os.path.lexists(file):
                return file
        if place.is_dir():
            # Such a model's class may number the tokens otherwise, as XLM-R's does.
            other = next(place.glob("*.model"), None)
            cure = f"; for SentencePiece's own IDs, name {other}" if other else ""
            raise InputError(
                f"{place}: no model folder, as it has none of {', '.join(DEFINITIONS)}{cure}"
            )
        is_hub_name = re.fullmatch(r"\w[\w.-]*/[\w.-]+", self.path) and not place.parent.exists()
        cure = f"; for a tokenizer on the Hub, write {hub.PREFIX}{self.path}" if is_hub_name else ""
        raise InputError(f"{place}: no such model folder or tokenizer file{cure}")

    @property
    def files(self) -> list[Path]:
        """All the files that the tokenizer is read from."""
        merges = [self.file.with_name("merges.parquet")] if self.file.name == TABLES else []
        merges += (
            self.file.parent.glob(vocab_files.MERGES) if self.file.name == "vocab.json" else []
        )
        settings = settings_files.settings_files(self.file.parent) if self.has_settings else []
        return [self.file, *merges, *settings, *filter(None, [self._tekken_beside])]

    @property
    def is_rank_file(self) -> bool:
        with suppress(InputError), open_text(self.file) as text:
            return bool(rank_files.FIRST_LINE.match(text.read(200)))
        return False

    @property
    def is_token_list(self) -> bool:
        """Whether the file is a JSON map from token to ID, and not a tokenizer's definition."""
        if not self.place.is_file() or self.place.suffix == ".model" or self.is_rank_file:
            return False
        content = read_object(self.place)
        return not isinstance(content.get("model", content.get("config")), dict)

    @property
    def needs_options(self) -> bool:
        """Whether the file is a rank file that we do not know, so that it lacks a split."""
        return self.is_rank_file and not self._known

    def read(self) -> Definition:
        """Read the definition. For our own tables it holds no merges."""
        with no_collecting():
            return self.completed(self._read_file())

    def completed(self, definition: Definition) -> Definition:
        """Apply the settings beside the file, and then the options that were given."""
        pipeline, settings = definition.pipeline, self._settings
        if self._is_vocab_file or (self.file != self.place and self.file.name != TABLES):
            pipeline = settings.as_class_reads(pipeline)
        with naming(self.path):
            # Naming a known rank file's own split must not undo its rule for digits.
            is_own = self._known and self.split == (self._known.split.name,)
            pipeline = pipeline.changed(replace(self, split=None) if is_own else self)
        additions = Additions(replace(definition, pipeline=pipeline))
        given = self._given_tokens()
        with interpreting(self.file.parent, "model folder"):
            settings.add_listed_tokens(additions)
        with naming(f"{self.path}: special_tokens"):
            for name, i in given.items():
                if i is not None:
                    additions.add(additions.tokens.get(name, AddedToken(name)), i)
            for name, i in self._known.specials.items() if self._known else ():
                if name not in additions.tokens and additions.is_free(i):
                    additions.add(AddedToken(name), i)
        with interpreting(self.file.parent, "model folder"):
            settings.add_named_tokens(additions)
        for name in given:
            if name not in additions.tokens:
                additions.add(AddedToken(name))
        whole = additions.definition()
        return replace(whole, pipeline=settings.applied_to(whole.pipeline))

    def _read_file(self) -> Definition:
        if self.file.name == TABLES:
            from bpestage.tokenizer.vocabulary_files import read_rows

            rows = read_rows(self.file.parent)
            scores = rows.scores.tolist()
            return Definition(
                rows.tokens, rows.kinds, rows.pipeline, bands=rows.bands, scores=scores
            )
        if self._is_vocab_file:
            settings = self._settings
            with interpreting(self.file, self.file.name):
                return read_tokenizer_json(_VOCAB_READERS[self.file.name](self.file, settings))
        if not self.is_rank_file:
            definition = _read_other(self.file)
            self._check_one_split(definition.pipeline.split)
            return definition
        if self.split is None and not self._known:
            raise InputError(
                f"{self.file}: a rank file names no split; give `split`, such as cl100k"
            )
        definition, known = rank_files.read_ranks(check_size(self.file)), self._known
        if not known:
            return definition
        pipeline = replace(definition.pipeline, split=known.split).with_normal_form(known.normalize)
        return replace(definition, pipeline=pipeline)

    @property
    def _tekken_beside(self) -> Path | None:
        """A tekken.json that the folder holds beside the tokenizer.json that we read."""
        tekken = self.place / "tekken.json"
        return tekken if self.file.name == "tokenizer.json" and tekken.exists() else None

    def _check_one_split(self, split: Split) -> None:
        if not (tekken := self._tekken_beside) or self.split is not None:
            return
        content = read_object(tekken)
        with interpreting(tekken, "tekken.json"):
            other = Split.of_pattern(content["config"]["pattern"])
        if other != split:
            raise InputError(
                f"{self.path}: its tekken.json and tokenizer.json have different patterns, and"
                f" give different IDs; name the one that you mean: {tekken} or {self.file}"
            )

    @cached_property
    def _known(self) -> known_ranks.Known | None:
        return known_ranks.recognize(check_size(self.file)) if self.is_rank_file else None

    @property
    def has_settings(self) -> bool:
        """Whether the folder's settings files apply to this file.

        They belong to a file with a standard name. If the folder has no such file, they apply to
        any file in it.
        """
        usual, folder = (*DEFINITIONS, TABLES), self.file.parent
        if listed := self.manifest:
            # The settings that we wrote beside our tables say nothing new.
            files = settings_files.settings_files(folder)
            return not all(manifest.is_as_listed(path, listed) for path in files)
        if self.file.name in usual:
            return True
        names = (*usual, settings_files.CONFIG, settings_files.ADDED)
        present = {name for name in names if (folder / name).exists()}
        return bool(present) and present.isdisjoint(usual)

    @cached_property
    def _settings(self) -> settings_files.Settings:
        if not self.has_settings:
            return settings_files.Settings()
        settings = settings_files.read_settings(self.file.parent)
        if not self._is_vocab_file:
            return settings
        return settings.of_class(settings.kind or ("bert" if self.file.suffix == ".txt" else ""))

    @property
    def _is_vocab_file(self) -> bool:
        return self.file.name in _VOCAB_READERS and not self.is_rank_file

    def _given_tokens(self) -> dict[str, int | None]:
        """The special tokens that the user gave, each with its ID or None."""
        given = self.special_tokens or ()
        if isinstance(given, Mapping):
            return dict(given)
        if self._known and not set(given) <= self._known.specials.keys():
            # This list is a related model's, such as Qwen2.5's. It renames the IDs in order.
            return {name: i for i, name in enumerate(given, min(self._known.specials.values()))}
        return dict.fromkeys(given)


TOKENIZER = Either(
    PATH, Keys(Reference), expected="a tokenizer's name, or a mapping with its `path`"
)


def _read_other(file: Path) -> Definition:
    with open(check_size(file), "rb") as opened:
        start = opened.read(3)
    # The protobuf tags of a SentencePiece model's first piece and of that piece's first field.
    if start[::2] == b"\n\n" and file.suffix != ".json":
        from bpestage.exchange.sentencepiece import read_sentencepiece

        with interpreting(file, "SentencePiece model"):
            return read_sentencepiece(file.read_bytes())
    if file.name.endswith(("vocab.txt", vocab_files.MERGES)):
        cure = "name a folder that has a vocab.txt, or a vocab.json and a merges.txt"
        raise InputError(f"{file}: such a file is known only by its usual name; {cure}")
    content = read_object(file)
    if "model" not in content and isinstance(content.get("config"), dict):
        with interpreting(file, "tekken.json"):
            return rank_files.read_tekken(content)
    with interpreting(file, "tokenizer.json"):
        return read_tokenizer_json(content)


def _has_edited_export(folder: Path) -> bool:
    """Whether the file that transformers reads is not the one that we saved."""
    exports = (folder / name for name in ("tokenizer.json", "tokenizer.model"))
    if not (export := next(filter(Path.exists, exports), None)):
        return False
    return not (folder / manifest.NAME).exists() or not manifest.is_as_listed(
        export, manifest.read_manifest(folder)
    )
