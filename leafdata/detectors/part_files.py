"""Loads the files and packages that register a user's parts, and keeps their code with a study."""

import functools
import importlib
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from leafdata.core.errors import LeafdataError
from leafdata.core.fingerprint import content_hash
from leafdata.detectors.parts import Kind, Part, registered_in
from leafdata.detectors.plugin_files import blamed_line, files_of, imported, root_of
from leafdata.detectors.yolo_spec import BUILT_IN

_SHARED = (
    "torch.nn.modules",
    "ultralytics.nn.modules",
    "ultralytics.nn.tasks",
    "ultralytics.utils.loss",
    "ultralytics.utils.tal",
    "ultralytics.utils.metrics",
)


@dataclass(frozen=True)
class PartFile:
    """`target` is a `.py` file or a module. A module is also looked for in `folder`."""

    target: str
    folder: Path | None = None

    @property
    def is_file(self) -> bool:
        return self.target.endswith(".py")

    def files(self) -> tuple[Path, list[Path]]:
        """The folder that it is imported from, and its files: its own, then what it imports."""
        file, module = (Path(self.target).resolve(), "") if self.is_file else (Path(self._module.__file__), self.target)
        return root_of(file, module), files_of(file, module)

    def definition(self) -> str:
        return content_hash(b"".join(map(Path.read_bytes, self.files()[1])))

    @functools.cached_property
    def _module(self) -> Any:
        if self.is_file and not Path(self.target).is_file():
            raise LeafdataError(f"The plug-in {self.target} does not exist.")
        try:
            # Standard output may be for --json.
            with redirect_stdout(sys.stderr), _libraries_unchanged():
                return imported(self.target, self.folder)
        except (Exception, SystemExit) as error:
            where = blamed_line(error, self.files()[1]) if self.is_file and not isinstance(error, SyntaxError) else ""
            raise LeafdataError(
                f"{self.target} cannot be imported{f', {where}' * bool(where)}: {_cause(error)}"
            ) from error

    @functools.cached_property
    def parts(self) -> dict[str, Part]:
        own, beside = self._module, set(map(str, self.files()[1][1:]))
        others = [
            each for each in list(sys.modules.values()) if getattr(each, "__dict__", {}).get("__file__") in beside
        ]
        if not (parts := registered_in(*others, own)):
            raise LeafdataError(
                f"{self.target} registers no part. Mark one with @leafdata.attention, @leafdata.block or "
                "@leafdata.box_loss. A whole detector of your own is named with -m FILE.py:CLASS."
            )
        for name in parts.keys() & BUILT_IN:
            raise LeafdataError(f"{self.target}: leafdata has an option {name} already. Call yours my-{name}, say.")
        return parts


def _cause(error: BaseException) -> str:
    if isinstance(error, SystemExit):
        return 'it runs as a script. Put that code under `if __name__ == "__main__":`.'
    if isinstance(error, ImportError) and "relative import" in str(error):
        return "it has a relative import. Ultralytics' layers are in ultralytics.nn.modules."
    return str(error) if isinstance(error, LeafdataError) else f"{type(error).__name__}: {error}"


@contextmanager
def _libraries_unchanged() -> Iterator[None]:
    """A patch such as `Conv.default_act = ...` would also change the baseline, wherever the two share a process."""
    for name in _SHARED:
        importlib.import_module(name)
    modules = [module for name, module in list(sys.modules.items()) if name.startswith(_SHARED)]
    owners: set[Any] = {
        *modules,
        *(each for module in modules for each in vars(module).values() if isinstance(each, type)),
    }
    before = {owner: dict(vars(owner)) for owner in owners}
    try:
        yield
    finally:
        changed = [
            (owner, name, old)
            for owner, own in before.items()
            for name, old in own.items()
            if not name.startswith("_") or name == "__init__"
            if vars(owner).get(name) is not old
        ]
        for owner, name, old in changed:
            setattr(owner, name, old)
    for owner, name, _ in changed:
        raise LeafdataError(
            f"it changes {owner.__name__}.{name}, which every model uses. Make that change inside your part."
        )


class Plugins:
    """Those that a user names, and those that are installed. The latter are imported only if a model may need them."""

    def __init__(self, files: Sequence[PartFile] = ()) -> None:
        self._named = list(files)

    @classmethod
    def named(cls, targets: Sequence[str | Path]) -> Plugins:
        files = {Path(each).resolve(): PartFile(str(each)) for each in targets}
        (plugins := cls(list(files.values()))).homes(False)  # so that a fault shows even if no model uses the file
        return plugins

    def homes(self, installed: bool = True) -> dict[str, PartFile]:
        """The file of each part, by the part's name."""
        homes: dict[str, PartFile] = {}
        for file in self._named:
            for name in file.parts:
                if (first := homes.setdefault(name, file)).parts[name].make is not file.parts[name].make:
                    raise LeafdataError(f"{first.target} and {file.target} both have a part {name}.")
        packages = _installed() if installed else ()
        return {name: file for file in packages for name in file.parts} | homes

    def kinds(self) -> dict[str, Kind]:
        return {name: file.parts[name].kind for name, file in self.homes().items()}


@functools.cache
def _installed() -> list[PartFile]:
    return [PartFile(entry.module) for entry in entry_points(group="leafdata.parts")]
