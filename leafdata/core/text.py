"""Turns bytes into text. The encoding is UTF-8 or named; it is never guessed."""

from contextlib import suppress
from pathlib import Path

from leafdata.core import limits
from leafdata.core.errors import LeafdataError, UsageError


def decode(data: bytes, encoding: str | None, origin: Path | str) -> str:
    """`encoding` is for text that is not UTF-8, so one source's files may be of both kinds. UTF-16 has zero bytes."""
    if encoding and b"\0" not in data:
        with suppress(UnicodeError):
            return data.decode("utf-8-sig")
    try:
        return data.decode(encoding or "utf-8").removeprefix("\ufeff")
    except UnicodeError as error:
        raise not_text(origin, encoding) from error


def read_bytes(path: Path, limit: int) -> bytes:
    if path.stat().st_size > limit:
        raise LeafdataError(f"{path} is larger than the limit of {limit // 2**20:,} MB.")
    return path.read_bytes()


def read_text(path: Path, encoding: str | None, limit: int = limits.LABEL_FILE_BYTES) -> str:
    return decode(read_bytes(path, limit), encoding, path)


def not_text(origin: Path | str, encoding: str | None) -> LeafdataError:
    return LeafdataError(
        f"{origin} is not {encoding or 'UTF-8'} text. Name its encoding with --encoding, such as cp1252, gbk or utf-16."
    )


def check_encoding(encoding: str | None) -> None:
    try:
        "text".encode(encoding or "utf-8")
    except LookupError as error:
        raise UsageError(f"--encoding {encoding} is not known. Try cp1252, gbk or utf-16.") from error
