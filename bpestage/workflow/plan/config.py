"""Finds the config, checks it against the schema, and words what is wrong with it."""

import difflib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jsonschema
import yaml

from bpestage.core.bundle import bundle
from bpestage.core.errors import InputError, excerpt, warn
from bpestage.core.yaml_files import read_config, scalar

DEFAULT_CONFIG = Path("config/config.yaml")

_SCHEMA = bundle() / "workflow/schemas/config.schema.yaml"


def complete_config(
    given: Mapping[str, Any], files: Sequence[Path], is_module: bool
) -> Mapping[str, Any]:
    """The default file is read unless other files, or a module's config, replace it."""
    config, origin = given, "--config"
    written: Mapping[str, Any] = {}  # The config without `--config`.
    if is_module:
        written, origin = given, "the module's config"
    elif files:
        origin = ", ".join(map(str, files))
        for file in files:
            written = _overlaid(written, read_config(file))  # Snakemake lets a repeated key pass.
    elif DEFAULT_CONFIG.exists():
        written, origin = read_config(DEFAULT_CONFIG), str(DEFAULT_CONFIG)
        config = _overlaid(written, given)
    elif not given:
        raise InputError(f"{DEFAULT_CONFIG}: no such file; `bpestage init` writes one")
    schema = yaml.load(_SCHEMA.read_bytes(), yaml.CSafeLoader)
    config = _as_meant(config, schema, schema["$defs"])
    if faults := _faults(config, schema):
        is_written = faults[0] in _faults(_as_meant(written, schema, schema["$defs"]), schema)
        raise InputError(f"{origin if is_written else '--config'}: {faults[0]}")
    if not any(config.values()):
        warn(f"{origin}: every section is empty, so there is nothing to do")
    return config


def _as_meant(value: Any, schema: dict[str, Any], definitions: dict[str, Any]) -> Any:
    """A key with no value is no key, and a number is one even in quotes, as `--config` has it."""
    schema = definitions[schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema
    types = schema.get("type", "string")
    if isinstance(value, str) and "string" not in types:
        return scalar(value)
    if isinstance(value, list | tuple):
        return [_as_meant(item, schema.get("items", {}), definitions) for item in value]
    if not isinstance(value, Mapping):
        return value
    keys, others = schema.get("properties", {}), schema.get("additionalProperties") or {}
    meant = {k: _as_meant(item, keys.get(k, others), definitions) for k, item in value.items()}
    return {key: item for key, item in meant.items() if key not in keys or item not in (None, "")}


def _overlaid(base: Any, top: Any) -> Any:
    if not (isinstance(base, Mapping) and isinstance(top, Mapping)):
        return top
    return {**base, **{key: _overlaid(base.get(key), value) for key, value in top.items()}}


def _faults(config: Mapping[str, Any], schema: dict[str, Any]) -> list[str]:
    # JSON Schema takes 1.0e+6 for an integer, which Python then would not.
    types = jsonschema.Draft202012Validator.TYPE_CHECKER.redefine(
        "integer", lambda _, value: type(value) is int
    )
    validator = jsonschema.validators.extend(jsonschema.Draft202012Validator, type_checker=types)(
        schema
    )
    errors = list(validator.iter_errors(config))
    # A misspelt key also leaves one missing; the misspelling is the news.
    errors.sort(key=lambda error: error.validator != "additionalProperties")
    placed = ((".".join(map(str, error.absolute_path)), _cause(error)) for error in errors)
    return [f"{place}: {cause}" if place else cause for place, cause in placed]


def _cause(error: Any) -> str:
    if error.validator == "additionalProperties":
        known = list(error.schema["properties"])
        key = next(str(key) for key in error.instance if key not in known)
        close = difflib.get_close_matches(key, known, 1)
        advice = f"did you mean {close[0]!r}?" if close else f"the keys are {', '.join(known)}"
        return f"unknown key {key!r}; {advice}"
    if error.validator != "required" and "description" in error.schema:
        return f"expected {error.schema['description']}, found {excerpt(error.instance)}"
    return str(error.message)
