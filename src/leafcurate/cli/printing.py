"""Results on standard output. Names from users' files are printed as text, never as markup or terminal codes."""

import codecs
import json
import logging
import re
import shutil
import sys
from collections.abc import Iterable, Sequence
from textwrap import fill
from typing import TYPE_CHECKING

from leafcurate.files.shell import command_line

if TYPE_CHECKING:
    from leafcurate.schemas.summary import Summary

COLUMN_GAP = "  "
_ELLIPSIS = ".."
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
_NOT_ASCII = re.compile(r"[^\x00-\x7f]+")


def plain(text: object) -> str:
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], str(text))


class _StandardErrorHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        # Looked up each time, because a progress bar replaces sys.stderr to keep itself below the text.
        print(prefix + plain(record.getMessage()), file=sys.stderr, flush=True)


def show_log_messages() -> None:
    logger = logging.getLogger("leafcurate")
    logger.addHandler(_StandardErrorHandler())
    logger.setLevel(logging.INFO)
    logger.propagate = False  # some libraries give the root logger a handler, which would repeat each message


def terminal_width() -> int:
    """80 in a pipe, unless COLUMNS says otherwise."""
    return shutil.get_terminal_size().columns


def width_of(text: str) -> int:
    """A Chinese character takes two columns."""
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def one_line(cell: object) -> str:
    return plain(cell).replace("\n", "\\n")


def shortened(text: str, width: int) -> str:
    """Cut in the middle, as names differ most at their ends."""
    if width_of(text) <= width:
        return text
    room = width - len(_ELLIPSIS)
    start = _start_within(text, room // 2)
    end = _start_within(text[::-1], room - width_of(start))[::-1]
    return start + _ELLIPSIS + end


def _start_within(text: str, width: int) -> str:
    start = text[:width]
    while width_of(start) > width:
        start = start[:-1]
    return start


# rich's Table takes over fifty times as long for each row, and `list` has a row for each image.
def aligned(rows: Sequence[Sequence[object]], left_aligned: int = 1) -> list[str]:
    cells = [[one_line(cell) for cell in row] for row in rows]
    widths = [max(map(width_of, column)) for column in zip(*cells, strict=True)]
    lines = []
    for row in cells:
        padded = []
        for column, cell in enumerate(row):
            padding = " " * (widths[column] - width_of(cell))
            padded.append(cell + padding if column < left_aligned else padding + cell)
        lines.append(COLUMN_GAP.join(padded).rstrip())
    return lines


def print_rows(rows: Sequence[Sequence[object]], left_aligned: int = 1) -> None:
    print("\n".join(aligned(rows, left_aligned)))


def print_wrapped(text: str, bullet: str = "") -> None:
    indent = " " * len(bullet)
    print(fill(plain(text), terminal_width(), initial_indent=bullet, subsequent_indent=indent, break_on_hyphens=False))


def print_json_lines(rows: Iterable[object]) -> None:
    """UTF-8, or ASCII with escapes where the reader expects another encoding, as at the end of a pipe on Windows."""
    import msgspec

    lines = msgspec.json.Encoder().encode_lines(rows)
    if codecs.lookup(sys.stdout.encoding).name != "utf-8":
        lines = _NOT_ASCII.sub(lambda run: json.dumps(run[0])[1:-1], lines.decode()).encode()
    sys.stdout.buffer.write(lines)
    sys.stdout.buffer.flush()


def print_summary(summary: "Summary") -> None:
    print(plain(summary.title))
    if summary.table:
        print()
        print_rows(summary.text_rows())
        print()
    for note in summary.notes:
        print(f"- {plain(note)}")
    if summary.next_command:
        print(f"Next: {plain(command_line(*summary.next_command))}")


def print_step(summary: "Summary") -> None:
    """One step of a pipeline, which runs the next by itself."""
    from msgspec.structs import replace

    print_summary(replace(summary, next_command=[]))
    print(flush=True)
