"""The code of a user's detector or parts, kept with its study, so that only what trained its weights runs them."""

import functools
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict

from leafdata.core.errors import LeafdataError
from leafdata.core.files import write_bytes
from leafdata.core.fingerprint import fingerprint
from leafdata.detectors import registry
from leafdata.detectors.base import Detector
from leafdata.detectors.part_files import PartFile, Plugins
from leafdata.detectors.plugins import Plugin


class KeptCode(BaseModel):
    """`files` are by their paths in `root`, and so is `target` if it names a file. A module's are not kept."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    target: str
    root: str
    definition: str
    files: dict[str, bytes]

    @classmethod
    def of(cls, plugin: Plugin | PartFile) -> Self:
        (root, paths), name = plugin.files(), plugin.target.rpartition(".py")[2]
        inside = [path for path in paths if plugin.is_file and path.is_relative_to(root)]
        files = {path.relative_to(root).as_posix(): path.read_bytes() for path in inside}
        target = next(iter(files)) + name if files else plugin.target
        return cls(target=target, root=str(root), definition=plugin.definition(), files=files)

    def edited(self) -> list[str]:
        """The files that are still there, but no longer as they were."""
        paths = {name: Path(self.root, name) for name in self.files}
        return [name for name, path in paths.items() if path.is_file() and path.read_bytes() != self.files[name]]

    def restored[Code: (Plugin, PartFile)](self, kind: type[Code]) -> Code:
        """Where its files are as they were, they are used in place, since they may read others beside them."""
        if not self.files:
            if (plugin := kind(self.target, Path(self.root))).definition() != self.definition:
                raise LeafdataError(f"{self.target} has changed since it was trained. Undo that, or train it again.")
            return plugin
        if not self.edited() and all(Path(self.root, name).is_file() for name in self.files):
            return kind(str(Path(self.root, self.target)))
        folder = Path(_scratch().name, fingerprint(self.definition, list(self.files)))
        for name, data in self.files.items():
            if not (path := (folder / name).resolve()).is_relative_to(folder.resolve()):
                raise LeafdataError(f"The stored code of {self.target} is damaged: it has a file {name}.")
            write_bytes(path, data)
        return kind(str(folder / self.target))


@functools.cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    """It lasts as long as the process, since a detector may import a file at any time."""
    return tempfile.TemporaryDirectory(prefix="leafdata-code-", ignore_cleanup_errors=True)


def as_trained(name: str, code: KeptCode | None, parts: Sequence[KeptCode] = ()) -> Detector:
    return code.restored(Plugin) if code else registry.find(name, Plugins([each.restored(PartFile) for each in parts]))
