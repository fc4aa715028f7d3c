"""A table with the numbers that it came from, and as Markdown and LaTeX. Users' text stays text in both."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import pandas as pd

from leafdata.core.dataset import rows

METRIC_TITLES = {"precision": "precision", "recall": "recall", "map50": "mAP50", "map50_95": "mAP50-95"}
UNDEFINED, TICK = "n/a", "✓"

_LATEX = {
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}",
    "<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}", "±": r"$\pm$", TICK: r"$\surd$",
}  # fmt: skip
_WIDEST, _LONGEST = 108, 40  # characters across and rows down that fit a page unscaled
_SHRUNK_TO_FIT = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"

_DOCUMENT = r"""\documentclass{article}
\usepackage[margin=2cm]{geometry}
\usepackage{booktabs,graphicx,iftex,longtable}
%% Other scripts than Latin need XeLaTeX or LuaLaTeX, and a font that has them. pdfLaTeX shows a ? for each such letter.
\ifPDFTeX\makeatletter\def\UTFviii@undefined@err#1{?}\makeatother\fi
\begin{document}
%s
\end{document}
"""


@dataclass(frozen=True)
class Table:
    """The first `text_columns` are names; the rest are figures. `best` holds cells by row and column."""

    title: str
    header: list[str]
    rows: list[list[str]]
    caption: str = ""
    text_columns: int = 1
    has_total: bool = False
    best: frozenset[tuple[int, int]] = frozenset()
    name: str = ""
    numbers: pd.DataFrame = field(default_factory=pd.DataFrame, compare=False)


class Column(NamedTuple):
    """`shown` is a format, or a function of the row. `<key>_sd` adds a spread, and `more` go to the CSV file."""

    key: str
    title: str = ""
    shown: str | Callable[[dict[str, Any]], str] = ".3f"
    best: Literal["max", "min"] | None = None
    more: tuple[str, ...] = ()

    def text(self, row: dict[str, Any]) -> str:
        if pd.isna(row[self.key]) is True:
            return UNDEFINED
        if not isinstance(self.shown, str):
            return self.shown(row)
        spread = row.get(f"{self.key}_sd")
        return format(row[self.key], self.shown) + ("" if pd.isna(spread) else f" ± {spread:{self.shown}}")


def names(*keys: str) -> list[Column]:
    return [Column(key, shown="") for key in keys]


def metrics(best: bool = True) -> list[Column]:
    return [Column(key, title, best="max" if best else None) for key, title in METRIC_TITLES.items()]


def count(key: str, title: str = "") -> Column:
    return Column(key, title, ",.0f")


def p_value(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def p_column(key: str, title: str) -> Column:
    return Column(key, title, lambda row: p_value(row[key]))


def interval(low: float, high: float, sign: str = "+") -> str:
    return f"{low:{sign}.3f} to {high:{sign}.3f}"


def metric_column() -> Column:
    return Column("metric", shown=lambda row: METRIC_TITLES[row["metric"]])


def interval_column(low: str, high: str, sign: str = "+") -> Column:
    return Column(low, "95% interval", lambda row: interval(row[low], row[high], sign), more=(high,))


def tabulate(
    name: str, title: str, frame: pd.DataFrame, columns: Sequence[Column], caption: str, within: str = "", **layout: Any
) -> Table:
    """`within` names a column: rows compete for the best only with those that agree in it."""
    frame = frame.reset_index(drop=True)
    keys = [key for column in columns for key in (column.key, f"{column.key}_sd", *column.more) if key in frame]
    cells = [[column.text(row) for column in columns] for row in rows(frame)]
    best = set()
    for number, column in enumerate(columns):
        if column.best and isinstance(column.shown, str):
            # As they are printed, so that figures which read alike are marked alike.
            values = (
                frame[column.key]
                .astype(float)
                .map(lambda value, column=column: float(format(value, column.shown).replace(",", "")))
            )
            rivals = values.groupby(frame[within] if within else [0] * len(frame))
            winning = (values == rivals.transform(column.best)) & (rivals.transform("nunique") > 1)
            best |= {(int(row), number) for row in frame.index[winning]}
    header = [column.title or column.key for column in columns]
    return Table(title, header, cells, caption.strip(), best=frozenset(best), name=name, numbers=frame[keys], **layout)


def _cells(table: Table, escape: Callable[[str], str], bold: str) -> list[list[str]]:
    """The header, then the rows."""
    return [
        [bold % escape(cell) if (row, column) in table.best else escape(cell) for column, cell in enumerate(cells)]
        for row, cells in enumerate([table.header, *table.rows], -1)
    ]


def markdown_text(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$#])", r"\\\1", " ".join(text.split()))


def latex_text(text: str) -> str:
    return re.sub(r"(?<!\S)-(?=\d)", "$-$", " ".join(text.split()).translate(str.maketrans(_LATEX)))


def markdown(table: Table) -> str:
    header, *rows = _cells(table, markdown_text, "**%s**")
    rule = [":--" if column < table.text_columns else "--:" for column in range(len(header))]
    grid = "".join(f"| {' | '.join(cells)} |\n" for cells in (header, rule, *rows))
    return f"**{markdown_text(table.title)}**\n\n{grid}\n{markdown_text(table.caption)}\n"


def latex(table: Table) -> str:
    """It needs booktabs and graphicx, or if it is long, longtable."""
    header, *rows = (" & ".join(cells) + r" \\" for cells in _cells(table, latex_text, r"\textbf{%s}"))
    if table.has_total:
        rows.insert(-1, r"\midrule")
    columns = "l" * table.text_columns + "r" * (len(table.header) - table.text_columns)
    caption = rf"\caption{{{latex_text(f'{table.title}. {table.caption}')}}}\label{{tab:{table.name}}}"
    if len(rows) > _LONGEST and _width(table) <= _WIDEST:
        lines = [
            rf"{{\small\begin{{longtable}}{{{columns}}}",
            caption + r" \\",
            r"\toprule",
            header,
            r"\midrule",
            r"\endhead",
        ]
        return "\n".join([*lines, *rows, r"\bottomrule", r"\end{longtable}}", ""])
    grid = [
        rf"\begin{{tabular}}{{{columns}}}",
        r"\toprule",
        header,
        r"\midrule",
        *rows,
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join([r"\begin{table}[htbp]", r"\centering", caption, _SHRUNK_TO_FIT, *grid, "}", r"\end{table}", ""])


def _width(table: Table) -> int:
    return sum(max(map(len, column)) + 2 for column in zip(table.header, *table.rows, strict=True))


def latex_document(tables: Iterable[Table]) -> str:
    inputs = [rf"\input{{{table.name}}}" + r"\clearpage" * (number % 4 == 0) for number, table in enumerate(tables, 1)]
    return _DOCUMENT % "\n".join(inputs)
