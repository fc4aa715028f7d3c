"""Finds the table in a CSV text or on the sheets of a workbook, under whatever title stands above it."""

import csv
import datetime
import io
import itertools
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from leafdata.core import limits

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")

_DELIMITERS = ",;\t|"
_TITLE_LINES = 20

type _Lines = Callable[[], Iterator[tuple[str, Sequence[str]]]]  # each line's place and cells, from the top
type IsHeader = Callable[[list[str]], bool]  # given a line's cells in lower case


@dataclass(frozen=True)
class Table:
    """`header` is as the file spells it, and `start` is how many lines lie above the first row."""

    header: list[str]
    lines: _Lines
    start: int

    def rows(self) -> Iterator[tuple[str, dict[str, str]]]:
        """Each row's place, such as `line 3`, and its cells by lower-case column name. Raises ValueError."""
        header = [name.lower() for name in self.header]
        if twice := [name for name, uses in Counter(header).items() if name and uses > 1]:
            raise ValueError(f"two columns are called {twice[0]}")
        for where, line in itertools.islice(self.lines(), self.start, None):
            cells = [cell.strip() for cell in line]
            if any(cells[len(header) :]):
                raise ValueError(f"{where} has more cells than the header")
            if any(cells) and [cell.lower() for cell in cells] != header:
                yield where, dict(itertools.zip_longest(header, cells[: len(header)], fillvalue=""))


def tables_in(content: str | bytes, is_header: IsHeader) -> list[Table]:
    """That of a text, whose header also tells the delimiter, or one for each sheet of a workbook. Raises ValueError."""
    if isinstance(content, bytes):
        return [table for lines in _sheets(content) if (table := _under_header(lines, is_header))]
    csv.field_size_limit(max(csv.field_size_limit(), limits.LABEL_FILE_BYTES))  # a cell may hold a photo's boxes
    found = (_under_header(partial(_split, content, delimiter), is_header) for delimiter in _DELIMITERS)
    return list(itertools.islice(filter(None, found), 1))


def _under_header(lines: _Lines, is_header: IsHeader) -> Table | None:
    for number, (_, line) in enumerate(itertools.islice(lines(), _TITLE_LINES), 1):
        if len(line) > 1 and is_header([cell.strip().lower() for cell in line]):
            return Table([cell.strip() for cell in line], lines, number)
    return None


def _split(text: str, delimiter: str) -> Iterator[tuple[str, Sequence[str]]]:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    try:
        for line in reader:
            yield f"line {reader.line_num}", line
    except csv.Error as error:
        raise ValueError(str(error)) from error


def _sheets(data: bytes) -> Iterator[_Lines]:
    import python_calamine as calamine

    try:
        book = calamine.load_workbook(io.BytesIO(data))
        for about in book.sheets_metadata:
            if (about.typ, about.visible) == (calamine.SheetTypeEnum.WorkSheet, calamine.SheetVisibleEnum.Visible):
                sheet = book.get_sheet_by_name(about.name, load_merged_cells=b"opendocument" not in data[:200])
                if (sheet.total_height + 1) * (sheet.total_width + 1) > limits.SHEET_CELLS:
                    raise ValueError(f"sheet {about.name} spans over {limits.SHEET_CELLS:,} cells")
                grid = [list(map(_as_text, row)) for row in sheet.to_python(skip_empty_area=False)]
                # A plot's name is often merged down over its photos.
                for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
                    for row in grid[top : bottom + 1]:
                        row[left : left + 1] = grid[top][left : left + 1]
                yield [(f"sheet {about.name}, row {number}", row) for number, row in enumerate(grid, 1)].__iter__
    except calamine.CalamineError as error:
        raise ValueError(str(error)) from error


def _as_text(cell: object) -> str:
    """A workbook keeps every number as a float, and plot 11 is not plot 11.0."""
    if isinstance(cell, float):
        return f"{cell:.15g}"
    return cell.isoformat() if isinstance(cell, datetime.date) else str(cell)
