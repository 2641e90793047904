"""Digests of this package's own code, which key the store's jobs and the compiled kernels."""

import ast
import json
import os
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from bpestage import installed, user_cache
from bpestage.digests import digest_bytes

_PACKAGE = Path(installed.PACKAGE)
_OWN_SOURCE = Path(__file__).read_bytes()
_DATA_FILE = re.compile(r'Path\(__file__\)\.with_name\("([^"]+)"\)')


def digest_code(module: str) -> str:
    """Digest a module with all that it imports from this package, and their data files.

    If one of those files has changed since this program started, the code that runs is unknown.
    The digest is then random, so that it matches nothing that is stored or planned.
    """
    files, digest = _files_and_digest(module)
    is_known = files and all(map(installed.is_as_imported, files))
    return digest if is_known else os.urandom(16).hex()


@cache
def _files_and_digest(module: str) -> tuple[tuple[str, ...], str]:
    found: set[Path] = set()
    waiting = list(_files_of(module))
    while waiting:
        path = waiting.pop()
        if path not in found:
            found.add(path)
            waiting += _needs(path)
    return tuple(map(str, found)), digest_bytes(*(_content(path) for path in sorted(found)))


@cache
def _content(path: Path) -> bytes:
    return path.read_bytes()


@cache
def _files_of(module: str) -> list[Path]:
    """A module's file, and those of the packages above it. The top one only exports names."""
    top, *parts = module.split(".")
    if top != _PACKAGE.name or not parts:
        return []
    base = _PACKAGE.joinpath(*parts)
    own = filter(Path.is_file, (base.with_suffix(".py"), base / "__init__.py"))
    return [*_files_of(module.rpartition(".")[0]), *own]


@cache
def _needs(path: Path) -> list[Path]:
    if path.suffix != ".py":
        return []
    source = _content(path).decode()
    needs = [file for module in _imported_by(path) for file in _files_of(module)]
    for name in _DATA_FILE.findall(source):
        data = path.with_name(name)
        needs += [file for file in (data, *data.rglob("*")) if file.is_file()]
    return needs


def _imported_by(path: Path) -> list[str]:
    """Parsing all our files takes a fifth of a second, so the answers are kept."""
    package = path.relative_to(_PACKAGE.parent).parent.parts
    name = f"imports-{digest_bytes(_OWN_SOURCE, _content(path), repr(package).encode())}"
    if (known := user_cache.read(name)) is None:
        known = json.dumps(sorted(set(_imports(ast.parse(_content(path)), package)))).encode()
        user_cache.write(name, known)
    return json.loads(known)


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
