"""Gives the new tokenizer the model's end token and chat template, if it has none of its own."""

import re

from bpestage.core.errors import InputError, excerpt
from bpestage.exchange.settings_files import chat_templates, roles_of, settings_of
from bpestage.tokenizer.vocabulary import Vocabulary


def with_inherited(old: Vocabulary, new: Vocabulary) -> Vocabulary:
    """The new tokenizer with those settings. It is refused if it lacks a token that they need."""
    old_roles, own_roles = roles_of(old.pipeline), roles_of(new.pipeline)
    templates = [] if chat_templates(new.pipeline) else list(chat_templates(old.pipeline).values())
    text = "\n".join(templates)
    wanted = ["eos", *re.findall(r"\b([a-z]+)_token\b", text)]
    roles = {
        role: old_roles[role] for role in wanted if role in old_roles and role not in own_roles
    }
    if "eos" in roles and roles["eos"] not in new.added_ids:
        raise InputError(
            f"the new tokenizer has no end token, and lacks the model's {excerpt(roles['eos'])};"
            " add that to its `special_tokens`, or name another under `roles`"
        )
    needed = [*roles.values(), *(name for name in old.added_ids if name.strip() and name in text)]
    if lacking := [name for name in needed if name not in new.added_ids]:
        raise InputError(
            f"the new tokenizer has no chat template, and lacks {excerpt(lacking[0])} for the"
            " model's; add that to its `special_tokens`, or give it a `chat_template`"
        )
    settings = {f"{role}_token": name for role, name in roles.items()}
    if templates:
        settings["chat_template"] = settings_of(old.pipeline)["chat_template"]
    return new.keeping(new.pipeline.configured(settings).kept)
