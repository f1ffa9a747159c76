"""The commands that describe a dataset: `stats`, `show` and `report`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

import leafcurate
from leafcurate.cli.options import DataPath, DatasetPath, Fold, Ray, Seed, Where, Workers
from leafcurate.cli.printing import (
    COLUMN_GAP,
    aligned,
    one_line,
    plain,
    print_json_lines,
    print_summary,
    print_wrapped,
    terminal_width,
    width_of,
)

if TYPE_CHECKING:
    from leafcurate.reporting.stats.command import Stats
    from leafcurate.reporting.stats.tables import CountTable


def stats(
    data: DataPath,
    where: Where = None,
    fold: Fold = None,
    by: Annotated[
        str | None,
        Option(metavar="TABLE", help="Only one table: class, stage, class-stage, source, setting, size or file."),
    ] = None,
    json: Annotated[bool, Option("--json", help="One JSON object, with every count.")] = False,
    out: Annotated[Path | None, Option(metavar="FILE", help="Write a .csv, .xlsx, .md or .tex file.")] = None,
    workers: Workers = None,
    ray: Ray = None,
) -> None:
    """Count images and boxes, and diagnose each source."""
    result = leafcurate.Dataset(data, workers=workers, ray=ray).stats(where, fold=fold, out=out, by=by)
    if json:
        print_json_lines([result])
    elif out:
        print(plain(f"{result.title}\nWrote {out}"))
    else:
        _print_stats(result, by)


def show(
    data: DataPath,
    where: Where = None,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="A .jpg, .png or .html file. [default: DATA-sheet.jpg]")
    ] = None,
    limit: Annotated[int, Option(metavar="N", help="The most images to show.")] = 48,
    seed: Seed = None,
    workers: Workers = None,
    ray: Ray = None,
) -> None:
    """Draw a contact sheet, with boxes and names."""
    out = out or Path(f"{data.resolve().name}-sheet.jpg")
    sheet = leafcurate.Dataset(data, workers=workers, ray=ray).show(where, out=out, limit=limit, seed=seed)
    print(plain(f"Wrote {out}: {sheet.title}"))


def report(
    dataset: DatasetPath,
    out: Annotated[Path | None, Option(metavar="FILE", help="[default: DATASET-report.html]")] = None,
    workers: Workers = None,
    ray: Ray = None,
) -> None:
    """Describe the dataset in one HTML page, with a file that rebuilds it."""
    print_summary(leafcurate.Dataset(dataset, workers=workers, ray=ray).report(out))


def _print_stats(result: "Stats", by: str | None) -> None:
    print_wrapped(result.title)
    for note in result.notes:
        print_wrapped(note, "- ")
    for table in result.tables(by).values():
        print()
        print_wrapped(table.caption)
        print("\n\n".join("\n".join(lines) for lines in _widest_pieces(table)))
    if by in (None, "source"):
        for source in result.sources:
            print(f"\n{one_line(source.source)}")
            for diagnosis in source.diagnosis:
                print_wrapped(diagnosis.message, "- ")


def _widest_pieces(table: "CountTable") -> list[list[str]]:
    """The table's lines, in as few pieces as fit the terminal."""
    for columns in range(len(table.columns), 1, -1):
        pieces = [_lines(piece) for piece in table.in_pieces(columns)]
        if all(width_of(lines[-1]) <= terminal_width() for lines in pieces):
            return pieces
    return [_lines(table)]


def _lines(table: "CountTable") -> list[str]:
    from leafcurate.schemas.summary import as_text

    head = [table.row_title, *(where for _, where in table.columns)]
    rows = [head, *([as_text(cell) for cell in row] for row in (*table.rows, table.total))]
    if not table.has_groups:
        return aligned(rows)
    widths = [max(width_of(one_line(cell)) for cell in column) for column in zip(*rows, strict=True)]
    # Above the head, a rule over each run of columns says what they count.
    rules, start = [" " * widths[0]], 1
    for counted, count in table.groups.items():
        span = sum(widths[start : start + count]) + len(COLUMN_GAP) * (count - 1)
        rules.append(f" {counted} ".center(span, "-") if count > 1 else counted.rjust(span))
        start += count
    return [COLUMN_GAP.join(rules), *aligned(rows)]
