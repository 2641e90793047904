"""Layout files. Tokens are kept as typed: `0xFF`, `true` and `1e10` are text."""

import json
import re
from itertools import islice, pairwise
from pathlib import Path

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from bpestage.core.errors import InputError, excerpt
from bpestage.core.files import PathLike
from bpestage.core.limits import MAX_VOCAB_SIZE
from bpestage.core.strings import is_text, whole_number
from bpestage.core.yaml_files import parsing
from bpestage.training.design.layout import Band, Layout

PRESETS = Path(__file__).parent / "presets"

_FLAGS = ("special", "space_twins", "prune")
_TRUTH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_LISTS_OF_TOKENS = ("tokens", "morphemes", "namespaces", "dropped")
_MAX_BYTES = 1 << 24


def layout_file(name: PathLike) -> Path:
    """A preset's file, or the user's."""
    presets = {path.stem: path for path in PRESETS.glob("*.yaml")}
    path = Path(name).expanduser()
    if str(name) in presets or not path.is_file():
        path = presets.get(str(name).lower(), path)
    if not path.is_file():
        raise InputError(f"layout: {name} is neither a file nor a preset ({', '.join(presets)})")
    return path


def read_layout(name: PathLike) -> Layout:
    path = layout_file(name)
    if path.stat().st_size > _MAX_BYTES:
        raise InputError(f"{path}: larger than the limit of {_MAX_BYTES >> 20} MiB")
    with parsing(path) as text:
        root = yaml.compose(text, yaml.CBaseLoader)
    if root is None:
        raise InputError(f"{path}: the layout is empty")
    return _Reader(path, text).layout(root)


def layout_text(layout: Layout) -> str:
    """The layout with every ID spelled out."""
    lines = ["# A locked layout: training from it keeps these IDs on any corpus.", "bands:"]
    for band in layout.bands:
        lines += [f"  - name: {_quoted(band.name)}", f"    ids: [{band.first}, {band.last}]"]
        if band.special:
            lines.append("    special: true")
        if band.freed:
            lines.append(f"    freed: {band.freed}")
        if band.tokens:
            lines.append("    tokens:")
        lines += [f"      {_quoted(token)}: {i}" for token, i in band.tokens]
    lines.append("seeds:")
    for key, seeds in [("morphemes", layout.morphemes), ("namespaces", layout.namespaces)]:
        lines.append(f"  {key}: [{', '.join(map(_quoted, seeds))}]")
    if layout.dropped:
        lines += ["dropped:", *(f"  - {_quoted(token)}" for token in layout.dropped)]
    return "\n".join(lines) + "\n"


def _quoted(text: str) -> str:
    escaped = json.dumps(text, ensure_ascii=False)
    return "".join(c if c.isprintable() else f"\\U{ord(c):08x}" for c in escaped)


class _Reader:
    def __init__(self, path: Path, text: str) -> None:
        self._path, self._lines = path, text.split("\n")
        self._owners: dict[str, str] = {}

    def layout(self, root: Node) -> Layout:
        fields = self._fields(root, "the layout", ("bands", "seeds", "dropped"))
        seeds = self._fields(fields.get("seeds"), "seeds", ("morphemes", "namespaces"))
        nodes = self._items(fields.get("bands"), "bands")
        placed = sorted(
            ((self._band(node), node) for node in nodes), key=lambda each: each[0].first
        )
        for (before, _), (band, node) in pairwise(placed):
            if band.first <= before.last:
                raise self._error(node, f"band {band.name!r} overlaps band {before.name!r}")
        names = [band.name for band, _ in placed]
        for band, node in placed:
            if names.count(band.name) > 1:
                raise self._error(node, f"two bands are named {band.name!r}")
        morphemes, namespaces = (
            [token for token, _ in self._listed(seeds.get(key), f"seeds.{key}")]
            for key in ("morphemes", "namespaces")
        )
        dropped = [token for token, _ in self._listed(fields.get("dropped"), "dropped")]
        return Layout([band for band, _ in placed], morphemes, namespaces, dropped)

    def _band(self, node: Node) -> Band:
        fields = self._fields(node, "a band", ("name", "ids", "tokens", "freed", *_FLAGS))
        if "name" not in fields or "ids" not in fields:
            raise self._error(node, "a band needs `name` and `ids`")
        name = self._text(fields["name"], "a band's name")
        what = f"band {name!r}"
        ends = [self._id(each, what) for each in self._items(fields["ids"], f"{what}: ids")]
        if len(ends) != 2 or ends[0] > ends[1]:
            raise self._error(fields["ids"], f"{what}: ids must be [first, last]")
        flags = {flag: self._flag(fields.get(flag), f"{what}: {flag}") for flag in _FLAGS}
        if flags["special"] and (flags["space_twins"] or flags["prune"]):
            raise self._error(node, f"{what}: special tokens have no twins and are never pruned")
        freed = [
            self._id(each, what) for each in self._items(fields.get("freed"), f"{what}: freed")
        ]
        tokens = self._tokens(fields.get("tokens"), what, ends[0], flags)
        used = [i for _, i in tokens] + freed
        if len(used) > ends[1] - ends[0] + 1:
            twins = ", twins included," if flags["space_twins"] else ""
            raise self._error(
                node,
                f"{what} has {ends[1] - ends[0] + 1} IDs, but its tokens{twins} need {len(used)}",
            )
        seen: set[int] = set()
        for i in used:
            if i in seen or not ends[0] <= i <= ends[1]:
                raise self._error(
                    node, f"{what}: ID {i} is {'given twice' if i in seen else 'outside it'}"
                )
            seen.add(i)
        return Band(name, ends[0], ends[1], tokens, freed=freed, **flags)

    def _tokens(
        self, node: Node | None, what: str, first: int, flags: dict[str, bool]
    ) -> list[tuple[str, int]]:
        if isinstance(node, MappingNode):
            if flags["space_twins"]:
                raise self._error(node, f"{what}: where IDs are spelled out, so must the twins be")
            listed = [(self._text(key, f"a token of {what}"), key) for key, _ in node.value]
            ids = [self._id(value, what) for _, value in node.value]
        else:
            listed = self._listed(node, what)
            listed += [(" " + token, at) for token, at in listed if flags["space_twins"]]
            ids = list(range(first, first + len(listed)))
        for token, at in listed:
            if token in self._owners:
                raise self._error(
                    at, f"{what}: token {excerpt(token)} is already in {self._owners[token]}"
                )
            if flags["special"] and len(token.encode()) < 2:
                raise self._error(at, f"{what}: special token {token!r} needs two or more bytes")
            self._owners[token] = what
        return [(token, i) for (token, _), i in zip(listed, ids, strict=True)]

    def _listed(self, node: Node | None, what: str) -> list[tuple[str, Node]]:
        """A list of tokens, or one text of tokens with whitespace between them."""
        if isinstance(node, ScalarNode):
            return [(token, node) for token in node.value.split()]
        return [(self._text(each, f"a token of {what}"), each) for each in self._items(node, what)]

    def _fields(self, node: Node | None, what: str, known: tuple[str, ...]) -> dict[str, Node]:
        if node is None or node.value == "":
            return {}
        if not isinstance(node, MappingNode):
            raise self._error(node, f"{what} must be a mapping with the keys {', '.join(known)}")
        fields = {}
        for key, value in node.value:
            name = self._text(key, f"a key of {what}")
            if name not in known or name in fields:
                fault = "given twice" if name in fields else f"not one of {', '.join(known)}"
                raise self._error(key, f"{what}: the key {excerpt(name)} is {fault}")
            if name in _LISTS_OF_TOKENS:
                self._check_no_token_is_a_comment(key, value, what)
            fields[name] = value
        return fields

    def _check_no_token_is_a_comment(self, key: Node, value: Node, what: str) -> None:
        """Refuse an unquoted token like `#include`, which YAML would drop as a comment."""
        first, indent = key.start_mark.line, key.start_mark.column
        ends: dict[int, int] = {}  # By line: the column up to which that line holds tokens.
        for item in value.value if isinstance(value, SequenceNode) else [value]:
            start, end = item.start_mark, item.end_mark
            ends |= dict.fromkeys(range(start.line, end.line), _MAX_BYTES) | {end.line: end.column}
        comment = r"[^#]*(#\S+)" if isinstance(value, ScalarNode) else r"[^#]*(#\w+)"
        for number, line in enumerate(islice(self._lines, first, None), first):
            is_inside = not line.strip() or len(line) - len(line.lstrip()) > indent
            if number > max(first, value.end_mark.line - 1) and not is_inside:
                break
            if getattr(value, "flow_style", False) and number >= value.end_mark.line:
                line = line[: value.end_mark.column] * (number == value.end_mark.line)
            start = ends.get(number, key.end_mark.column if number == first else 0)
            if (start or is_inside) and (lost := re.match(comment, line[start:])):
                cause = f"YAML reads {lost[1]} in the {key.value} of {what} as a comment"
                raise InputError.at(self._path, number + 1, f"{cause}; put it in quotes")

    def _items(self, node: Node | None, what: str) -> list[Node]:
        if node is None or node.value == "":
            return []
        if not isinstance(node, SequenceNode):
            raise self._error(node, f"{what} must be a list")
        return node.value

    def _text(self, node: Node, what: str) -> str:
        if not isinstance(node, ScalarNode) or not node.value or node.tag.startswith("!"):
            found = "empty or a comment" if isinstance(node, ScalarNode) else "a list or a mapping"
            raise self._error(node, f"YAML reads {what} as {found}; put it in quotes")
        if not is_text(node.value):
            raise self._error(node, f"{what} holds a lone surrogate")
        return node.value

    def _id(self, node: Node, what: str) -> int:
        word = self._text(node, f"an ID of {what}")
        try:
            return whole_number(word, f"an ID of {what}", MAX_VOCAB_SIZE)
        except ValueError as error:
            raise self._error(node, str(error)) from None

    def _flag(self, node: Node | None, what: str) -> bool:
        if node is None:
            return False
        if not isinstance(node, ScalarNode) or node.value.lower() not in _TRUTH:
            raise self._error(node, f"{what} must be true or false")
        return _TRUTH[node.value.lower()]

    def _error(self, node: Node, cause: str) -> InputError:
        return InputError.at(self._path, node.start_mark.line + 1, cause)
