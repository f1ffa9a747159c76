"""Results on standard output. Names from users' files are printed as text, never as markup or terminal codes."""

import logging
import re
import shlex
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from leafcurate.schemas.summary import Summary

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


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


def print_rows(rows: Sequence[Sequence[object]], left_aligned: int = 1) -> None:
    from rich.cells import cell_len

    cells = [[plain(cell).replace("\n", "\\n") for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        pads = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        padded = [
            cell + pad if i < left_aligned else pad + cell for i, (cell, pad) in enumerate(zip(row, pads, strict=True))
        ]
        print("  ".join(padded).rstrip())


def print_json_lines(rows: Iterable[object]) -> None:
    import msgspec

    sys.stdout.buffer.write(msgspec.json.Encoder().encode_lines(rows))
    sys.stdout.buffer.flush()


def print_summary(summary: "Summary") -> None:
    print(plain(summary.title))
    if summary.table:
        columns = list(next(iter(summary.table.values())))
        print()
        print_rows(
            [
                ["", *columns],
                *(
                    [name, *(row[c] if isinstance(row[c], str) else f"{row[c]:,}" for c in columns)]
                    for name, row in summary.table.items()
                ),
            ]
        )
        print()
    for note in summary.notes:
        print(f"- {plain(note)}")
    if summary.next_command:
        print(f"Next: {plain(shlex.join(summary.next_command))}")


def print_step(summary: "Summary") -> None:
    """One step of a pipeline, which runs the next by itself."""
    from msgspec.structs import replace

    print_summary(replace(summary, next_command=[]))
    print(flush=True)
