"""Turns bytes into text. The encoding is UTF-8 or the one that the user names; it is never guessed."""

from pathlib import Path

from leafdata.core.errors import LeafdataError, UsageError


def decode(data: bytes, encoding: str | None, origin: Path | str) -> str:
    try:
        return data.decode(encoding or "utf-8").removeprefix("\ufeff")
    except UnicodeError as error:
        raise not_text(origin, encoding) from error


def read_text(path: Path, encoding: str | None) -> str:
    return decode(path.read_bytes(), encoding, path)


def not_text(origin: Path | str, encoding: str | None) -> LeafdataError:
    return LeafdataError(
        f"{origin} is not {encoding or 'UTF-8'} text. Name its encoding with --encoding, such as cp1252, gbk or utf-16."
    )


def check_encoding(encoding: str | None) -> None:
    try:
        "text".encode(encoding or "utf-8")
    except LookupError as error:
        raise UsageError(f"--encoding {encoding} is not known. Try cp1252, gbk or utf-16.") from error
