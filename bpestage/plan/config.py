"""Checks a config against the schema, and words what is wrong with it."""

import difflib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jsonschema
import yaml

from bpestage.errors import InputError, excerpt


def check_config(config: Mapping[str, Any], schema_file: Path, origin: str) -> None:
    validator = jsonschema.Draft202012Validator(yaml.safe_load(schema_file.read_bytes()))
    errors = list(validator.iter_errors(config))
    # A misspelt key also leaves one missing; the misspelling is the news.
    if error := min(errors, key=lambda e: e.validator != "additionalProperties", default=None):
        place = ".".join(map(str, error.absolute_path))
        raise InputError(f"{origin}: {place + ': ' if place else ''}{_cause(error)}")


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
