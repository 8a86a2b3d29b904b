"""Tables as text for a terminal, Markdown, LaTeX and CSV. Whatever a name holds, it stays text."""

import csv
import io
import re
from collections.abc import Callable, Sequence

from rich.cells import cell_len

from benchmarks.files import inert
from benchmarks.reporting.table import Table

_LATEX = {
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"},
    **{"[": "{[}", "*": "{*}", "`": "{`}"},  # These would join the `\\` or the letter before them.
    **{"±": r"$\pm$", "↓": r"$\downarrow$", "↑": r"$\uparrow$", "·": r"$\cdot$"},
}
_PREAMBLE = r"""\documentclass{article}
\usepackage[landscape,margin=15mm]{geometry}
\usepackage{booktabs,longtable,graphicx,iftex}
\setlength{\parindent}{0pt}
\newcommand{\fit}[1]{\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{#1}}
\ifPDFTeX
\usepackage[T1]{fontenc}
"""
LONG = 25
"""A LaTeX table with more rows than this may run over pages."""


def _one_line(text: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)


def terminal(tables: Sequence[Table]) -> str:
    blocks = []
    for table in tables:
        lines = [list(map(_one_line, line)) for line in (table.header, *table.lines)]
        widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
        lines.insert(1, ["─" * width for width in widths])
        for line in lines:
            for index, (text, width) in enumerate(zip(line, widths, strict=True)):
                gap = " " * (width - cell_len(text))
                line[index] = text + gap if index < len(table.labels) else gap + text
        body = ["  ".join(line) for line in lines]
        notes = ["", *map(_one_line, table.notes)] if table.notes else []
        blocks.append("\n".join([_one_line(table.title), "", *body, *notes]))
    return "\n\n".join(blocks) + "\n"


def markdown(tables: Sequence[Table]) -> str:
    def escape(text: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|&$~])", r"\\\1", _one_line(text))

    blocks = []
    for table in tables:
        rule = ["---"] * len(table.labels) + ["---:"] * len(table.columns)
        header, *body = ([escape(text) for text in line] for line in (table.header, *table.lines))
        blocks.append(f"**{escape(table.title)}**")
        blocks.append("\n".join(f"| {' | '.join(line)} |" for line in (header, rule, *body)))
        if table.notes:
            blocks.append("\n".join(f"- {escape(note)}" for note in table.notes))
    return "\n\n".join(blocks) + "\n"


def latex(tables: Sequence[Table]) -> str:
    """A whole document, from which each table can be copied."""
    signs = str.maketrans(_LATEX)

    def escape(text: str) -> str:
        return _one_line(text).translate(signs).replace("--", "-{}-")

    blocks = []
    for table in tables:
        kind, size = ("longtable", r"{\small") if len(table.rows) > LONG else ("tabular", r"\fit{")
        header, *body = (
            " & ".join(map(escape, line)) + r" \\" for line in (table.header, *table.lines)
        )
        blocks += [
            rf"\bigskip\textbf{{{escape(table.title)}}}\par\nopagebreak\smallskip",
            rf"{size}\begin{{{kind}}}{{{'l' * len(table.labels)}{'r' * len(table.columns)}}}",
            *(r"\toprule", header, r"\midrule", *body, r"\bottomrule", rf"\end{{{kind}}}}}\par"),
            *(rf"{{\footnotesize {escape(note)}\par}}" for note in table.notes),
        ]
    text = "\n".join(blocks)
    # pdfLaTeX stops at a letter that its fonts lack, so those show as their codes.
    foreign = sorted({ord(letter) for letter in text if ord(letter) > 0xFF})
    codes = "".join(
        f"\\DeclareUnicodeCharacter{{{code:04X}}}{{(U+{code:04X})}}\n" for code in foreign
    )
    return f"{_PREAMBLE}{codes}\\fi\n\\begin{{document}}\n{text}\n\\end{{document}}\n"


def as_csv(tables: Sequence[Table]) -> str:
    """A line for each cell, so that all tables have the same columns."""
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerow(("table", "source", "group", "row", "column", "text", "mean", "sd", "seeds"))
    for table in tables:
        source = "published" if table.is_published else "measured"
        for (*group, name), cells in table.rows:
            for column, cell in zip(table.columns, cells, strict=True):
                words = (table.title, source, ", ".join(group), name, column, cell.text)
                writer.writerow((*map(inert, words), cell.mean, cell.deviation, cell.seeds))
    return text.getvalue()


FORMATS: dict[str, Callable[[Sequence[Table]], str]] = {
    "terminal": terminal,
    "md": markdown,
    "latex": latex,
    "csv": as_csv,
}
