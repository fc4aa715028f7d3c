"""A zip or a tar, as files that can be read in any order and by several threads."""

import lzma
import re
import shutil
import tarfile
import tempfile
import threading
import zipfile
import zlib
from collections.abc import Callable, Iterator
from compression import zstd
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

from leafdata.core import limits
from leafdata.core.errors import LeafdataError

DAMAGE = (OSError, EOFError, NotImplementedError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, zstd.ZstdError)

_SUFFIX = re.compile(r"(\.tar)?\.\w+$", re.IGNORECASE)


class Member(NamedTuple):
    """A link or a special file has no `read`."""

    path: str
    size: int
    read: Callable[[], bytes] | None


def name_of(archive: Path) -> str:
    return _SUFFIX.sub("", archive.resolve().name)


def require_archive(path: Path) -> None:
    if not path.exists():
        raise LeafdataError(f"{path} does not exist.")
    if not (_is_tar(path) or zipfile.is_zipfile(path)):
        raise _not_whole(path)


def _is_tar(path: Path) -> bool:
    """Asked first, since a tar whose last file is a workbook also passes for a zip."""
    with suppress(*DAMAGE):
        return tarfile.is_tarfile(path)
    return False


def _not_whole(path: Path) -> LeafdataError:
    return LeafdataError(f"{path} is not a folder or a whole zip or tar. Pass the folder with photos and labels.")


@contextmanager
def open_archive(path: Path, encoding: str | None) -> Iterator[list[Member]]:
    """As for text, `encoding` is for names that are not UTF-8."""
    require_archive(path)
    with ExitStack() as stack:
        try:
            members = list((_tar_members if _is_tar(path) else _zip_members)(path, encoding, stack))
        except (zipfile.BadZipFile, tarfile.TarError) as error:
            raise _not_whole(path) from error
        except DAMAGE as error:
            raise LeafdataError(f"{path} cannot be unpacked: {error}.") from error
        except UnicodeError as error:
            raise LeafdataError(
                f"{path}: its file names are not UTF-8. Name their encoding with --encoding."
            ) from error
        yield members


def _require_modest(path: Path, expanded: int) -> None:
    if expanded > limits.DATASET_FILE_BYTES and expanded > limits.ARCHIVE_EXPANSION * path.stat().st_size:
        raise LeafdataError(f"{path} expands over {limits.ARCHIVE_EXPANSION} times. Unpack it if you trust it.")


def _zip_members(path: Path, encoding: str | None, stack: ExitStack) -> Iterator[Member]:
    try:
        archive = stack.enter_context(zipfile.ZipFile(path, metadata_encoding="utf-8"))
    except UnicodeError:
        archive = stack.enter_context(zipfile.ZipFile(path, metadata_encoding=encoding or "utf-8"))
    _require_modest(path, sum(member.file_size for member in archive.infolist()))
    for member in archive.infolist():
        if member.flag_bits & 1:
            raise LeafdataError(f"{path} needs a password. Unpack it and pass the folder.")
        yield Member(member.filename, member.file_size, partial(archive.read, member))


def _tar_members(path: Path, encoding: str | None, stack: ExitStack) -> Iterator[Member]:
    """A compressed tar can be read only from its start, so its files are copied to one temporary file."""
    copy, lock = stack.enter_context(tempfile.TemporaryFile()), threading.Lock()  # noqa: SIM115
    earlier: dict[str, Member] = {}
    with tarfile.open(path, encoding="utf-8") as archive:
        for entry in archive:
            raw = entry.name.encode(errors="surrogateescape")
            name = entry.name if raw.decode(errors="replace") == entry.name else raw.decode(encoding or "utf-8")
            if entry.isfile() and (content := archive.extractfile(entry)):
                _require_modest(path, (start := copy.tell()) + entry.size)
                shutil.copyfileobj(content, copy)
                earlier[entry.name] = Member(name, entry.size, partial(_stretch, copy, lock, start, entry.size))
                yield earlier[entry.name]
            elif entry.islnk() and entry.linkname in earlier:
                yield earlier[entry.linkname]._replace(path=name)
            elif not entry.isdir():
                yield Member(name, 0, None)
        # A whole tar ends in blocks of zeros, and reading to its end checks a compressed one's checksum.
        if not (archive.fileobj and archive.fileobj.read(limits.LABEL_FILE_BYTES)):
            raise tarfile.ReadError


def _stretch(file: IO[bytes], lock: threading.Lock, start: int, size: int) -> bytes:
    with lock:
        file.seek(start)
        return file.read(size)
