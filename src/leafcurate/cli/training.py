"""The commands that train."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import leafcurate
from leafcurate.cli.options import Ray, Seed, Workers
from leafcurate.cli.printing import print_step, print_summary
from leafcurate.schemas.errors import UsageError


def train(
    data: Annotated[Path, Argument(metavar="DATA", help="A dataset, an export, or anything that merge reads.")],
    out: Annotated[Path, Option(metavar="RUN", help="A new folder for the weights and scores.")],
    model: Annotated[
        str | None, Option(metavar="NAME", help="bsmamba, aslvn, rtdetr-l, or a YOLO such as yolov8s.")
    ] = None,
    from_run: Annotated[
        Path | None, Option("--from", metavar="RUN", help="Fine-tune this run, also onto other classes.")
    ] = None,
    mix: Annotated[
        list[str] | None,
        Option(metavar="NAME=SHARE", help="The most that lab, field or a source may make up. [default: lab=0.25]"),
    ] = None,
    preset: Annotated[
        str | None, Option(metavar="paper|tomato|apricot", help="The settings of the model's paper, or of either.")
    ] = None,
    backbone: Annotated[str | None, Option(metavar="NAME", help="A timm model, for bsmamba or aslvn.")] = None,
    epochs: Annotated[int | None, Option(metavar="N", help="[default: 100; on a CPU, 30 minutes at most]")] = None,
    minutes: Annotated[float | None, Option(metavar="M", help="Fit the schedule into this time.")] = None,
    imgsz: Annotated[int | None, Option(metavar="PIXELS", help="[default: 640; on a CPU, 256 to 416]")] = None,
    batch: Annotated[int | None, Option(metavar="N", help="[default: 16; fewer on a tiny dataset]")] = None,
    fold: Annotated[str | None, Option(metavar="K|all", help="One fold, from 1, or each in turn.")] = None,
    seed: Seed = None,
    device: Annotated[str | None, Option(metavar="cpu|mps|cuda:N,...", help="[default: the best found]")] = None,
    precision: Annotated[
        str | None, Option(metavar="float32|bfloat16|float16", help="[default: the fastest on the device]")
    ] = None,
    workers: Annotated[
        int | None, Option(metavar="N", help="Processes that load photos. [default: up to 8 a GPU; none on a CPU]")
    ] = None,
    pretrained: Annotated[bool, Option(help="Download starting weights.")] = True,
    augment: Annotated[bool, Option(help="Draw augmented copies while training.")] = True,
    switch: Annotated[list[str] | None, Option(metavar="NAME=VALUE", help="An ablation, as simam=false.")] = None,
    resume: Annotated[bool, Option("--resume", help="Go on with RUN, if it was stopped.")] = False,
) -> None:
    """Train a detector."""
    switches = {}
    for text in switch or []:
        name, equals, value = text.partition("=")
        if not equals:
            raise UsageError(f"--switch {text} must be NAME=VALUE")
        switches[name] = value
    summary = leafcurate.train(
        data, model, out, epochs=epochs, minutes=minutes, imgsz=imgsz, batch=batch, fold=fold, seed=seed or 0,
        device=device, pretrained=pretrained, augment=augment, switches=switches, preset=preset, backbone=backbone,
        mix=mix, from_run=from_run, resume=resume, precision=precision, workers=workers,
    )  # fmt: skip
    print_summary(summary)


def run(pipeline: Annotated[Path, Argument(metavar="PIPELINE.yaml")], workers: Workers = None, ray: Ray = None) -> None:
    """Do all the steps from one file."""
    leafcurate.run_pipeline(pipeline, workers=workers, ray=ray, on_step=print_step)


def demo(
    out: Annotated[Path | None, Option(metavar="FOLDER", help="[default: demo, or demo-2 if that exists]")] = None,
    train: Annotated[bool, Option(help="End with a short training of both detectors.")] = True,
) -> None:
    """Run every step on small synthetic sources."""
    leafcurate.demo(out, train=train, on_step=print_step)
