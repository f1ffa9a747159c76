"""The commands that use a trained model."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import leafcurate
from leafcurate.cli.printing import print_summary

Model = Annotated[Path, Argument(metavar="RUN|ONNX", help="A run's folder or weights file, or a file from compress.")]
Confidence = Annotated[float | None, Option(metavar="0..1", help="[default: the best on val]")]
Sensors = Annotated[Path | None, Option(metavar="FILE", help="Readings, trees and dates, as for merge.")]
Device = Annotated[str | None, Option(metavar="cpu|mps|cuda:N", help="[default: the best found]")]


def eval(
    models: Annotated[list[Path], Argument(metavar="RUN...", help="Runs, ONNX files or COCO prediction files.")],
    data: Annotated[Path | None, Option("--data", metavar="DATA", help="[default: the first run's]")] = None,
    part: Annotated[str | None, Option(metavar="test|val", help="[default: test, if there is one]")] = None,
    confidence: Confidence = None,
    sensors: Annotated[bool, Option(help="Give the models the photos' readings.")] = True,
    out: Annotated[Path | None, Option(metavar="FOLDER", help="[default: RUN/eval, or comparison]")] = None,
    device: Device = None,
) -> None:
    """Score models, and compare them in one table."""
    summary = leafcurate.evaluate(
        *models, data=data, part=part, confidence=confidence, sensors=sensors, out=out, device=device
    )
    print_summary(summary)


def predict(
    model: Model,
    photos: Annotated[list[Path], Argument(metavar="IMAGES...", help="Photos or folders.")],
    out: Annotated[Path | None, Option(metavar="FOLDER", help="[default: predictions]")] = None,
    format: Annotated[str, Option(metavar="json|labelme", help="Drawn images and JSON, or pre-labels.")] = "json",
    confidence: Confidence = None,
    imgsz: Annotated[int | None, Option(metavar="PIXELS", help="[default: as in training]")] = None,
    tile: Annotated[
        int | None, Option(metavar="PIXELS", help="Search large photos in tiles; 0 for none. [default: as in training]")
    ] = None,
    sensors: Sensors = None,
    device: Device = None,
) -> None:
    """Find diseases and their stages in photos."""
    summary = leafcurate.predict(
        model, *photos, out=out, format=format, confidence=confidence, imgsz=imgsz, tile=tile, sensors=sensors,
        device=device,
    )  # fmt: skip
    print_summary(summary)


def monitor(
    model: Model,
    data: Annotated[Path, Argument(metavar="DATA", help="A dataset or folder of dated photos of trees.")],
    sensors: Sensors = None,
    progression: Annotated[Path | None, Option(metavar="FILE", help="How fast each disease moves.")] = None,
    out: Annotated[Path | None, Option(metavar="FOLDER", help="[default: monitor]")] = None,
    device: Device = None,
) -> None:
    """Follow each tree's stage, and say when to visit it next."""
    print_summary(leafcurate.monitor(model, data, sensors=sensors, progression=progression, out=out, device=device))


def compress(
    run: Annotated[Path, Argument(metavar="RUN", help="A run of bsmamba or aslvn.")],
    data: Annotated[Path | None, Option("--data", metavar="DATA", help="The run's data, if it has moved.")] = None,
    out: Annotated[Path | None, Option(metavar="FOLDER", help="[default: RUN/compressed]")] = None,
    epochs: Annotated[int | None, Option(metavar="N", help="For the student, as in train.")] = None,
    minutes: Annotated[float | None, Option(metavar="M", help="For the student. Pruning adds two thirds.")] = None,
    prune: Annotated[float, Option(metavar="SHARE", help="Of the channels to remove; 0 for none.")] = 0.4,
    train: Annotated[bool, Option(help="Prune and distil. Without, only convert RUN itself.")] = True,
    alone: Annotated[bool, Option("--alone", help="Also train the student without its teacher.")] = False,
    pretrained: Annotated[bool, Option(help="Download the student's starting weights.")] = True,
    device: Device = None,
    resume: Annotated[bool, Option("--resume", help="Go on, if it was stopped.")] = False,
) -> None:
    """Make smaller and faster models, as ONNX files."""
    summary = leafcurate.compress(
        run, data=data, out=out, epochs=epochs, minutes=minutes, prune=prune, train=train, alone=alone,
        pretrained=pretrained, device=device, resume=resume,
    )  # fmt: skip
    print_summary(summary)
