"""Tables as plain cells, Markdown, LaTeX and CSV. In each, the user's text stays text."""

import csv
import io
import math
import re
from collections.abc import Iterable, Sequence
from typing import Any

from rlrun.analysis.output.tables import Kind, Table

_MARKDOWN_SIGNS = re.compile(r"[\\`*\[\]<>|&~$#@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)")
_LATEX_SIGNS = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {sign: f"{{{sign}}}" for sign in "[]*`"}  # else an option of \\, or a ligature
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)


def one_line(text: str) -> str:
    """Text from a shared file must not break a row or steer a terminal."""
    return "".join(each if each.isprintable() or each == "\u200d" else " " for each in text)


def _is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, float) and not math.isfinite(value))


def _number(value: float) -> str:
    if abs(value) >= 1e12 or abs(value) < 1:
        return f"{value:#.3g}" if value else "0"
    return f"{value:,.{1 if abs(value) >= 100 else 2}f}"


def cell_text(value: Any, kind: Kind) -> str:
    if kind == "estimate":
        middle, low, high = (cell_text(float(each), "number") for each in value)
        return f"{middle} [{low}, {high}]" if low else middle
    if _is_blank(value):
        return ""
    if kind == "number":
        return _number(value)
    return one_line(format(value, {"text": "", "count": ",", "p": ".3g", "share": ".0%"}[kind]))


def text_rows(table: Table) -> list[list[str]]:
    return [
        [cell_text(value, column.kind) for value, column in zip(row, table.columns, strict=True)]
        for row in table.rows
    ]


def markdown(tables: Sequence[Table], notes: Sequence[str]) -> str:
    def line(cells: Iterable[str]) -> str:
        return f"| {' | '.join(cells)} |"

    lines = []
    for table in tables:
        is_text = [column.kind == "text" for column in table.columns]
        lines += [f"## {table.title}", "", table.caption, ""]
        lines.append(line(_as_markdown(column.title) for column in table.columns))
        lines.append(line("---" if each else "---:" for each in is_text))
        for row in text_rows(table):
            cells = zip(row, is_text, strict=True)
            lines.append(line(_as_markdown(cell) if text else cell for cell, text in cells))
        lines.append("")
    if notes:
        lines += ["## Notes", "", *(f"- {_as_markdown(one_line(note))}" for note in notes), ""]
    return "\n".join(lines)


def _as_markdown(text: str) -> str:
    escaped = _MARKDOWN_SIGNS.sub(lambda sign: f"\\{sign[0]}", text)
    return re.sub(r"^(\d+(?=[.)] )|(?=[-+] ))", r"\1\\", escaped)  # else it would start a list


def latex(tables: Sequence[Table], notes: Sequence[str]) -> str:
    lines = [r"% Needs \usepackage{booktabs,graphicx}."]
    lines += [f"% Note: {one_line(note)}" for note in notes]
    for table in map(_narrowed, tables):
        is_text = [column.kind == "text" for column in table.columns]
        layout = "".join(
            "p{11em}" if column.key == "verdict" else "l" if column.kind == "text" else "r"
            for column in table.columns
        )
        header = " & ".join(_as_latex(column.title) for column in table.columns)
        lines += [
            "",
            r"\begin{table}",
            r"\centering\setlength{\tabcolsep}{4pt}\setlength{\belowcaptionskip}{4pt}",
            rf"\caption{{{table.title}. {_as_latex(table.caption)}}}",
            rf"\label{{tab:{table.name}}}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{layout}}}",
            r"\toprule",
            rf"{header} \\",
            r"\midrule",
            *(rf"{' & '.join(map(_latex_cell, row, is_text))} \\" for row in text_rows(table)),
            r"\bottomrule",
            r"\end{tabular}}",
            r"\end{table}",
        ]
    return "\n".join(lines) + "\n"


def _narrowed(table: Table) -> Table:
    """A page has no room for the columns that say least."""
    unused = [
        column.key
        for at, column in enumerate(table.columns)
        if column.key in ("failed", "unfinished") and not any(row[at] for row in table.rows)
    ]
    return table.without("min", "max", *unused)


def _as_latex(text: str) -> str:
    return re.sub(r"-(?=-)", "-{}", text.translate(_LATEX_SIGNS))  # two hyphens make a dash


def _latex_cell(cell: str, is_text: bool) -> str:
    if is_text:
        return _as_latex(cell)
    powers = re.sub(r"e\+?(-?)0*(\d+)", r"\\times10^{\1\2}", cell)
    spaced = re.sub(r",(?=\d)", "{,}", powers).replace("%", r"\%").replace(" [", r"\ [")
    return f"${spaced}$" if cell else ""


def as_csv(table: Table) -> str:
    """Numbers in full. An interval takes two more columns."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(
        _inert(column.key) + suffix
        for column in table.columns
        for suffix in (("", "_low", "_high") if column.kind == "estimate" else ("",))
    )
    for row in table.rows:
        cells: list[Any] = []
        for value, column in zip(row, table.columns, strict=True):
            cells += [*map(float, value)] if column.kind == "estimate" else [value]
        writer.writerow(
            _inert(cell) if isinstance(cell, str) else "" if _is_blank(cell) else cell
            for cell in cells
        )
    return text.getvalue()


def _inert(text: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    text = one_line(text)
    is_formula = text.lstrip().startswith((*"=+-@",)) and not re.fullmatch(r"-[\d.]+", text)
    return f"'{text}" if is_formula else text
