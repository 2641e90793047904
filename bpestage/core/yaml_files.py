"""YAML files, with errors that give the line."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

import yaml

from bpestage.core.errors import InputError, excerpt
from bpestage.core.files import PathLike
from bpestage.core.numerals import POINTED_THOUSANDS
from bpestage.core.strings import read_text

_MAX_NESTING = 32
_MAX_REPEATED = 100_000
# YAML 1.1 reads 010000 as 4,096, 1:30 as 90 and 10.000 as 10. We leave these to the option's kind.
_MISREAD = re.compile(rf"[-+]?0[0-9_]+|[-+0-9_.]+:[0-9_.:]+|{POINTED_THOUSANDS}")


@contextmanager
def parsing(path: PathLike) -> Iterator[str]:
    """Yield the file's text, and turn the block's YAML errors into `InputError`s."""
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
    """Refuse what would crash the parser, or fill the memory once its aliases are followed."""
    # Each anchor's number of values, and its depth.
    anchors: dict[str | None, tuple[int, int]] = {}
    open_nodes: list[tuple[str | None, int, int]] = [(None, 0, 0)]
    repeated = 0
    for event in yaml.parse(text, yaml.CBaseLoader):
        anchor, size, depth = getattr(event, "anchor", None), 1, 0
        if isinstance(event, yaml.CollectionStartEvent):
            open_nodes.append((anchor, 0, 0))
            # An alias inside its own anchor would nest without end.
            anchors[anchor] = 0, _MAX_NESTING
        elif isinstance(event, yaml.AliasEvent):
            size, depth = anchors.get(anchor, (1, 0))
            repeated += size
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, size, depth = open_nodes.pop()
            anchors[anchor] = size, depth = size, depth + 1
        name, total, deepest = open_nodes[-1]
        open_nodes[-1] = name, total + size, max(deepest, depth)
        line = event.start_mark.line + 1 if event.start_mark else 1
        if len(open_nodes) - 1 + depth > _MAX_NESTING:
            raise InputError.at(path, line, "nested too deeply")
        if repeated > _MAX_REPEATED:
            cause = f"its aliases repeat more than the limit of {_MAX_REPEATED:,} values"
            raise InputError.at(path, line, cause)


class _ConfigLoader(yaml.CSafeLoader):
    name = ""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        self._check_commas([each for pair in node.value for each in pair])
        seen = set()
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
            if key.value in seen:
                cause = f"the key {excerpt(key.value)} is given twice, and the first would be lost"
                raise InputError.at(self.name, key.start_mark.line + 1, cause)
            seen.add(key.value)
        return super().construct_mapping(node, deep)

    def construct_sequence(self, node: yaml.SequenceNode, deep: bool = False) -> list[Any]:
        self._check_commas(node.value)
        return super().construct_sequence(node, deep)

    def _check_commas(self, nodes: list[yaml.Node]) -> None:
        """Refuse `[0, 6,500]`, in which a comma may as well be part of a number."""
        for first, second in pairwise(nodes):
            is_adjacent = first.end_mark.index + 1 == second.start_mark.index
            if is_adjacent and all(isinstance(each, yaml.ScalarNode) for each in (first, second)):
                number = f"{first.value},{second.value}"
                if re.fullmatch(r"[1-9][0-9]{0,2},[0-9]{3}", number):
                    cause = (
                        f"in brackets, {number} is two values; leave out the comma for one number,"
                        " or put a space after it for two"
                    )
                    raise InputError.at(self.name, first.start_mark.line + 1, cause)


def _construct_number(loader: _ConfigLoader, node: yaml.ScalarNode) -> Any:
    if _MISREAD.fullmatch(node.value):
        return node.value
    return yaml.CSafeLoader.yaml_constructors[node.tag](loader, node)


_ConfigLoader.add_constructor("tag:yaml.org,2002:int", _construct_number)
_ConfigLoader.add_constructor("tag:yaml.org,2002:float", _construct_number)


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


def as_written(loaded: Any, written: Any) -> Any:
    """Undo the misread numbers in what another YAML reader loaded. `written` is our own reading.

    What `--config` has replaced since the loading is text, so it stays.
    """
    if isinstance(loaded, Mapping) and isinstance(written, Mapping):
        return {key: as_written(value, written.get(key)) for key, value in loaded.items()}
    if isinstance(loaded, list) and isinstance(written, list) and len(loaded) == len(written):
        return list(map(as_written, loaded, written))
    is_misread = isinstance(written, str) and _MISREAD.fullmatch(written)
    return written if is_misread and isinstance(loaded, int | float) else loaded


def scalar(text: str) -> Any:
    """Parse the text as a config would parse it without quotes."""
    try:
        return yaml.load(text, _ConfigLoader) if len(text) < 40 else text
    except (yaml.YAMLError, ValueError):
        return text
