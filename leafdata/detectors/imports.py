"""Finds the user's own files that a detector's file imports, since an edit to any of them changes the model."""

import ast
from collections.abc import Iterator
from pathlib import Path

from leafdata.core.errors import LeafdataError

_INSTALLED = ("site-packages", "dist-packages")


def own_files(file: Path, module: str) -> list[Path]:
    """The file of `module`, then all that it imports from beside it, directly or not. Other libraries are left out."""
    package, *inner = module.split(".")
    root = file.parents[len(inner) + (file.name == "__init__.py")]
    found = [file]
    for each in found:
        for path in _imported_by(each, root):
            if path not in found and (root.name not in _INSTALLED or path.is_relative_to(root / package)):
                found.append(path)
    return found


def _imported_by(file: Path, root: Path) -> Iterator[Path]:
    try:
        tree = ast.parse(file.read_bytes() if file.suffix == ".py" else "")
    except SyntaxError as error:
        raise LeafdataError(f"{file}, line {error.lineno}: {error.msg}.") from error
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield from _files_along(root, alias.name)
        elif isinstance(node, ast.ImportFrom):
            start = file.parents[node.level - 1] if node.level else root
            for alias in node.names:
                yield from _files_along(start, f"{node.module or ''}.{alias.name}")


def _files_along(folder: Path, dotted: str) -> Iterator[Path]:
    for name in filter(None, dotted.split(".")):
        yield from filter(Path.is_file, (folder / f"{name}.py", folder / name / "__init__.py"))
        folder /= name
