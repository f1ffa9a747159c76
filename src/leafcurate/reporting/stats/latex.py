"""Tables as LaTeX that needs no package, and that compiles both by itself and through \\input."""

import logging
import re
import unicodedata
from collections.abc import Iterable, Sequence

from leafcurate.reporting.stats.tables import Cell, CountTable

# What fills a page of the article class, beside the classes' names.
_MOST_COLUMNS = 8
_MOST_WIDE_COLUMNS = 6  # with a heading longer than "train", such as a fold's
_MOST_ROWS = 42
_ESCAPED = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": "$<$",
    ">": "$>$",
    "|": "$|$",
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
    **{sign: f"{{{sign}}}" for sign in "[]*-`"},  # or they would join the line break before them, or form a ligature
}
# The letters beyond ASCII that LaTeX's default fonts have.
_ACCENTED = "àáâãäåæçèéêëìíîïñòóôõöøùúûüýÿčěğłńňőœřśşšůűźżž"
_CHARACTER = re.compile(f"(?P<unknown>[^ -~ß{_ACCENTED}{_ACCENTED.upper()}]+)|.")
_OPENING = r"""% Written by `curate stats`. Compile this file by itself, or \input it in a paper.
\expandafter\ifx\csname @nodocument\endcsname\relax
  \def\leafcurateend{}
\else
  \documentclass{article}\def\leafcurateend{\end{document}}\begin{document}
\fi
"""
_NON_LATIN = r"""% Names in other scripts are shown as code points. If your paper loads a font for them, as the ctex
% package does, write \newcommand{\nonlatin}[2]{#1} before the \input.
\providecommand{\nonlatin}[2]{#2}
"""

_log = logging.getLogger(__name__)


def as_latex(tables: Iterable[CountTable]) -> str:
    body = ""
    for table in tables:
        caption = table.caption
        wide = any(len(where) > len("train") for _, where in table.columns)
        for piece in table.in_pieces(_MOST_WIDE_COLUMNS if wide else _MOST_COLUMNS):
            for start in range(0, max(len(piece.rows), 1), _MOST_ROWS):
                body += _float(piece, start, caption)
                caption = f"{table.caption.partition('.')[0]}, continued."
    has_other_scripts = r"\nonlatin{" in body
    if has_other_scripts:
        _log.warning("Some names need a font that LaTeX lacks by default. The top of the file says how to show them")
    return _OPENING + (_NON_LATIN if has_other_scripts else "") + body + "\\leafcurateend\n"


def _float(table: CountTable, start: int, caption: str) -> str:
    groups = [rf"\multicolumn{{{width}}}{{c}}{{{counted.capitalize()}}}" for counted, width in table.groups.items()]
    lines = [
        r"\begin{table}[htbp]",
        rf"\centering\caption{{{_as_text(caption)}}}",
        r"\smallskip\footnotesize\setlength{\tabcolsep}{3.5pt}\renewcommand{\arraystretch}{1.15}",
        rf"\begin{{tabular}}{{l{'r' * len(table.columns)}}}",
        r"\hline",
        *([" & ".join(["", *groups]) + r" \\"] if table.has_groups else []),
        _row([table.row_title, *(where for _, where in table.columns)]),
        r"\hline",
        *map(_row, table.rows[start : start + _MOST_ROWS]),
        r"\hline",
    ]
    if start + _MOST_ROWS >= len(table.rows):
        lines += [_row(table.total), r"\hline"]
    return "\n".join([*lines, r"\end{tabular}", r"\end{table}", ""])


def _row(cells: Sequence[Cell]) -> str:
    return " & ".join(_as_text(cell) if isinstance(cell, str) else str(cell) for cell in cells) + r" \\"


def _as_text(text: str) -> str:
    return _CHARACTER.sub(_escape, " ".join(unicodedata.normalize("NFC", text).split()))


def _escape(match: re.Match[str]) -> str:
    text = match[0]
    if not match["unknown"]:
        return _ESCAPED.get(text, text)
    code_points = " ".join(f"U+{ord(character):04X}" for character in text)
    return rf"\nonlatin{{{''.join(filter(str.isprintable, text))}}}{{{code_points}}}"
