"""Turns bytes into text, and text into the rows of a table. The encoding is UTF-8 or named; it is never guessed."""

import csv
import io
import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from leafdata.core import limits
from leafdata.core.errors import LeafdataError, UsageError
from leafdata.core.words import listed

_DELIMITERS = ",;\t|"
_TITLE_LINES = 20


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


def read_rows(
    text: str, required: Sequence[str] = (), one_of: Sequence[str] = ()
) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row under the header, with its line number, by lower-case column name.

    The header is the first line that has the `required` columns, or `one_of` those, which also tells the delimiter.
    """

    def is_header(names: list[str]) -> bool:
        return len(names) > 1 and set(required) <= set(names) and (not one_of or not set(one_of).isdisjoint(names))

    try:
        for delimiter in _DELIMITERS:
            reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
            candidates = ([cell.strip().lower() for cell in row] for row in itertools.islice(reader, _TITLE_LINES))
            if header := next(filter(is_header, candidates), None):
                break
        else:
            wanted = (
                f"a column {' or '.join(one_of[:3])}, and others" if one_of else f"the columns {listed(required, 9)}"
            )
            raise ValueError(f"no line names {wanted}")
        if twice := [name for name, uses in Counter(header).items() if name and uses > 1]:
            raise ValueError(f"two columns are called {twice[0]}")
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells[len(header) :]):
                raise ValueError(f"line {reader.line_num} has more cells than the header")
            if any(cells) and [cell.lower() for cell in cells] != header:
                yield reader.line_num, dict(itertools.zip_longest(header, cells[: len(header)], fillvalue=""))
    except csv.Error as error:
        raise ValueError(str(error)) from error
