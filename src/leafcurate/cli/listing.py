"""The `list` command."""

import posixpath
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

from typer import Option

import leafcurate
from leafcurate.cli.options import DatasetPath, Where
from leafcurate.cli.printing import (
    COLUMN_GAP,
    aligned,
    one_line,
    plain,
    print_json_lines,
    shortened,
    terminal_width,
    width_of,
)
from leafcurate.schemas.errors import UsageError

if TYPE_CHECKING:
    from leafcurate.reporting.listing import ListedImage

_ID_DIGITS = 8  # as under each photo of `show`
_LEAST_NAME_WIDTH = 16


def list_images(
    dataset: DatasetPath,
    where: Where = None,
    json: Annotated[bool, Option("--json", help="One JSON object a line, with nothing shortened.")] = False,
    findings: Annotated[bool, Option("--findings", help="List what was wrong in the input instead.")] = False,
) -> None:
    """List every image, with its status and labels."""
    if findings and where is not None:
        raise UsageError("--where chooses images, so it does not go with --findings")
    opened = leafcurate.Dataset(dataset)
    if json:
        print_json_lines(opened.findings() if findings else opened.images(where))
    elif findings:
        for finding in opened.findings():
            print(plain(f"{finding.kind}: {finding}"))
    else:
        print("\n".join(_lines(opened.images(where), terminal_width())))


def _lines(images: Sequence["ListedImage"], width: int) -> list[str]:
    """Each folder is named once, above its files, which leaves the width to labels and file names."""
    starts = aligned([["id", "status", "split", "boxes"], *map(_facts, images)], left_aligned=3)
    labels = ["labels", *(one_line(_labels(image)) for image in images)]
    room = max(width - len(starts[0]) - 2 * len(COLUMN_GAP), 2 * _LEAST_NAME_WIDTH)
    label_width = min(max(map(width_of, labels)), room - _LEAST_NAME_WIDTH)
    places = [
        ("", "file"),
        *(posixpath.split(f"{image.origins[0].source}/{image.origins[0].path}") for image in images),
    ]
    lines, last_folder = [], ""
    for start, label, (folder, name) in zip(starts, labels, places, strict=True):
        if folder != last_folder:
            lines.append(shortened(one_line(f"{folder}/"), width))
            last_folder = folder
        label = shortened(label, label_width)
        label += " " * (label_width - width_of(label))
        lines.append(COLUMN_GAP.join([start, label, shortened(one_line(name), room - label_width)]))
    return lines


def _facts(image: "ListedImage") -> list[str]:
    waiting = image.status == "kept" and image.annotation not in ("boxed", "empty")
    split = f"fold {image.fold}" if image.fold else image.split
    return [image.id[:_ID_DIGITS], "waiting" if waiting else image.status, split or "-", str(len(image.objects))]


def _labels(image: "ListedImage") -> str:
    labels = sorted({item.label for item in image.objects})
    if not labels:
        return image.image_label or image.reason or image.annotation
    return labels[0] if len(labels) == 1 else f"{labels[0]} +{len(labels) - 1}"
