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
        lines = table.texts(_one_line, "*{}")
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
        header, *body = table.texts(escape, "**{}**")
        blocks.append(f"**{escape(table.title)}**")
        blocks.append("\n".join(f"| {' | '.join(line)} |" for line in (header, rule, *body)))
        if table.notes:
            blocks.append("\n".join(f"- {escape(note)}" for note in table.notes))
    return "\n\n".join(blocks) + "\n"


def _tex(text: str) -> str:
    return _one_line(text).translate(str.maketrans(_LATEX)).replace("--", "-{}-")


def _tabular(table: Table, kind: str) -> str:
    header, *body = (" & ".join(line) + r" \\" for line in table.texts(_tex, r"\textbf{{{}}}"))
    start = rf"\begin{{{kind}}}{{{'l' * len(table.labels)}{'r' * len(table.columns)}}}"
    return "\n".join(
        [start, r"\toprule", header, r"\midrule", *body, r"\bottomrule", rf"\end{{{kind}}}"]
    )


def _tex_notes(table: Table) -> list[str]:
    return [rf"{{\footnotesize {_tex(note)}\par}}" for note in table.notes]


def latex_fragment(tables: Sequence[Table]) -> str:
    """A float for each table, to paste into a paper or to `\\input`."""
    lines = [r"% This needs \usepackage{booktabs,graphicx}."]
    for table in tables:
        lines += [
            r"\begin{table}[tbp]\centering",
            rf"\caption{{{_tex(table.title)}}}\smallskip",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            _tabular(table, "tabular") + r"}\par\smallskip",
            *_tex_notes(table),
            r"\end{table}",
        ]
    # The paper's preamble is not ours, so a letter that pdfLaTeX may lack shows as its code.
    return re.sub(r"[^\x00-\xff]", lambda m: f"(U+{ord(m[0]):04X})", "\n".join(lines) + "\n")


def latex(tables: Sequence[Table]) -> str:
    """A whole document."""
    blocks = []
    for table in tables:
        kind, size = ("longtable", r"{\small") if len(table.rows) > LONG else ("tabular", r"\fit{")
        blocks += [
            rf"\bigskip\textbf{{{_tex(table.title)}}}\par\nopagebreak\smallskip",
            rf"{size}{_tabular(table, kind)}}}\par",
            *_tex_notes(table),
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
    "latex-fragment": latex_fragment,
    "csv": as_csv,
}
