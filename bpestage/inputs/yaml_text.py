"""YAML files, with errors that give the line."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import yaml

from bpestage.errors import InputError, excerpt
from bpestage.files import PathLike
from bpestage.inputs.text import read_text

_MAX_NESTING = 32


@contextmanager
def parsing(path: PathLike) -> Iterator[str]:
    """Yield the file's text, and word the block's faults."""
    text = read_text(path)
    try:
        _check_nesting(text, path)
        yield text
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        cause = f"not valid YAML: {error.problem}; text with punctuation may need quotes"
        raise InputError.at(path, line, cause) from None
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{path}: not valid YAML: {str(error).splitlines()[0]}") from None


def _check_nesting(text: str, path: PathLike) -> None:
    """The parser recurses in C, where deep nesting would crash it."""
    depth = 0
    for event in yaml.parse(text, yaml.CBaseLoader):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > _MAX_NESTING and event.start_mark:
            raise InputError.at(path, event.start_mark.line + 1, "nested too deeply")


class _ConfigLoader(yaml.CSafeLoader):
    name = ""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
            if key.value in seen:
                cause = f"the key {excerpt(key.value)} is given twice, and the first would be lost"
                raise InputError.at(self.name, key.start_mark.line + 1, cause)
            seen.add(key.value)
        return super().construct_mapping(node, deep)


# YAML 1.1 takes 1e-3 for text.
_ConfigLoader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"\d+[eE]-\d+$"), list("123456789")
)


def read_config(path: PathLike) -> dict[str, Any]:
    with parsing(path) as text:
        loader = _ConfigLoader(text)
        loader.name = str(path)
        config = loader.get_single_data()
    if not isinstance(config, dict | None):
        raise InputError(
            f"{path}: expected sections such as `tokenizers:`, found {excerpt(config)}"
        )
    return config or {}


def scalar(text: str) -> Any:
    """What the text would be in a config, were it not in quotes."""
    try:
        return yaml.load(text, _ConfigLoader) if len(text) < 40 else text
    except (yaml.YAMLError, ValueError):
        return text
