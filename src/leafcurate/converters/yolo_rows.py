"""The rows of a YOLO label file."""

import math
import re
from collections.abc import Mapping

from leafcurate.converters.entries import Shape
from leafcurate.files.text import numbers
from leafcurate.schemas import boxes

_DECIMAL_COMMA_ROW = re.compile(r"\d+([\s;]+-?\d+(,\d+)?){4,}")
_FRACTION = re.compile(r"[01]\.(\d+)")
# A box may hang over the edge, but a value past this was written in pixels.
_LARGEST_FRACTION = 2.0


def split_fields(row: str) -> list[str]:
    if "," in row:
        row = row.replace(",", "." if _DECIMAL_COMMA_ROW.fullmatch(row.strip()) else " ")
    return row.replace(";", " ").split()


def parse_row(fields: list[str], names: Mapping[int, str]) -> list[Shape]:
    """One shape, or several where rows ran together. Raises ValueError with the cause."""
    if rows := _rows_run_together(fields):
        return [shape for row in rows for shape in parse_row(row, names)]
    if len(fields) < 5:
        raise ValueError(f"{len(fields)} values, where a box has 5")
    class_id, *values = numbers(fields)
    if not all(map(math.isfinite, (class_id, *values))):
        raise ValueError("a value is not a number")
    if class_id not in names:
        raise ValueError(f"class {fields[0]} is not among the {len(names)} names")
    if max(map(abs, values)) > _LARGEST_FRACTION:
        raise ValueError("values are not fractions of the image (pixels?)")
    if len(values) % 2:
        values.pop()  # a confidence
    name = names[int(class_id)]
    if len(values) > 4:
        return [Shape(name, boxes.around(values), [values])]
    x, y, width, height = values
    if width < 0 or height < 0:
        raise ValueError("a negative width or height")
    return [Shape(name, (x - width / 2, y - height / 2, x + width / 2, y + height / 2))]


def may_be_boxes_run_together(fields: list[str], names: Mapping[int, str]) -> bool:
    """Whether a row that reads as a polygon reads as well as boxes with class ids hanging on every fourth value."""
    values = numbers(fields[1:])
    if len(values) < 8 or len(values) % 4 or len({len(field) for field in fields[1:]}) == 1:
        return False
    quads = zip(values[0::4], values[1::4], values[2::4], values[3::4], strict=True)
    inside = all(w / 2 - 0.01 <= x <= 1.01 - w / 2 and h / 2 - 0.01 <= y <= 1.01 - h / 2 for x, y, w, h in quads)
    class_ids = tuple(map(str, names))
    return inside and all(field[len("0.5") :].endswith(class_ids) for field in fields[4:-1:4])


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
