"""The public face of the detectors. It loads torch only once the arguments and the data have passed their checks."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from leafcurate.curation.examples.mix import parse_mix
from leafcurate.detectors import require_training
from leafcurate.detectors.config import TrainOptions, check_confidence
from leafcurate.detectors.inference.networks import check_one_device, load_network
from leafcurate.detectors.inference.predictor import Predictor
from leafcurate.detectors.run_record import as_run, check_is_model
from leafcurate.schemas.errors import UsageError, require_extra
from leafcurate.schemas.folders import AnyPath, new_folder
from leafcurate.schemas.summary import Summary

if TYPE_CHECKING:
    from leafcurate.detectors.models.base import Detector

__all__ = ["Predictor", "compress", "evaluate", "load_detector", "monitor", "predict", "train"]


def train(
    data: AnyPath,
    model: str | None,
    out: AnyPath,
    *,
    preset: str | None = None,
    backbone: str | None = None,
    epochs: int | None = None,
    minutes: float | None = None,
    imgsz: int | None = None,
    batch: int | None = None,
    fold: int | str | None = None,
    seed: int = 0,
    device: str | None = None,
    precision: str | None = None,
    workers: int | None = None,
    pretrained: bool = True,
    augment: bool = True,
    switches: Mapping[str, Any] | None = None,
    mix: Mapping[str, float] | Sequence[str] | None = None,
    from_run: AnyPath | None = None,
    resume: bool = False,
) -> Summary:
    """Train `bsmamba`, `aslvn` or a stock baseline on a dataset, an export, or anything that `merge` reads.

    `mix` gives the most that `lab`, `field` or a source may make up of the examples. With `from_run`, that run is
    fine-tuned, and `model` may be None.
    """
    from leafcurate.detectors.training.runs import train_with

    if not model and not from_run:
        raise UsageError("name a --model, or a run to go on --from")
    options = TrainOptions(
        model=model or "", epochs=epochs, minutes=minutes, imgsz=imgsz, batch=batch, fold=fold, seed=seed,
        device=device, pretrained=pretrained, augment=augment, switches=dict(switches or {}), preset=preset,
        backbone=backbone, mix=parse_mix(mix), from_run=str(from_run) if from_run else None, resume=resume,
        precision=precision, workers=workers,
    )  # fmt: skip
    return train_with(Path(data), Path(out), options)


def load_detector(run: AnyPath) -> "Detector":
    """A run's best model, as a torch module in eval mode on the CPU."""
    check_is_model(Path(run))
    require_training()
    from leafcurate.detectors import run_folder

    return run_folder.load(Path(run))


def evaluate(
    *models: AnyPath,
    data: AnyPath | None = None,
    part: str | None = None,
    confidence: float | None = None,
    sensors: bool = True,
    out: AnyPath | None = None,
    device: str | None = None,
) -> Summary:
    """Score runs, ONNX files and COCO prediction files on the same held-out photos."""
    from leafcurate.detectors.evaluation.comparison import evaluate_into

    paths = [as_run(Path(model)) for model in models]
    check_confidence(confidence)
    check_one_device(device)
    usual = paths[0] / "eval" if len(paths) == 1 and paths[0].is_dir() else Path("comparison")
    return evaluate_into(new_folder(out, usual), paths, Path(data) if data else None, part, confidence, sensors, device)


def predict(
    model: AnyPath,
    *photos: AnyPath,
    out: AnyPath | None = None,
    format: str = "json",
    confidence: float | None = None,
    imgsz: int | None = None,
    tile: int | None = None,
    sensors: AnyPath | None = None,
    device: str | None = None,
) -> Summary:
    """Find diseases and stages in photos or folders, with a run, its weights file or an ONNX file."""
    from leafcurate.detectors.inference.predict import FORMATS, find_photos, predict_into

    if format not in FORMATS:
        raise UsageError(f"cannot write predictions as '{format}': use {' or '.join(FORMATS)}")
    folder, found = new_folder(out, Path("predictions")), find_photos(list(map(Path, photos)))
    network = Predictor(model, confidence=confidence, imgsz=imgsz, tile=tile, device=device).network
    return predict_into(folder, network, found, format, Path(sensors) if sensors else None)


def monitor(
    model: AnyPath,
    data: AnyPath,
    *,
    sensors: AnyPath | None = None,
    progression: AnyPath | None = None,
    out: AnyPath | None = None,
    device: str | None = None,
) -> Summary:
    """Each tree's belief in each stage, from its dated photos, and the day of its next visit."""
    from leafcurate.detectors.monitoring.monitor import monitor_into

    require_extra("onnx", "matplotlib")
    folder, tables = new_folder(out, Path("monitor")), [Path(sensors)] if sensors else []
    network = load_network(Path(model), device=device)
    return monitor_into(folder, network, Path(data), tables, Path(progression) if progression else None)


def compress(
    run: AnyPath,
    *,
    data: AnyPath | None = None,
    out: AnyPath | None = None,
    epochs: int | None = None,
    minutes: float | None = None,
    prune: float = 0.4,
    train: bool = True,
    alone: bool = False,
    pretrained: bool = True,
    device: str | None = None,
    resume: bool = False,
) -> Summary:
    """Prune a run, distil it into a small student, write ONNX and int8 files, and compare them with it."""
    from leafcurate.detectors.compression import compress as compression

    options = compression.CompressOptions(
        data=Path(data) if data else None, out=Path(out) if out else None, epochs=epochs, minutes=minutes,
        prune=prune, train=train, alone=alone, pretrained=pretrained, device=device, resume=resume,
    )  # fmt: skip
    return compression.compress(Path(run), options)
