"""All that decides a chat's text and labels, besides its record and the tokenizer's IDs."""

import datetime
import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from bpestage.core.digests import digest_value
from bpestage.core.errors import InputError
from bpestage.core.strings import display_name, read_text
from bpestage.datasets.chats.cells import from_json
from bpestage.datasets.spec import DatasetSpec
from bpestage.exchange.settings_files import chat_templates, settings_of
from bpestage.text.pipeline import Pipeline


class ChatSettings(NamedTuple):
    templates: Mapping[str, str]  # Each template's text, by its name.
    named_tokens: Mapping[str, str]  # The variables such as `eos_token`.
    date: str | None  # What the templates take for today, if they ask.
    train_on: str
    skips: bool  # Whether a bad chat is skipped, and not an error.
    ignore: Sequence[str]

    @classmethod
    def of(cls, spec: DatasetSpec, pipeline: Pipeline) -> "ChatSettings | None":
        """The settings of a dataset of chats, from its options and its tokenizer's settings."""
        if not spec.has_chats:
            return None
        templates = chat_templates(pipeline)
        if spec.chat_template_file:
            templates = _templates_in(os.path.expanduser(spec.chat_template_file))
        elif spec.chat_template:
            templates = {"default": spec.chat_template}
        if "default" not in templates:
            raise InputError("chat: the tokenizer has no chat template; give `chat_template`")
        has_date = any("strftime_now" in text for text in templates.values())
        return cls(
            templates,
            _named_tokens(settings_of(pipeline)),
            (spec.chat_date or datetime.date.today().isoformat()) if has_date else None,
            spec.train_on,
            spec.bad_chats == "skip",
            sorted(spec.ignore),
        )

    def recorded(self) -> dict[str, Any]:
        """The settings that a manifest lists."""
        digest = f"xxh128:{digest_value(self.templates)}"
        return {"chat_template": digest, "chat_date": self.date, "train_on": self.train_on}


def _templates_in(path: str) -> dict[str, str]:
    """Read a Jinja file, or a JSON file such as a model's chat_template.json."""
    text = read_text(path)
    if not path.lower().endswith(".json"):
        return {"default": text}
    fields = from_json(text)
    given = fields.get("chat_template") if isinstance(fields, dict) else None
    if isinstance(given, list) and all(isinstance(each, dict) for each in given):
        given = {str(each.get("name")): each.get("template") for each in given}
    templates: dict[str, Any] = given if isinstance(given, dict) else {"default": given}
    if "default" in templates and all(isinstance(each, str) for each in templates.values()):
        return templates
    raise InputError(f"{display_name(path)}: it is no JSON object with a `chat_template`")


def _named_tokens(config: Mapping[str, Any]) -> dict[str, str]:
    extra = config.get("extra_special_tokens")
    named = {key: value for key, value in config.items() if key.endswith("_token")}
    named |= extra if isinstance(extra, dict) else {}
    return {key: value for key, value in named.items() if isinstance(value, str)}
