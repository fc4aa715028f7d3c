"""Reads tables as spreadsheets save them."""

import csv
import io
import itertools
from collections import Counter
from collections.abc import Iterator, Sequence

from leafdata.core.words import listed

_DELIMITERS = ",;\t|"
_TITLE_LINES = 20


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
