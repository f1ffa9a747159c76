"""What a format's reader says of one image file, and what its writer is given."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

from msgspec import Struct

from leafcurate.converters.source import Source
from leafcurate.files.text import number
from leafcurate.schemas.records import Box, GroupKey, Object, Place, Reading, Setting, Split, Stage
from leafcurate.schemas.stages import stage_in_prose, stage_named

_STAGE_FIELDS = ("stage", "phase", "severity", "description", "阶段", "时期")
_LARGEST_SIDE = 1e9  # pixels. Anything larger is a slip, and would overflow later arithmetic


class Shape(Struct, gc=False):
    """An object as its file states it: the name is not yet a label, nor the box checked."""

    name: str
    box: Box
    polygon: list[list[float]] | None = None
    stage: Stage | None = None
    line: int | None = None
    ignored: bool = False  # `difficult` or a crowd: a score neither demands nor penalises it
    confidence: float | None = None  # a model made it, and nobody has edited it since


class Exported(Struct, kw_only=True, omit_defaults=True, gc=False):
    """One image of an export. These are also the rows of the export's manifest."""

    path: str
    id: str
    split: Split
    width: int
    height: int
    objects: list[Object]
    group: str
    origins: list[Place] = []
    captured: str | None = None
    keys: list[GroupKey] = []
    series: str | None = None
    shot: float | None = None
    sensors: list[Reading] = []
    parents: list[str] = []
    steps: list[str] = []
    setting: Setting | None = None
    image_label: str | None = None  # the class of a photo that has no boxes
    cut_from: str | None = None  # for a tile or a crop, whose `id` is its own: the id of its photo
    window: tuple[int, int, int, int] | None = None  # and where in that photo it lies
    repeats: int = 1  # how often an epoch shows it, under the export's mix


class Entry(Struct, gc=False):
    path: str
    shapes: list[Shape] | None = None  # None is unlabelled; an empty list is confirmed empty
    annotation_file: str = ""
    units: Literal["pixels", "fractions"] = "pixels"
    declared_size: tuple[float, float] | None = None
    size_is_sure: bool = False  # `declared_size` is that of a mask, and so cannot be a slip
    upright: bool = False  # its tool always draws on the upright photo, whatever the EXIF tag
    lost_shapes: bool = False
    held_back: bool = False  # with its whole batch, whose annotations are evidently wrong
    class_names: list[str] = []  # for a photo with no boxes: its folders, deepest first
    known_class_only: bool = False
    crop: str | None = None
    stage: Stage | None = None
    split: Split | None = None
    setting: Setting | None = None  # where the layout itself says
    keys: list[GroupKey] = []
    series: str | None = None
    shot: float | None = None
    copy_of: str | None = None
    segmented: str | None = None  # the same photo with its background blacked out
    excluded: str | None = None  # why
    exported: Exported | None = None


def set_classes(source: Source, entry: Entry, names: Iterable[str]) -> None:
    """Give a photo with no boxes the classes that its annotation file states.

    One automatic box cannot say where each of several diseases is, so such a photo stays unlabelled, unless `--map`
    gives their combination a class.
    """
    distinct = sorted({name.strip() for name in names} - {""})
    entry.shapes = None
    entry.class_names = [" and ".join(distinct)] if distinct else []
    if len(distinct) > 1:
        entry.known_class_only = True
        action = f"left unlabelled, for review, unless --map gives '{entry.class_names[0]}' a class"
        cause = f"{entry.annotation_file} gives it {len(distinct)} classes"
        source.report("several_classes", entry.path, cause, action)


def drop_shape(source: Source, entry: Entry, cause: str, line: int | None = None) -> None:
    """Record an object that could not be read, so that its photo is not trained on as if it were complete."""
    entry.lost_shapes = True
    source.report("dropped_box", entry.annotation_file, cause, "dropped; image held back", line)


def leave_out_marks(source: Source, entry: Entry, count: int) -> None:
    """Record the points and lines of a photo whose shapes are all read. With nothing else on it, it is not empty."""
    if count:
        entry.lost_shapes |= not entry.shapes
        action = "left out" if entry.shapes else "image held back"
        source.report("not_a_box", entry.annotation_file, f"{count} points or lines on {entry.path}", action)


def hold_back(source: Source, entries: Sequence[Entry], cause: str) -> None:
    """Keep these photos out of training, with one finding for them all: their annotations are evidently wrong."""
    for entry in entries:
        entry.held_back = entry.lost_shapes = True
    source.report("held_back", "", cause, f"{len(entries)} images held back")


def declared_size(width: Any, height: Any) -> tuple[float, float]:
    """(0, 0) where a format should state the size and does not."""
    size = number(width), number(height)
    return size if all(0 < side < _LARGEST_SIDE for side in size) else (0, 0)


def stage_among(fields: Mapping[str, Any]) -> Stage | None:
    """The one stage that flags (`late: true`) or attributes (`stage: late`, `description: late stage`) state."""
    stated = set()
    for name, value in fields.items():
        if str(value).casefold() in ("true", "1"):
            stated.add(stage_named(name))
        elif isinstance(value, str) and name.casefold() in _STAGE_FIELDS:
            stated.add(stage_in_prose(value))
    stated.discard(None)
    return stated.pop() if len(stated) == 1 else None
