"""A source folder or zip, as a read-only list of files, and the licence that it states."""

import os
import re
import zipfile
import zlib
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from leafdata.core import limits
from leafdata.core.errors import LeafdataError
from leafdata.core.text import decode

_CLUTTER = re.compile(r"(^|/)(__MACOSX/|\.[^/.]|Thumbs\.db$|desktop\.ini$)", re.IGNORECASE)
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

    def __init__(self, root: Path, encoding: str | None, archive: zipfile.ZipFile | None = None) -> None:
        self.root, self.encoding, self._archive = root, encoding, archive
        self.name = root.resolve().stem if archive else root.resolve().name
        self.ignored: dict[str, str] = {}
        self._members: dict[str, zipfile.ZipInfo] = {}
        self.files: dict[str, int] = {}
        for path, size in sorted(self._list_archive(archive) if archive else self._walk()):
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

    def _list_archive(self, archive: zipfile.ZipFile) -> Iterator[tuple[str, int]]:
        if sum(member.file_size for member in archive.infolist()) > max(
            limits.ZIP_EXPANSION * self.root.stat().st_size, limits.DATASET_FILE_BYTES
        ):
            raise LeafdataError(f"{self.root} expands over {limits.ZIP_EXPANSION} times. Unpack it if you trust it.")
        for member in archive.infolist():
            path = member.filename.replace("\\", "/").removeprefix("./").lstrip("/")
            if member.flag_bits & 1:
                raise LeafdataError(f"{self.root} needs a password. Unpack it and pass the folder.")
            if ".." in path.split("/"):
                self.ignored[path] = "points outside the zip"
            elif path in self._members:
                raise LeafdataError(f"{self.root} holds {path} twice. Unpack it, keep one, and pass the folder.")
            elif path and not path.endswith("/"):
                self._members[path] = member
                yield path, member.file_size

    def read(self, path: str, limit: int) -> bytes:
        if self.files[path] > limit:
            raise UnreadableFileError(f"larger than the limit of {limit // 2**20} MB")
        try:
            if self._archive:
                return self._archive.read(self._members[path])
            with open(f"{self.root}/{path}", "rb", buffering=0) as file:  # noqa: PTH123  twice as fast as Path
                return file.read()
        except (OSError, zipfile.BadZipFile, zlib.error, NotImplementedError) as error:
            raise UnreadableFileError(getattr(error, "strerror", None) or str(error)) from error

    def text(self, path: str, limit: int = limits.LABEL_FILE_BYTES) -> str:
        return decode(self.read(path, limit), self.encoding, f"{self.root}/{path}")

    def vital_text(self, path: str, limit: int = limits.DATASET_FILE_BYTES) -> str:
        """Of a file that speaks of many photos, without which the source cannot go on."""
        try:
            return self.text(path, limit)
        except UnreadableFileError as error:
            raise LeafdataError(f"{self.root / path} cannot be read: {error}.") from error


def _opened_zip(path: Path, encoding: str | None) -> zipfile.ZipFile:
    """As for text, `encoding` is for names that are not UTF-8."""
    with suppress(UnicodeError):
        return zipfile.ZipFile(path, metadata_encoding="utf-8")
    return zipfile.ZipFile(path, metadata_encoding=encoding or "utf-8")


@contextmanager
def open_source(root: Path, encoding: str | None = None) -> Iterator[SourceTree]:
    """List a folder or a zip. Nothing is unpacked, and nothing is ever written."""
    if root.is_dir():
        yield SourceTree(root, encoding)
        return
    if not root.exists():
        raise LeafdataError(f"{root} does not exist.")
    try:
        archive = _opened_zip(root, encoding)
    except zipfile.BadZipFile as error:
        raise LeafdataError(
            f"{root} is not a folder or a whole zip. Pass the folder with photos and labels."
        ) from error
    except UnicodeError as error:
        raise LeafdataError(f"{root}: its file names are not UTF-8. Name their encoding with --encoding.") from error
    with archive:
        yield SourceTree(root, encoding, archive)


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
