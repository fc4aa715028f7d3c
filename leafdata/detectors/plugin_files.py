"""Finds and imports the files of a user's own detector, or parts."""

import ast
import importlib
import importlib.util
import sys
import traceback
from collections.abc import Collection, Iterator
from pathlib import Path

from leafdata.core.errors import LeafdataError

_INSTALLED = ("site-packages", "dist-packages")

_folders_added: list[str] = []
_as_imported: dict[str, tuple[Path, bytes]] = {}


def imported(place: str, folder: Path | None = None) -> object:
    """A module may lie in `folder` or the current one, and a file may import its neighbours, as a script may."""
    file = Path(place).resolve() if place.endswith(".py") else None
    _search_first(str(file.parent if file else folder or Path.cwd()))
    importlib.invalidate_caches()
    if file is None:
        return importlib.import_module(place)
    specification = importlib.util.spec_from_file_location(f"leafdata_plugin_{file.stem}".replace(".", "_"), file)
    if specification is None or specification.loader is None:
        raise ImportError(file)
    _forget_other_versions(file)
    module = sys.modules[specification.name] = importlib.util.module_from_spec(specification)
    # Not from its cached bytecode, which misses an edit that keeps the length within the same second.
    exec(compile(file.read_bytes(), file, "exec"), vars(module))
    return module


def _search_first(folder: str) -> None:
    """Before the folders of other detectors, which may have files of the same names, but after the caller's own."""
    if folder in sys.path and folder not in _folders_added:
        return
    _folders_added[:] = [folder, *(each for each in _folders_added if each != folder and each in sys.path)]
    sys.path[:] = [*(each for each in sys.path if each not in _folders_added), *_folders_added]


def _forget_other_versions(file: Path) -> None:
    """Python keeps the neighbours that it has imported, though they may have been edited, or be another file's."""
    neighbours = {
        ".".join(path.relative_to(file.parent).with_suffix("").parts).removesuffix(".__init__"): (
            path,
            path.read_bytes(),
        )
        for path in files_of(file, "")[1:]
        if path.is_relative_to(file.parent)
    }
    if any(_as_imported.get(name, now) != now for name, now in neighbours.items()):
        for name in neighbours.keys() & _as_imported.keys():
            sys.modules.pop(name, None)
    _as_imported.update({name: now for name, now in neighbours.items() if _is_from(name, now[0])})


def _is_from(name: str, path: Path) -> bool:
    """Or will be. A library of the same name is left alone."""
    return name not in sys.modules or getattr(sys.modules[name], "__file__", None) == str(path)


def blamed_line(error: BaseException, files: Collection[Path]) -> str:
    """The last line of these files that an exception came through, if any."""
    own = [each for each in traceback.extract_tb(error.__traceback__) if Path(each.filename) in files]
    return f"at {Path(own[-1].filename).name}, line {own[-1].lineno}, in {own[-1].name}" if own else ""


def root_of(file: Path, module: str) -> Path:
    """The folder from which `file` is imported as `module`."""
    return file.parents[module.count(".") + (file.name == "__init__.py")]


def files_of(file: Path, module: str) -> list[Path]:
    """The file of `module`, then all that it imports from beside it, directly or not. Other libraries are left out."""
    root, package, found = root_of(file, module), module.partition(".")[0], [file]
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
