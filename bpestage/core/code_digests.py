"""Digests of this package's own code, which key the store's jobs and the compiled kernels.

A digest covers what the code means. Comments, docstrings, help texts and formatting are left out,
so editing them causes no rerun or recompilation.
"""

import ast
import json
import os
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from bpestage.core import installed, user_cache
from bpestage.core.digests import digest_bytes, digest_value

_PACKAGE = Path(installed.PACKAGE)
_OWN_SOURCE = Path(__file__).read_bytes()
_DATA_FILE = re.compile(r'Path\(__file__\)\.with_name\("([^"]+)"\)')


class _Summary(NamedTuple):
    digest: str
    imports: list[str]  # Names that may be modules.
    data_files: list[str]


def digest_code(module: str) -> str:
    """Digest a module with all that it imports from this package, and their data files.

    If one of those files has changed since this program started, the code that runs is unknown.
    The digest is then random, so that it matches nothing that is stored or planned.
    """
    files, digest = _files_and_digest(module)
    return digest if all(map(installed.is_as_imported, files)) else os.urandom(16).hex()


@cache
def _files_and_digest(module: str) -> tuple[tuple[str, ...], str]:
    waiting = list(_files_of(module))
    if not waiting or waiting[-1].stem != module.rpartition(".")[2]:
        raise ModuleNotFoundError(f"{module} is no module of {_PACKAGE}, so it has no digest")
    found: set[Path] = set()
    while waiting:
        path = waiting.pop()
        if path not in found:
            found.add(path)
            waiting += _needs(path)
    return tuple(map(str, found)), digest_value([_summary(path).digest for path in sorted(found)])


@cache
def _files_of(module: str) -> list[Path]:
    """The files of a module and of the packages above it.

    The top package is left out, because it only exports names.
    """
    top, *names = module.split(".")
    if top != _PACKAGE.name or not names:
        return []
    base = _PACKAGE.joinpath(*names)
    own = filter(Path.is_file, (base.with_suffix(".py"), base / "__init__.py"))
    return [*_files_of(module.rpartition(".")[0]), *own]


@cache
def _needs(path: Path) -> list[Path]:
    summary = _summary(path)
    needs = [file for module in summary.imports for file in _files_of(module)]
    for data in map(path.with_name, summary.data_files):
        needs += [file for file in (data, *data.rglob("*")) if file.is_file()]
    return needs


@cache
def _summary(path: Path) -> _Summary:
    """A file's digest, imports and data files.

    Parsing all our files takes half a second, so summaries are kept in the user's cache.
    """
    content = path.read_bytes()
    if path.suffix != ".py":
        return _Summary(digest_bytes(content), [], [])
    package = path.relative_to(_PACKAGE.parent).parent.parts

    def summarize() -> bytes:
        tree = ast.parse(content)
        imports, data = sorted(set(_imports(tree, package))), _DATA_FILE.findall(content.decode())
        return json.dumps([digest_value(_meaning(tree)), imports, data]).encode()

    name = f"code-{digest_bytes(_OWN_SOURCE, content, repr(package).encode())}"
    return _Summary(*json.loads(user_cache.remembered(name, summarize)))


def _meaning(node: object) -> object:
    """The syntax tree as plain values, without its prose.

    Empty fields are left out, because they differ between Python versions.
    """
    if isinstance(node, list):
        return [_meaning(item) for item in node if not _is_prose(item)]
    if isinstance(node, ast.Constant):
        return ascii(node.value)
    if not isinstance(node, ast.AST):
        return node
    fields = {name: _meaning(value) for name, value in ast.iter_fields(node)}
    return [type(node).__name__, {name: value for name, value in fields.items() if value}]


def _is_prose(node: object) -> bool:
    """Whether the node is a docstring, or the `help` of an option."""
    is_help = isinstance(node, ast.keyword) and node.arg == "help"
    return is_help or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))


def _imports(node: ast.AST, package: tuple[str, ...]) -> Iterator[str]:
    """Each name that may be a module which the statement imports, lazily or not."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        above = package[: len(package) + 1 - node.level] if node.level else ()
        module = ".".join(filter(None, [*above, node.module]))
        yield from (f"{module}.{alias.name}" for alias in node.names)
    for block in ("body", "orelse", "finalbody", "handlers", "cases"):
        for statement in getattr(node, block, ()):
            yield from _imports(statement, package)
