"""The public face of the detectors. It loads torch only once the arguments and the data have passed their checks."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from leafcurate.curation.dataset import AnyPath, Dataset
from leafcurate.curation.training_data import open_training_data
from leafcurate.detectors import CACHE
from leafcurate.detectors.config import TrainOptions, check_run_is_free
from leafcurate.schemas.errors import FileError, require_extra
from leafcurate.schemas.summary import Summary

if TYPE_CHECKING:
    from leafcurate.detectors.models.base import Detector


def require_training() -> None:
    require_extra("train", "torch", "torchvision", "ultralytics", "timm", "safetensors")
    CACHE.mkdir(parents=True, exist_ok=True)


def train(
    data: Dataset | AnyPath,
    model: str,
    out: AnyPath,
    *,
    epochs: int | None = None,
    minutes: float | None = None,
    imgsz: int | None = None,
    batch: int | None = None,
    fold: int | None = None,
    seed: int = 0,
    device: str | None = None,
    pretrained: bool = True,
    augment: bool = True,
    switches: Mapping[str, Any] | None = None,
) -> Summary:
    """Train `bsmamba`, `aslvn` or a stock YOLO on a dataset, an export, or anything that `merge` reads."""
    options = TrainOptions(
        model=model, epochs=epochs, minutes=minutes, imgsz=imgsz, batch=batch, fold=fold, seed=seed, device=device,
        pretrained=pretrained, augment=augment, switches=dict(switches or {}),
    )  # fmt: skip
    return train_with(data.path if isinstance(data, Dataset) else Path(data), Path(out), options)


def train_with(data: Path, run: Path, options: TrainOptions) -> Summary:
    options.check()
    require_training()
    if not data.exists():
        raise FileError(data, "no such dataset, folder or archive")
    check_run_is_free(run)
    existed = run.exists()
    run.mkdir(parents=True, exist_ok=True)
    try:
        with open_training_data(data, options.fold, scratch=run) as training_data:
            from leafcurate.detectors.training import fit

            return fit(training_data, options, run)
    finally:
        if not existed and not any(run.iterdir()):
            run.rmdir()


def load_detector(run: AnyPath) -> "Detector":
    """A run's best model, as a torch module in eval mode on the CPU."""
    require_training()
    from leafcurate.detectors import run_folder

    return run_folder.load(Path(run))
