"""The commands that show a dataset and its revisions, and step back through them."""

from typing import Annotated

from typer import Option

import leafcurate
from leafcurate.cli.options import DatasetPath
from leafcurate.cli.printing import plain, print_json_lines, print_rows, print_summary


def list_images(
    dataset: DatasetPath,
    json: Annotated[bool, Option("--json", help="One JSON object a line.")] = False,
    findings: Annotated[bool, Option("--findings", help="List what was wrong in the input instead.")] = False,
) -> None:
    """List every image, with its status and labels."""
    opened = leafcurate.Dataset(dataset)
    if json:
        print_json_lines(opened.findings() if findings else opened.images())
    elif findings:
        for finding in opened.findings():
            print(plain(f"{finding.kind}: {finding}"))
    else:
        rows = [["id", "status", "part", "boxes", "labels", "origin"]]
        for image in opened.images():
            labels = ", ".join(sorted({item.label for item in image.objects})) or image.reason or image.annotation
            status = (
                image.annotation
                if image.status == "kept" and image.annotation not in ("boxed", "empty")
                else image.status
            )
            part = image.split or (f"fold {image.fold}" if image.fold else "-")
            origin = f"{image.origins[0].source}/{image.origins[0].path}"
            rows.append([image.id[:16], status, part, str(len(image.objects)), labels, origin])
        print_rows(rows, left_aligned=6)


def log(dataset: DatasetPath) -> None:
    """List the revisions, newest first."""
    revisions = leafcurate.Dataset(dataset).log()
    print_rows(
        [["revision", "time", "images", "command"], *([r.number, r.time, r.images, r.command] for r in revisions)],
        left_aligned=4,
    )


def undo(dataset: DatasetPath) -> None:
    """Reverse the last change. Repeat to go further back."""
    print_summary(leafcurate.Dataset(dataset).undo())
