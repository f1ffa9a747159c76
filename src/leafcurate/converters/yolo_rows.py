"""The rows of a YOLO label file, and of its relatives for turned boxes."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from leafcurate.converters import shapes
from leafcurate.converters.entries import Shape
from leafcurate.files.text import number, numbers
from leafcurate.schemas import boxes

_DECIMAL_COMMA_ROW = re.compile(r"\d+([\s;]+-?\d+(,\d+)?){4,}")
_FRACTION = re.compile(r"[01]\.(\d+)")
_DOTA_ROW = re.compile(r"\s*((?:-?[\d.]+\s+){8})([^\W\d_].*?)(?:\s+([012]))?\s*")
# A box may hang over the edge, but a value past this was written in pixels.
_LARGEST_FRACTION = 2.0
_ROUNDING = 0.01  # of a fraction that was written with two decimals
_BOX_FIELDS = 5  # a class, a centre and a size
_VISIBLE = 2  # a keypoint's third value; 0 and 1 are absent and hidden

SixthValue = Literal["confidence", "radians", "degrees", "unclear"]


class RowLayout(NamedTuple):
    """What follows the box in the rows of one batch. One row alone cannot show it."""

    keypoint_values: int = 0
    sixth_value: SixthValue = "confidence"


def split_fields(row: str) -> list[str]:
    if "," in row:
        row = row.replace(",", "." if _DECIMAL_COMMA_ROW.fullmatch(row.strip()) else " ")
    return row.replace(";", " ").split()


def layout_of(rows: Sequence[list[str]], declared_keypoint_values: int) -> RowLayout:
    longer = [fields for fields in rows if len(fields) > _BOX_FIELDS]
    sixth_values = [number(fields[-1]) for fields in longer if len(fields) == _BOX_FIELDS + 1]
    keypoint_values = declared_keypoint_values or next(filter(None, map(_evident_keypoint_values, longer)), 0)
    return RowLayout(keypoint_values, _meaning_of([value for value in sixth_values if math.isfinite(value)]))


def _evident_keypoint_values(fields: list[str]) -> int:
    """No outline has a point at twice the image's size, so a 2 in every third place is a visibility."""
    extra = fields[_BOX_FIELDS:]
    if len(extra) % 3 or "2" not in (field.partition(".")[0] for field in extra[2::3]):
        return 0
    visibilities = set(numbers(extra[2::3]))
    return len(extra) if _VISIBLE in visibilities and visibilities <= {0, 1, _VISIBLE} else 0


def _meaning_of(sixth_values: list[float]) -> SixthValue:
    if all(0 < value <= 1 for value in sixth_values) or not any(sixth_values):
        return "confidence"
    least, largest = min(sixth_values), max(map(abs, sixth_values))
    in_radians = largest <= 2 * math.pi + _ROUNDING
    may_be_track_ids = all(value.is_integer() for value in sixth_values)
    may_be_confidences = largest <= 1 or (not in_radians and largest <= 100)  # as percentages
    if largest > 360 or (least >= 0 and (may_be_track_ids or may_be_confidences)):
        return "unclear"
    return "radians" if in_radians else "degrees"


def parse_row(fields: list[str], names: Mapping[int, str], layout: RowLayout) -> list[Shape]:
    """One shape, or several where rows ran together, before any turn. Raises ValueError with the cause."""
    if len(fields) > _BOX_FIELDS:
        if layout.keypoint_values:
            if len(fields) - _BOX_FIELDS - layout.keypoint_values not in (0, 1):  # a confidence may follow
                raise ValueError(f"{len(fields)} values, where a pose has {_BOX_FIELDS + layout.keypoint_values}")
            fields = fields[:_BOX_FIELDS]
        elif len(fields) == _BOX_FIELDS + 1:
            if layout.sixth_value == "unclear" or math.isnan(number(fields[-1])):
                raise ValueError(f"cannot tell whether its sixth value, {fields[-1]}, is an angle")
            fields = fields[:_BOX_FIELDS]
        rows = _rows_run_together(fields)
        if rows:
            return [shape for row in rows for shape in parse_row(row, names, layout)]
    name, values = _name_and_values(fields, names)
    if max(map(abs, values)) > _LARGEST_FRACTION:
        raise ValueError("values are not fractions of the image (pixels?)")
    if len(values) % 2:
        values.pop()  # a confidence
    if len(values) > 4:
        return [Shape(name, boxes.around(values), [values])]
    return [Shape(name, shapes.sized_box(*values, centred=True))]


def angle_of(fields: list[str], layout: RowLayout) -> float:
    """In radians, clockwise."""
    if len(fields) != _BOX_FIELDS + 1 or layout.sixth_value == "confidence":
        return 0.0
    return math.radians(number(fields[-1])) if layout.sixth_value == "degrees" else number(fields[-1])


def turned(shape: Shape, angle: float, size: tuple[int, int]) -> Shape:
    """A box in fractions, turned in pixels: the two fractions have different units."""
    in_pixels = shapes.rectangle(shape.name, boxes.around(boxes.scaled(shape.box, *size)), angle)
    ring = boxes.scaled((in_pixels.polygon or [[]])[0], 1 / size[0], 1 / size[1])
    return Shape(shape.name, boxes.around(ring), [ring])


def parse_obb_row(fields: list[str], names: Mapping[int, str]) -> Shape:
    """Under labelImg_OBB's heading YOLO_OBB: a centre and a size in pixels, then degrees anticlockwise."""
    name, values = _name_and_values(fields, names)
    if len(values) != _BOX_FIELDS:
        raise ValueError(f"{len(fields)} values, where a turned box has {_BOX_FIELDS + 1}")
    x, y, width, height, degrees = values
    return shapes.rectangle(name, shapes.sized_box(x, y, width, height, centred=True), -math.radians(degrees))


def is_dota_row(row: str) -> bool:
    """Its corners are in pixels. A damaged YOLO row has fractions, but for its class id and the like."""
    match = _DOTA_ROW.fullmatch(row)
    return match is not None and sum(value > _LARGEST_FRACTION for value in numbers(match[1].split())) > 2


def parse_dota_row(row: str) -> Shape:
    """Four corners in pixels, a name, and whether it is difficult. Roboflow calls this YOLOv5 OBB."""
    match = _DOTA_ROW.fullmatch(row)
    if not match:
        raise ValueError("not four corners and a name")
    corners = numbers(match[1].split())
    return Shape(match[2], boxes.around(corners), [corners], ignored=match[3] in ("1", "2"))


def _name_and_values(fields: list[str], names: Mapping[int, str]) -> tuple[str, list[float]]:
    if len(fields) < _BOX_FIELDS:
        raise ValueError(f"{len(fields)} values, where a box has {_BOX_FIELDS}")
    class_id, *values = numbers(fields)
    if not all(map(math.isfinite, (class_id, *values))):
        raise ValueError("a value is not a number")
    if class_id not in names:
        raise ValueError(f"class {fields[0]} is not among the {len(names)} names")
    return names[int(class_id)], values


def may_be_boxes_run_together(fields: list[str], names: Mapping[int, str]) -> bool:
    """Whether a row that reads as a polygon reads as well as boxes with class ids hanging on every fourth value."""
    values = numbers(fields[1:])
    evenly_written = len({len(field) for field in fields[1:]}) == 1
    if len(values) < 8 or len(values) % 4 or evenly_written or _is_turned_box(values):
        return False
    centres = [*values[0::4], *values[1::4]]
    sides = [*values[2::4], *values[3::4]]
    inside = all(abs(centre - 0.5) + side / 2 <= 0.5 + _ROUNDING for centre, side in zip(centres, sides, strict=True))
    class_ids = tuple(map(str, names))
    return inside and all(field[len("0.5") :].endswith(class_ids) for field in fields[4:-1:4])


def _is_turned_box(values: list[float]) -> bool:
    """In fractions a rectangle is a parallelogram, whose diagonals share their middle."""
    if len(values) != 8:
        return False
    x1, y1, x2, y2, x3, y3, x4, y4 = values
    return math.hypot(x1 + x3 - x2 - x4, y1 + y3 - y2 - y4) < _ROUNDING / 10


def _rows_run_together(fields: list[str]) -> list[list[str]] | None:
    """The exact rows, where a fixed number of decimals shows where each value ends and the next class id starts."""
    if len(fields) < 9 or len(fields) % 4 != 1 or not all(map(_FRACTION.fullmatch, fields[1:])):
        return None
    hanging = range(4, len(fields) - 1, 4)
    widths = {len(field) for index, field in enumerate(fields) if index and index not in hanging}
    width = widths.pop()
    if widths or width < len("0.000") or not all(len(fields[index]) > width for index in hanging):
        return None
    class_ids = [fields[0], *(fields[index][width:] for index in hanging)]
    values = [field[:width] for field in fields[1:]]
    return [[class_id, *values[4 * row : 4 * row + 4]] for row, class_id in enumerate(class_ids)]
