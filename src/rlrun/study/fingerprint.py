"""Hashes of source code that ignore comments, docstrings and layout."""

import ast
import functools
import importlib.util
import sys
from collections.abc import Iterable
from importlib.machinery import PathFinder
from pathlib import Path

from rlrun.base.errors import is_in_a_library
from rlrun.store.configuration import short_hash

_SCOPES = (ast.Module, ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)


def fingerprint(roots: Iterable[str]) -> tuple[dict[str, str], set[str]]:
    """Hash the modules `roots` and what they import, without running any of it.

    Imports are followed within the roots' own packages and into any code that is not an installed
    library. The names of the libraries that were reached come back too.
    """
    waiting = list(roots)
    own = {name.partition(".")[0] for name in waiting}
    hashes: dict[str, str] = {}
    libraries: set[str] = set()
    while waiting:
        name = waiting.pop()
        package = name.partition(".")[0]
        if name in hashes or package in sys.stdlib_module_names:
            continue
        # rlrun is a library to the user's code, whether it is installed or in a checkout.
        if package not in own and (package == "rlrun" or not _is_local(package)):
            libraries.add(package)
        elif source := _source_of(name):
            hashes[name], imported = _read(name, source, source.stat().st_mtime_ns)
            waiting += imported
    return dict(sorted(hashes.items())), libraries


def module_hash(name: str) -> str:
    """The hash of one of rlrun's own modules, without what it imports."""
    source = _source_of(name)
    assert source is not None
    return _read(name, source, source.stat().st_mtime_ns)[0]


def _is_local(package: str) -> bool:
    return _are_local(_places(package))


@functools.cache
def _are_local(places: tuple[Path, ...]) -> bool:
    return bool(places) and not any(map(is_in_a_library, places))


def _source_of(name: str) -> Path | None:
    return next((place for place in _places(name) if place.suffix == ".py"), None)


def _places(name: str) -> tuple[Path, ...]:
    """A module's file, or a namespace package's folders. Nothing is imported to find them."""
    return _search(name, tuple(sys.path))


@functools.cache
def _search(name: str, _search_path: tuple[str, ...]) -> tuple[Path, ...]:
    package, *parts = name.split(".")
    try:
        spec = importlib.util.find_spec(package)
    except ValueError:  # made at run time, so it has no source
        return ()
    for part in parts:
        folders = list(spec.submodule_search_locations or []) if spec else []
        spec = PathFinder.find_spec(part, folders)
    if spec is None:
        return ()
    return tuple(map(Path, [spec.origin] if spec.origin else spec.submodule_search_locations or []))


@functools.cache
def _read(name: str, source: Path, _modified: int) -> tuple[str, list[str]]:
    """The hash of one module, and the names of the modules that it may import."""
    tree = ast.parse(source.read_bytes())
    package = name if source.name == "__init__.py" else name.rpartition(".")[0]
    imported = [name.rpartition(".")[0]] if "." in name else []
    for node in ast.walk(tree):
        if isinstance(node, _SCOPES):
            node.body = [each for each in node.body if not _is_inert(each)]
        elif isinstance(node, ast.Import):
            imported += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            base = package.rsplit(".", node.level - 1)[0] if node.level else ""
            module = ".".join(filter(None, [base, node.module]))
            imported += [module, *(f"{module}.{alias.name}" for alias in node.names)]
    return short_hash(ast.unparse(tree)), imported


def _is_inert(statement: ast.stmt) -> bool:
    is_text = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    return is_text or isinstance(statement, ast.Pass)
