"""A source folder or archive, as a read-only list of files, and the licence that it states."""

import os
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from leafdata.core import limits
from leafdata.core.errors import LeafdataError
from leafdata.core.text import decode
from leafdata.formats.source import archives

_CLUTTER = re.compile(r"(^|/)(__MACOSX/|\.[^/.]|~\$|Thumbs\.db$|desktop\.ini$)", re.IGNORECASE)
WORKSPACE_MARK = "leafdata.sqlite"

_STATES_ONE = re.compile(r"([^/]*/)?(README[^/]*|data\.yaml|(?P<whole>LICEN[CS]E[^/]*))", re.IGNORECASE)
_LINE = re.compile(rb"^\s*licen[cs]e:[ \t]*(\S.*)", re.IGNORECASE | re.MULTILINE)
_LARGEST = 2**20


class UnreadableFileError(LeafdataError):
    """One file cannot be read. The message gives the cause alone, and the rest of the source can go on."""


class SourceTree:
    """The files of a source, by their paths inside it, with forward slashes.

    Attributes:
        files: The size of each file that may be data, in order of path.
        ignored: Why each other entry is not.
    """

    def __init__(self, root: Path, encoding: str | None, members: Iterable[archives.Member] | None = None) -> None:
        self.root, self.encoding = root, encoding
        self.name = root.resolve().name if root.is_dir() else archives.name_of(root)
        self.ignored: dict[str, str] = {}
        self._members: dict[str, Callable[[], bytes]] = {}
        self.files: dict[str, int] = {}
        for path, size in sorted(self._walk() if members is None else self._list_members(members)):
            if _CLUTTER.search(path):
                self.ignored[path] = "hidden or system file"
            else:
                self.files[path] = size

    def _walk(self) -> Iterator[tuple[str, int]]:
        visited: set[str] = set()
        folders = deque([(os.fspath(self.root), "")])
        while folders:
            folder, prefix = folders.pop()
            real = os.path.realpath(folder)
            if real in visited or (prefix and self.root.resolve().is_relative_to(real)):
                self.ignored[prefix] = "link to a folder that is already read"
                continue
            visited.add(real)
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
            if prefix and any(entry.name == WORKSPACE_MARK for entry in entries):
                self.ignored[prefix] = "a leafdata workspace"
                continue
            for entry in entries:
                path = prefix + entry.name
                if not path.isprintable() and path != (readable := path.encode(errors="replace").decode()):
                    raise LeafdataError(f"{self.root / readable}: the name is not valid Unicode. Rename it.")
                if entry.is_dir():
                    # Links wait until the end, so that a folder is read under its own name.
                    (folders.appendleft if entry.is_symlink() else folders.append)((entry.path, path + "/"))
                elif entry.is_file():
                    yield path, entry.stat().st_size
                else:
                    self.ignored[path] = "broken link or special file"

    def _list_members(self, members: Iterable[archives.Member]) -> Iterator[tuple[str, int]]:
        for name, size, read in members:
            path = name.replace("\\", "/").removeprefix("./").lstrip("/")
            if ".." in path.split("/"):
                self.ignored[path] = "points outside the archive"
            elif read is None:
                self.ignored[path] = "link or special file"
            elif path in self._members:
                raise LeafdataError(f"{self.root} holds {path} twice. Unpack it, keep one, and pass the folder.")
            elif path and not path.endswith("/"):
                self._members[path] = read
                yield path, size

    def ignore(self, paths: Iterable[str], reason: str) -> None:
        """As if they were not there."""
        for path in list(paths):
            del self.files[path]
            self.ignored[path] = reason

    def read(self, path: str, limit: int) -> bytes:
        if self.files[path] > limit:
            raise UnreadableFileError(f"larger than the limit of {limit // 2**20} MB")
        try:
            if self._members:
                return self._members[path]()
            with open(f"{self.root}/{path}", "rb", buffering=0) as file:  # noqa: PTH123  twice as fast as Path
                return file.read()
        except archives.DAMAGE as error:
            raise UnreadableFileError(getattr(error, "strerror", None) or str(error)) from error

    def text(self, path: str, limit: int = limits.LABEL_FILE_BYTES) -> str:
        return decode(self.read(path, limit), self.encoding, f"{self.root}/{path}")

    def start(self, path: str) -> str:
        """As `glance` gives it, or nothing if the file cannot be read."""
        try:
            return glance(self.read(path, limits.DATASET_FILE_BYTES))
        except UnreadableFileError:
            return ""

    def vital_text(self, path: str, limit: int = limits.DATASET_FILE_BYTES) -> str:
        """Of a file that speaks of many photos, without which the source cannot go on."""
        try:
            return self.text(path, limit)
        except UnreadableFileError as error:
            raise LeafdataError(f"{self.root / path} cannot be read: {error}.") from error


@contextmanager
def open_source(root: Path, encoding: str | None = None) -> Iterator[SourceTree]:
    """List a folder, a zip or a tar. It is never written to."""
    if root.is_dir():
        yield SourceTree(root, encoding)
        return
    with archives.open_archive(root, encoding) as members:
        yield SourceTree(root, encoding, members)


def glance(data: bytes) -> str:
    """The start of a file, of which only the ASCII is to be trusted: enough to tell what kind of file it is."""
    return data[: 2**18].replace(b"\0", b"").decode("utf-8-sig", "replace").lstrip("\ufffd")


def lone_file(path: Path, encoding: str | None) -> SourceTree:
    """One file, without those beside it."""
    return SourceTree(path.parent, encoding, [archives.Member(path.name, path.stat().st_size, path.read_bytes)])


def stated_licence(tree: SourceTree) -> str:
    """From a line `License: ...`, as Roboflow writes, or the first line of a licence file. Empty if there is none."""
    for path, size in tree.files.items():
        if size <= _LARGEST and (name := _STATES_ONE.fullmatch(path)):
            try:
                text = tree.read(path, _LARGEST)
            except UnreadableFileError:
                continue
            if found := re.search(rb"(\S.*)", text) if name["whole"] else _LINE.search(text):
                return found[1].decode("utf-8-sig", "replace").strip()[:200]
    return ""
