"""The tables as CSV, xlsx, Markdown and LaTeX files. Users' names stay text in each."""

from collections.abc import Callable, Sequence
from pathlib import Path

from leafcurate.curation.export.credits import markdown_text
from leafcurate.files.atomic import replacing
from leafcurate.files.tables import write_csv
from leafcurate.reporting.stats.counts import Counts
from leafcurate.reporting.stats.latex import as_latex
from leafcurate.reporting.stats.tables import Cell, tables_of
from leafcurate.schemas.errors import UsageError, blaming


def check_table_file(path: Path) -> None:
    if path.suffix.lower() not in _WRITERS:
        raise UsageError(f"{path}: a table's file name must end in one of {', '.join(_WRITERS)}")
    if path.is_dir():
        raise UsageError(f"{path}: is a folder")


def write_tables(path: Path, counts: Counts, by: str | None) -> None:
    """Without `by`, CSV and LaTeX get the class table, and xlsx and Markdown get everything."""
    check_table_file(path)
    with blaming(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as partial:
            _WRITERS[path.suffix.lower()](partial, counts, by)


def _write_csv(path: Path, counts: Counts, by: str | None) -> None:
    [table] = tables_of(counts, by or "class").values()
    write_csv(path, table.flat_head, [*table.rows, table.total])


def _write_latex(path: Path, counts: Counts, by: str | None) -> None:
    path.write_text(as_latex(tables_of(counts, by or "class").values()), "utf-8")


def _write_markdown(path: Path, counts: Counts, by: str | None) -> None:
    def row(cells: Sequence[Cell]) -> str:
        return f"| {' | '.join(markdown_text(str(cell)) for cell in cells)} |"

    lines = []
    for table in tables_of(counts, by).values():
        lines += [table.caption, "", row(table.flat_head), "|---|" + "---:|" * len(table.columns)]
        lines += [*map(row, table.rows), row(table.total), ""]
    if not by:
        lines += [f"- {markdown_text(f'{subject}: {text}')}" for subject, text in _remarks(counts)]
    path.write_text("\n".join(lines).rstrip() + "\n", "utf-8")


def _write_xlsx(path: Path, counts: Counts, by: str | None) -> None:
    import openpyxl
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    sheets: dict[str, list[Sequence[Cell]]] = {
        name: [table.flat_head, *table.rows, table.total] for name, table in tables_of(counts, by).items()
    }
    if not by:
        captions = [(f"Sheet {name}", table.caption) for name, table in tables_of(counts).items()]
        sheets["notes"] = [["About", "Note"], *captions, *_remarks(counts)]
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append([ILLEGAL_CHARACTERS_RE.sub("?", cell) if isinstance(cell, str) else cell for cell in row])
        for column in sheet.columns:
            sheet.column_dimensions[column[0].column_letter].width = max(len(str(cell.value)) for cell in column) + 2
            for cell in column:
                if isinstance(cell.value, str):
                    cell.data_type = "s"  # openpyxl takes text that starts with = for a formula
        sheet.freeze_panes = "B2"
    book.save(path)


def _remarks(counts: Counts) -> list[tuple[str, str]]:
    diagnoses = [(source.source, found.message) for source in counts.sources for found in source.diagnosis]
    return [*diagnoses, *((counts.data, note) for note in counts.notes)]


_WRITERS: dict[str, Callable[[Path, Counts, str | None], None]] = {
    ".csv": _write_csv,
    ".xlsx": _write_xlsx,
    ".md": _write_markdown,
    ".tex": _write_latex,
}
