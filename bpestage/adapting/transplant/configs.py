"""Updates the size and the token IDs in config.json and generation_config.json."""

import inspect
import re
from typing import Any

from bpestage.adapting.id_map import NONE, IdMap
from bpestage.bpe.merges import N_BYTES
from bpestage.core.errors import InputError, excerpt, naming
from bpestage.exchange.settings_files import roles_of

_ROLE_OF_KEY = {f"{role}_token_id": role for role in ("bos", "eos", "pad")}
# The keys that hold a token's ID or a list of IDs, such as `image_token_index` and `im_start_id`.
_HOLDS_IDS = re.compile(
    r".*_token_(ids?|index)|force_words_ids|(bos|eos|pad|unk|mask)_index"
    r"|(.*_)?(patch|start|end|newline|image|img|video|audio|boi|eoi)_ids?"
)
_BANNED = ("suppress_tokens", "begin_suppress_tokens")
# transformers reads these from config.json, but only if there is no generation_config.json.
_GENERATING = (
    *("max_length", "min_length", "do_sample", "temperature", "top_k", "top_p", "num_beams"),
    *("early_stopping", "length_penalty", "repetition_penalty", "no_repeat_ngram_size", *_BANNED),
    *("bad_words_ids", "force_words_ids", "forced_decoder_ids"),
)
# Parts of the names of the model types that number their positions from the padding token's ID.
_POSITIONS_AFTER_PAD = re.compile(
    "roberta|camembert|longformer|luke|xmod|data2vec|m2m|nllb|xglm|mpnet|esm|ibert|markuplm|trocr"
    "|kosmos|layoutlmv3|lilt|seamless|fsmt|speech|altclip|bridgetower|clap"
)
# The settings of an encoder for another medium. Only its markers are tokens of our vocabulary.
MEDIA = ("vision", "image", "video", "audio")


def reads_media(config: dict[str, Any]) -> bool:
    return any(key.startswith(MEDIA) and value for key, value in config.items())


def _defaults_of(config: dict[str, Any]) -> dict[str, Any]:
    """The defaults of the config's class in transformers, or none if it has no such class."""
    try:
        from transformers import CONFIG_MAPPING
    except ImportError:
        raise InputError(
            "special tokens have moved, and only transformers knows which IDs this model's class"
            " assumes; `pip install transformers`"
        ) from None
    kind = str(config.get("model_type"))
    if kind not in CONFIG_MAPPING:
        return {}
    parameters = inspect.signature(CONFIG_MAPPING[kind]).parameters
    return {name: each.default for name, each in parameters.items()}


class Configs:
    """Rewrites a model's settings for the new tokenizer of `ids`."""

    def __init__(self, ids: IdMap, n_old_rows: int, n_rows: int) -> None:
        self._ids, self._n_old_rows, self._n_rows = ids, n_old_rows, n_rows
        self._old_roles, self._roles = roles_of(ids.old.pipeline), roles_of(ids.new.pipeline)

    def model(self, config: dict[str, Any]) -> dict[str, Any]:
        config = self._with_defaults(config)
        updated = self._with_roles(config)
        text = updated["text_config"] if isinstance(updated.get("text_config"), dict) else updated
        if text.get("vocab_size") is None:  # The class's default no longer holds.
            text["vocab_size"] = self._n_rows
        # Only generation needs every end token, and not every class of config takes a list.
        ends = updated.get("eos_token_id")
        if type(ends) is list and type(config.get("eos_token_id")) is not list:
            updated["eos_token_id"] = ends[0]
        pad = config.get("pad_token_id")
        counts_from_pad = _POSITIONS_AFTER_PAD.search(str(config.get("model_type")))
        if counts_from_pad and updated.get("pad_token_id") != pad:
            raise InputError(
                f"the model counts positions from pad_token_id, so its token must keep the ID {pad}"
            )
        updated.pop("tokenizer_class", None)  # That class would replace the tokenizer's split.
        if isinstance(updated.get("auto_map"), dict):
            updated["auto_map"].pop("AutoTokenizer", None)
        return updated

    def generation(self, given: dict[str, Any] | None, config: dict[str, Any]) -> dict[str, Any]:
        """Update generation_config.json. If none is given, it is made from the old config.json."""
        if given is None:
            settings = {**(config.get("text_config") or {}), **config}
            keys = [key for key in settings if key.endswith("_token_id") or key in _GENERATING]
            given = {key: settings[key] for key in keys if settings[key] is not None}
        return self._with_roles(given)

    def _with_defaults(self, config: dict[str, Any]) -> dict[str, Any]:
        """State the IDs that the config leaves to its class, if their tokens do not keep them."""
        old, unmoved = self._ids.old, self._ids.keeps_bytes
        moved = {i for i in old.added_ids.values() if not unmoved[i]}
        if not moved:
            return config
        roles = {
            key: old.id_of(self._old_roles[role])
            for key, role in _ROLE_OF_KEY.items()
            if role in self._old_roles
        }
        defaults = _defaults_of(config) if reads_media(config) else {}

        def stated(settings: dict[str, Any], assumed: dict[str, Any]) -> dict[str, Any]:
            ids = {k: v for k, v in assumed.items() if _HOLDS_IDS.fullmatch(k) and type(v) is int}
            return settings | {k: v for k, v in ids.items() if k not in settings and v in moved}

        if not isinstance(text := config.get("text_config"), dict):
            return stated(config, defaults | roles)
        return stated(config, defaults) | {"text_config": stated(text, roles)}

    def _with_roles(self, settings: dict[str, Any]) -> dict[str, Any]:
        """Update the settings, and add the IDs of the roles that the new tokenizer has changed."""
        changed = [key for key, role in _ROLE_OF_KEY.items() if self._changed_role(role)]
        return self._updated({**settings, **{key: settings.get(key) for key in changed}})

    def _updated(self, settings: dict[str, Any]) -> dict[str, Any]:
        updated = {}
        for key, value in settings.items():
            with naming(key):
                updated[key] = self._value(key, value)
        return updated

    def _value(self, key: str, value: Any) -> Any:
        if key in _ROLE_OF_KEY:
            return self._role(key, value)
        if value is None:
            return None
        if "vocab_size" in key and type(value) is int:
            return self._size(key, value)
        if _HOLDS_IDS.fullmatch(key):
            return self._needed(value)
        if key in _BANNED:
            return [i for i in map(self._found, value) if i is not None]
        if key == "bad_words_ids":
            words = [list(map(self._found, word)) for word in value]
            return [word for word in words if None not in word] or None
        if key == "sequence_bias":
            return [[self._needed(word), bias] for word, bias in value]
        if key == "forced_decoder_ids":
            return [[place, i if i is None else self._needed(i)] for place, i in value]
        if isinstance(value, dict) and key.startswith(MEDIA):
            markers = [k for k in value if k.startswith(MEDIA) and _HOLDS_IDS.fullmatch(k)]
            return value | self._updated({k: value[k] for k in markers})
        return self._updated(value) if isinstance(value, dict) else value

    def _size(self, key: str, size: int) -> int:
        if size == self._n_old_rows:
            return self._n_rows
        # A size below 256 counts something else, such as BERT's `type_vocab_size`.
        if key != "vocab_size" and size >= N_BYTES:
            raise InputError(
                "the model has a second vocabulary, whose tensors cannot be identified"
            )
        return size

    def _role(self, key: str, value: Any) -> int | list[int] | None:
        """The new value of a role's ID. Generation also goes on stopping at the old end tokens."""
        role = _ROLE_OF_KEY[key]
        old = value if type(value) is list else [] if value is None else [value]
        kept = [i for i in map(self._found, old) if i is not None]
        own = [self._ids.new.id_of(self._roles[role])] if role in self._roles else []
        found = own + kept if self._changed_role(role) or (old and not kept) else kept
        found = list(dict.fromkeys(found if role == "eos" else found[:1]))
        if old and not found and role == "eos":
            raise InputError(
                "the new tokenizer lacks this token, so the model would never stop; name an end"
                " token under `roles`"
            )
        if not found:
            return None
        return found if len(found) > 1 or type(value) is list else found[0]

    def _changed_role(self, role: str) -> bool:
        return role in self._roles and self._roles[role] != self._old_roles.get(role)

    def _found(self, i: Any) -> int | None:
        """The new ID of the token at an old ID, or None if the new tokenizer lacks that token."""
        old, new = self._ids.old, self._ids.new
        if type(i) is not int:
            raise InputError(f"expected a token's ID, found {excerpt(i)}")
        if i < 0:  # Some configs write -1 for no token.
            return i
        if i >= len(old):  # An ID in the padding stays if that row does.
            return i if len(new) <= i < self._n_rows else None
        return None if self._ids.new_ids[i] == NONE else int(self._ids.new_ids[i])

    def _needed(self, value: Any) -> Any:
        """Update an ID, or nested lists of IDs, whose tokens the model cannot do without."""
        if type(value) is list:
            return list(map(self._needed, value))
        if (found := self._found(value)) is not None:
            return found
        old = self._ids.old
        for role, name in self._old_roles.items():
            if old.id_of(name) == value and role in self._roles:
                return self._ids.new.id_of(self._roles[role])
        token = old.tokens[value].decode(errors="replace") if value < len(old) else value
        raise InputError(f"the new tokenizer lacks the token {excerpt(token)}")
