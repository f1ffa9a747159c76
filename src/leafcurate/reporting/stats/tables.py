"""The counts as tables, the same for the terminal, files and pages."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

from leafcurate.reporting.stats.counts import NO_STAGE, BySplit, Counts, FileCount
from leafcurate.schemas.errors import UsageError

Cell = str | int
ALL = "all"
TABLE_NAMES = ("class", "stage", "class-stage", "source", "setting", "size", "file")


class CountTable(NamedTuple):
    """The first column names the rows, and the others hold counts."""

    caption: str
    row_title: str
    columns: list[tuple[str, str]]  # what is counted, and where: ("images", "train"); ("", "images") with no split
    rows: list[list[Cell]]
    total: list[Cell]

    @property
    def groups(self) -> dict[str, int]:
        """What is counted, and in how many columns."""
        return Counter(counted for counted, _ in self.columns)

    @property
    def has_groups(self) -> bool:
        return any(self.groups)

    @property
    def flat_head(self) -> list[str]:
        return [self.row_title, *(f"{counted} {where}".strip() for counted, where in self.columns)]

    def in_pieces(self, most_columns: int) -> list["CountTable"]:
        """Itself if it is narrow enough, else a table for each thing counted, cut further as needed."""
        if len(self.columns) <= most_columns:
            return [self]
        pieces, start = [], 0
        for width in self.groups.values():
            end = start + width
            pieces += [self._piece(first, min(first + most_columns, end)) for first in range(start, end, most_columns)]
            start = end
        return pieces

    def _piece(self, start: int, end: int) -> "CountTable":
        *rows, total = ([row[0], *row[start + 1 : end + 1]] for row in (*self.rows, self.total))
        return self._replace(columns=self.columns[start:end], rows=rows, total=total)


class _ImagesAndBoxes(Protocol):
    images: BySplit
    boxes: BySplit


def check_table_name(name: str | None) -> None:
    if name is not None and name not in TABLE_NAMES:
        raise UsageError(f"there is no table by '{name}': use one of {', '.join(TABLE_NAMES)}")


def tables_of(counts: Counts, by: str | None = None) -> dict[str, CountTable]:
    """The table of that name, or else every table that has something to say."""
    check_table_name(by)
    tables = {
        "class": _by_split(counts, "Class", {row.label: row for row in counts.classes}, of_boxes=True),
        "stage": _by_split(counts, "Stage", {row.stage: row for row in counts.stages}, of_boxes=True),
        "class-stage": _stages_of_classes(counts),
        "source": _by_split(counts, "Source", {row.source: row for row in counts.sources}),
        "setting": _by_split(counts, "Setting", {row.setting: row for row in counts.settings}),
        "size": _sizes(counts),
        "file": _files(counts),
    }
    if by:
        return {by: tables[by]}
    if all(row.stage == NO_STAGE for row in counts.stages):
        del tables["stage"], tables["class-stage"]
    return tables


def _columns(counts: Counts, counted: str) -> list[tuple[str, str]]:
    return [(counted, split) for split in (*counts.splits, ALL)] if counts.is_split else [("", counted)]


def _cells(counts: Counts, by_split: BySplit) -> list[Cell]:
    total = sum(by_split.values())
    return [*by_split.values(), total] if counts.is_split else [total]


def _by_split(counts: Counts, title: str, rows: Mapping[str, _ImagesAndBoxes], *, of_boxes: bool = False) -> CountTable:
    """`of_boxes`: the rows sort boxes, not images, so their images need not add up to the total."""

    def row(name: str, own: _ImagesAndBoxes) -> list[Cell]:
        return [name, *_cells(counts, own.images), *_cells(counts, own.boxes)]

    caption = f"Images and boxes of each {title.lower()}."
    if of_boxes:
        caption += f" An image counts under each {title.lower()} that it shows, and once in the last row"
        empty = sum(counts.totals.empty_images.values())
        caption += f", which includes {empty:,} with no box." if empty else "."
    columns = _columns(counts, "images") + _columns(counts, "boxes")
    return CountTable(caption, title, columns, [row(*named) for named in rows.items()], row(ALL, counts.totals))


def _stages_of_classes(counts: Counts) -> CountTable:
    stages = [row.stage for row in counts.stages] or [NO_STAGE]
    staged = [row for row in counts.classes if sum(row.stages.values()) > row.stages[NO_STAGE]]
    rows: list[list[Cell]] = [[row.label, *(row.stages[stage] for stage in stages)] for row in staged]
    caption = "Boxes at each stage, for the classes that have stages, in all splits together."
    return CountTable(caption, "Class", [("boxes", stage) for stage in stages], rows, _summed(rows, len(stages)))


def _sizes(counts: Counts) -> CountTable:
    rows: list[list[Cell]] = []
    for size in counts.sizes:
        name = f"{100 * size.low:g} to {100 * size.high:g}% ({640 * size.low:.0f} to {640 * size.high:.0f} px)"
        rows.append([name, *_cells(counts, size.boxes)])
    caption = (
        "Boxes of each size: the square root of a box's area, as a share of its photo's longer side, "
        "and in pixels when that side is 640."
    )
    columns = _columns(counts, "boxes")
    return CountTable(caption, "Size", columns, rows, _summed(rows, len(columns)))


def _files(counts: Counts) -> CountTable:
    fates = ("used", "waiting", "duplicate", "excluded", "unreadable")
    rows: list[list[Cell]] = []
    for source in counts.sources:
        by_fate = Counter[str]()
        for count in source.files:
            by_fate[fate_name(count)] += count.files
        rows.append([source.source, *(by_fate[fate] for fate in fates), by_fate.total()])
    caption = "What became of each file" if counts.revision else "What merging would do with each file"
    caption += ". A waiting file is kept, but not exported until it is reviewed."
    columns = [("files", fate) for fate in (*fates, ALL)]
    return CountTable(caption, "Source", columns, rows, _summed(rows, len(columns)))


def fate_name(count: FileCount) -> str:
    if count.status != "kept":
        return count.status
    return "waiting" if count.reason else "used"


def _summed(rows: Sequence[list[Cell]], columns: int) -> list[Cell]:
    return [ALL, *(sum(int(row[column + 1]) for row in rows) for column in range(columns))]
