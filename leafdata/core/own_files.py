"""The record of which files leafdata made in a folder. It deletes and overwrites no others, whatever their names."""

import json
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path, PurePath
from typing import Self

from leafdata.core.errors import LeafdataError
from leafdata.core.files import write_bytes
from leafdata.core.fingerprint import content_hash

# In place of a file's hash:
ANY = "any"  # nobody edits it, as with a cache or a log
UNCHECKED = "unchecked"  # made before hashes were kept, so it may have been edited, and is moved instead of deleted
_DISOWNED = "disowned"

_RECORD, _RECORD_OF_FORMAT_1 = ".leafdata-files", ".written.json"
_KEPT_IN = "earlier"


class OwnFiles:
    """The record is a line of JSON for each file: its name in the folder and its hash. An edited file is the user's.

    A name that ends in a slash stands for a whole tree that leafdata works in. A file is recorded before it is written,
    so that a kill leaves none unrecorded.
    """

    def __init__(self, folder: Path, record: Path | None = None) -> None:
        self.folder, self._record = folder, record or folder / _RECORD

    @classmethod
    def of_store(cls, folder: Path) -> Self:
        """For one of a workspace's own folders, whose record lies beside it."""
        return cls(folder, folder.with_name(f"{_RECORD}-{folder.name}"))

    def claim(self, names: Iterable[str], digest: str = ANY) -> None:
        """Record files that the caller is about to make. Any thread or process may."""
        self._append((name, digest) for name in names)

    def disown(self, name: str) -> None:
        self._append([(name, _DISOWNED)])

    def names(self) -> list[str]:
        return list(self._entries())

    def require_room(self, names: Iterable[str], remedy: str = "Move it, or pass --out with another place.") -> None:
        entries = self._entries()
        for name in (name for name in names if self._is_foreign(name, entries)):
            why = "has been changed since leafdata wrote it" if name in entries else "is not leafdata's own"
            raise LeafdataError(f"{self.folder / name} {why}, and would be overwritten. {remedy}")

    def free_stem(self, stem: str, suffixes: Iterable[str]) -> str:
        """The first of `stem`, `stem-2` and so on under which no file with these suffixes is the user's."""
        entries, suffixes = self._entries(), list(suffixes)
        stems = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
        return next(each for each in stems if not any(self._is_foreign(each + end, entries) for end in suffixes))

    def write(
        self, files: Mapping[str, bytes | memoryview], replacing: Callable[[str], bool] = lambda _: False
    ) -> None:
        """Write all these, or refuse. Any other own files that `replacing` picks are deleted."""
        self.require_room(files)
        self.delete(name for name in self._entries() if replacing(name) and name not in files)
        digests = {name: content_hash(bytes(data)) for name, data in files.items()}
        self._append(digests.items())
        entries = self._entries()
        for name, data in files.items():
            self._keep_if_unchecked(name, entries)
            write_bytes(self.folder / name, data)
        self._rewrite(entries | {name: {digest} for name, digest in digests.items()})

    def delete(self, names: Iterable[str]) -> None:
        """Those that are own and unedited, in order, and any folder left empty. No other command may be writing."""
        entries, parents = self._entries(), set[Path]()
        if not (names := [name for name in names if name in entries]):
            return
        for name in names:
            if name.endswith("/"):
                shutil.rmtree(self.folder / name, ignore_errors=True)
            elif not self._is_foreign(name, entries):
                self._keep_if_unchecked(name, entries)
                (self.folder / name).unlink(missing_ok=True)
            entries.pop(name, None)
            parents.update(self.folder / parent for parent in PurePath(name).parents)
        self._rewrite(entries)
        for parent in sorted(parents, reverse=True):
            with suppress(OSError):
                parent.rmdir()

    def _is_foreign(self, name: str, entries: Mapping[str, set[str]]) -> bool:
        path, digests = self.folder / name, entries.get(name, set())
        if path.is_symlink() or path.is_dir():
            return True
        return path.exists() and digests.isdisjoint([ANY, UNCHECKED]) and not (digests and _digest(path) in digests)

    def _keep_if_unchecked(self, name: str, entries: Mapping[str, set[str]]) -> None:
        if UNCHECKED in entries.get(name, ()) and (self.folder / name).exists():
            places = (self.folder / (f"{_KEPT_IN}-{number}" if number > 1 else _KEPT_IN) / name for number in count(1))
            place = next(each for each in places if not each.exists())
            place.parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).rename(place)

    def _entries(self) -> dict[str, set[str]]:
        """A file has two hashes while it is being replaced."""
        entries = defaultdict[str, set[str]](set)
        if (earlier := self.folder / _RECORD_OF_FORMAT_1).is_file():
            entries.update((name, {UNCHECKED}) for name in [*json.loads(earlier.read_bytes()), "report.html"])
        for line in self._record.read_bytes().splitlines() if self._record.is_file() else ():
            with suppress(ValueError):  # a line that a kill cut short
                name, digest = json.loads(line)
                entries[name] = set() if digest == _DISOWNED else entries[name] | {digest}
        return {name: digests for name, digests in entries.items() if digests and _stays_inside(name)}

    def _append(self, entries: Iterable[tuple[str, str]]) -> None:
        if lines := _lines(entries):
            self._record.parent.mkdir(parents=True, exist_ok=True)
            with self._record.open("ab", buffering=0) as record:
                record.write(lines)

    def _rewrite(self, entries: Mapping[str, set[str]]) -> None:
        if entries:
            write_bytes(self._record, _lines((name, each) for name, own in entries.items() for each in sorted(own)))
        else:
            self._record.unlink(missing_ok=True)
        (self.folder / _RECORD_OF_FORMAT_1).unlink(missing_ok=True)


def _lines(entries: Iterable[tuple[str, str]]) -> bytes:
    """Each starts with its line break, so that one cut short spoils no other."""
    return "".join(f"\n{json.dumps(entry)}" for entry in entries).encode()


def _digest(path: Path) -> str:
    return content_hash(path.read_bytes())


def _stays_inside(name: str) -> bool:
    return bool(name) and not (name[0] in "/\\" or ":" in name or ".." in name.replace("\\", "/").split("/"))


def page_path(out: Path, name: str, companion: str = "") -> Path:
    """`out` if it names an HTML file, or else `name` or a free name like it in that folder. It is checked for room.

    `companion` is the suffix of a second file that goes beside it.
    """
    if out.suffix.lower() in (".html", ".htm"):
        OwnFiles(out.parent).require_room([out.name, *([out.stem + companion] if companion else [])])
        return out
    return free_path(out / name, companion)


def free_path(path: Path, companion: str = "") -> Path:
    return path.with_stem(OwnFiles(path.parent).free_stem(path.stem, filter(None, [path.suffix, companion])))
