"""What a run's folder says of the run, read without torch."""

from pathlib import Path

from msgspec import Struct

from leafcurate.files.text import read_json
from leafcurate.schemas.errors import FileError

WEIGHTS = "best.safetensors"
CONFIG = "config.json"
METRICS = "metrics.json"
HISTORY = "results.csv"
SEEN = "data.json"


class Seen(Struct, kw_only=True):
    """The data that a model was trained on, so that it is never tested on it."""

    path: str | None = None
    revision: int | None = None
    fold: int | None = None
    train: list[str] = []
    val: list[str] = []


def is_onnx(model: Path) -> bool:
    return model.suffix.lower() == ".onnx"


def seen_by(model: Path) -> Seen:
    file = (model.parent if is_onnx(model) else model) / SEEN
    return read_json(file, Seen) if file.is_file() else Seen()


def data_of(model: Path, stated: Path | None) -> Path:
    recorded = seen_by(model).path
    if not stated and not (recorded and Path(recorded).exists()):
        raise FileError(
            model,
            (f"its data is no longer at {recorded}" if recorded else "does not say where its data is") + ": use --data",
        )
    return stated or Path(recorded or "")


def fold_runs(run: Path) -> list[Path]:
    """The runs inside one made with `--fold all`, in order."""
    return sorted((folder for folder in run.glob("fold-*") if folder.is_dir()), key=lambda f: (len(f.name), f.name))


def check_is_model(run: Path) -> None:
    if is_onnx(run) and run.is_file():
        return
    if folds := fold_runs(run):
        raise FileError(run, f"holds a run for each fold: name one, such as {folds[0]}")
    if not (run / WEIGHTS).is_file():
        cause = (
            f"has no {WEIGHTS}"
            if run.is_dir()
            else "is neither a run's folder nor an ONNX file"
            if run.exists()
            else "no such model"
        )
        raise FileError(run, f"{cause}; `curate train` makes one")
