"""The source files behind a class of the user's, and a digest that changes when they do."""

import ast
import importlib.util
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from polrr.utils.hashing import digest

INSTALLED = {"site-packages", "dist-packages"}
DOCUMENTED = (ast.Module, ast.ClassDef, ast.FunctionDef)


def code_digest(files: Iterable[Path]) -> str:
    """Comments, docstrings, formatting and the files' names do not count."""
    return digest(sorted(_without_docstrings(file.read_bytes()) for file in files))


def own_files(first: str) -> dict[str, Path]:
    """The module `first` and the user's modules that it imports, in turn, by their names."""
    files: dict[str, Path] = {}
    pending = [first]
    while pending:
        module = pending.pop()
        if module in files or not (module == first or _is_own(module)):
            continue
        if file := _file_of(module):
            files[module] = file
            pending += _imports(module, file)
    return files


def import_path(module: str, file: Path) -> Path:
    """Where the module lies within a folder that Python searches."""
    path = Path(*module.split("."))
    return path / file.name if file.name == "__init__.py" else path.with_suffix(".py")


def _is_own(module: str) -> bool:
    package = module.partition(".")[0]
    if package in ("polrr", "__main__", *sys.stdlib_module_names):
        return False
    spec = importlib.util.find_spec(package)
    places = [spec.origin, *(spec.submodule_search_locations or ())] if spec else []
    return any(place and INSTALLED.isdisjoint(Path(place).parts) for place in places)


def _file_of(module: str) -> Path | None:
    try:
        spec = importlib.util.find_spec(module)
    except ImportError, ValueError:  # It is a name within a module, or it has no file.
        return None
    return Path(spec.origin) if spec and spec.origin and spec.origin.endswith(".py") else None


def _imports(module: str, file: Path) -> Iterator[str]:
    """Every name that may be a module which this one loads, with the package that holds it."""
    parent = module.rpartition(".")[0]
    yield from filter(None, [parent])
    package = module if file.name == "__init__.py" else parent
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (each.name for each in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            source = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (source, *(f"{source}.{each.name}" for each in node.names))


def _without_docstrings(source: bytes) -> str:
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(node, DOCUMENTED) and ast.get_docstring(node):
            del node.body[0]
    return ast.unparse(tree)
