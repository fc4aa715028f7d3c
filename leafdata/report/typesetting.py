"""A table as Markdown and as LaTeX. Users' text stays text in both."""

import re
from collections.abc import Callable, Iterable

from leafdata.report.tables import TICK, Table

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


def _cells(table: Table, escape: Callable[[str], str], bold: str) -> list[list[str]]:
    """The header, then the rows."""
    return [
        [bold % escape(cell) if (row, column) in table.best else escape(cell) for column, cell in enumerate(cells)]
        for row, cells in enumerate([table.header, *table.rows], -1)
    ]


def _markdown_text(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$#])", r"\\\1", " ".join(text.split()))


def latex_text(text: str) -> str:
    return re.sub(r"(?<!\S)-(?=\d)", "$-$", " ".join(text.split()).translate(str.maketrans(_LATEX)))


def markdown(table: Table) -> str:
    header, *rows = _cells(table, _markdown_text, "**%s**")
    rule = [":--" if column < table.text_columns else "--:" for column in range(len(header))]
    grid = "".join(f"| {' | '.join(cells)} |\n" for cells in (header, rule, *rows))
    return f"**{_markdown_text(table.title)}**\n\n{grid}\n{_markdown_text(table.caption)}\n"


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
