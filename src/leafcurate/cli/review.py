"""The `review` command."""

from pathlib import Path
from typing import Annotated

from typer import Option

import leafcurate
from leafcurate.cli.options import DatasetPath, Where
from leafcurate.cli.printing import print_step, print_summary

_VIEWS = (
    "Open at conflicts, duplicates, proposed, doubtful, unlabelled, stages, unknown, poor, wrong, errors or excluded."
)


def review(
    dataset: DatasetPath,
    where: Where = None,
    editor: Annotated[str, Option("--with", metavar="fiftyone|labelme")] = "fiftyone",
    view: Annotated[str | None, Option(metavar="NAME", help=f"{_VIEWS} [default: all]")] = None,
    run: Annotated[Path | None, Option("--run", metavar="RUN", help="Show this model's predictions too.")] = None,
    port: Annotated[int | None, Option(min=1, max=65535, metavar="N", help="[default: 5151, or a free one]")] = None,
    browser: Annotated[bool, Option(help="Open a browser.")] = True,
    wrong_labels: Annotated[bool, Option(help="Look for wrong labels. This downloads DINOv2 (88 MB).")] = True,
) -> None:
    """Correct boxes, classes and stages, as one revision."""
    summary = leafcurate.review(
        dataset,
        editor,
        where=where,
        view=view,
        run=run,
        port=port,
        browser=browser,
        wrong_labels=wrong_labels,
        on_step=print_step,
    )
    print_summary(summary)
