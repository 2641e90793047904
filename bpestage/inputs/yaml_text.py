"""YAML files, with errors that give the line."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import yaml

from bpestage.errors import InputError, excerpt
from bpestage.files import PathLike
from bpestage.inputs.text import read_text


@contextmanager
def parsing(path: PathLike) -> Iterator[None]:
    try:
        yield
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        cause = f"not valid YAML: {error.problem}; text with punctuation may need quotes"
        raise InputError.at(path, line, cause) from None
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{path}: not valid YAML: {str(error).splitlines()[0]}") from None


class _ConfigLoader(yaml.SafeLoader):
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
    text = read_text(path)
    with parsing(path):
        loader = _ConfigLoader(text.expandtabs() if text.lstrip().startswith("{") else text)  # JSON
        loader.name = str(path)
        config = loader.get_single_data()
    if not isinstance(config, dict | None):
        raise InputError(
            f"{path}: expected sections such as `tokenizers:`, found {excerpt(config)}"
        )
    return config or {}
