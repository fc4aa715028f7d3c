"""Reads tables as spreadsheets save them."""

import csv
import io
import itertools
from collections.abc import Iterator, Sequence

from leafdata.core.words import listed

_DELIMITERS = ",;\t|"
_TITLE_LINES = 20


def read_rows(text: str, required: Sequence[str]) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row under the header, with its line number, by lower-case column name.

    The header is the first line that has the required columns, which also tells the delimiter.
    """
    try:
        for delimiter in _DELIMITERS:
            reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
            candidates = ([cell.strip().lower() for cell in row] for row in itertools.islice(reader, _TITLE_LINES))
            if header := next((names for names in candidates if set(required) <= set(names)), None):
                break
        else:
            raise ValueError(f"no line names the columns {listed(required, 10)}")
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells[len(header) :]):
                raise ValueError(f"line {reader.line_num} has more cells than the header")
            if any(cells) and [cell.lower() for cell in cells] != header:
                yield reader.line_num, dict(itertools.zip_longest(header, cells[: len(header)], fillvalue=""))
    except csv.Error as error:
        raise ValueError(str(error)) from error
