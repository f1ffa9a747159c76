"""What a run's folder says of the run, read without torch."""

import csv
import io
import logging
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from leafcurate.files.atomic import write_atomically
from leafcurate.files.content_id import content_id
from leafcurate.files.text import read_json
from leafcurate.schemas.errors import FileError

WEIGHTS = "best.safetensors"
ONNX_COPY = "best.onnx"  # of the weights, for predicting without torch
CONFIG = "config.json"
METRICS = "metrics.json"
HISTORY = "results.csv"
_SPARE_HISTORY = "results-latest.csv"
DATA_RECORD = "data.json"

_log = logging.getLogger(__name__)


class DataRecord(Struct, kw_only=True):
    """The data that a model was trained on, so that it is never tested on it."""

    path: str | None = None
    revision: int | None = None
    fold: int | None = None
    train: list[str] = []
    val: list[str] = []
    earlier: list["DataRecord"] = []  # of the runs that it was fine-tuned from

    def with_earlier(self) -> list["DataRecord"]:
        return [self, *self.earlier]


def write_history(run: Path, rows: list[dict[str, float]]) -> None:
    """Windows refuses to replace a file that Excel has open, which is no reason to stop training."""
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(name for row in rows for name in row)))
    writer.writeheader()
    writer.writerows({name: f"{value:.6g}" for name, value in row.items()} for row in rows)
    table, spare = text.getvalue().encode(), run / _SPARE_HISTORY
    try:
        write_atomically(run / HISTORY, table)
    except PermissionError:
        if not spare.exists():
            _log.warning("%s is open in another program. Until it is closed, the rows go to %s", run / HISTORY, spare)
        with suppress(PermissionError):
            write_atomically(spare, table)
    else:
        with suppress(PermissionError):
            spare.unlink(missing_ok=True)


def is_onnx(model: Path) -> bool:
    return model.suffix.lower() == ".onnx"


def is_weights_file(model: Path) -> bool:
    return model.suffix.lower() == ".safetensors"


def as_run(model: Path) -> Path:
    """A run's own weights file stands for its folder. Any other path stays as it is."""
    return model.parent if model.name == WEIGHTS and (model.parent / CONFIG).is_file() else model


def weights_of(model: Path) -> Path:
    return model if is_onnx(model) or is_weights_file(model) else model / WEIGHTS


def weights_checksum(model: Path) -> str:
    return content_id(weights_of(model).read_bytes())


def data_record(model: Path) -> DataRecord:
    """Empty for a weights file that has left its run."""
    file = (model.parent if is_onnx(model) else as_run(model)) / DATA_RECORD
    return read_json(file, DataRecord) if file.is_file() else DataRecord()


def data_of(model: Path, stated: Path | None) -> Path:
    if stated:
        return stated
    recorded = data_record(model).path
    if not recorded:
        raise FileError(model, "does not say where its data is: use --data")
    if not Path(recorded).exists():
        raise FileError(model, f"its data is no longer at {recorded}: use --data")
    return Path(recorded)


def fold_runs(run: Path) -> list[Path]:
    """The runs inside one made with `--fold all`, in order."""
    folders = [folder for folder in run.glob("fold-*") if folder.is_dir()]
    return sorted(folders, key=lambda folder: (len(folder.name), folder.name))


def check_is_model(model: Path) -> None:
    folds = fold_runs(model)
    if folds:
        raise FileError(model, f"holds a run for each fold: name one, such as {folds[0]}")
    if weights_of(model).is_file():
        return
    if model.is_dir():
        cause = f"has no {WEIGHTS}"
    elif model.exists():
        cause = f"is not a run's folder, its {WEIGHTS} or an ONNX file"
    else:
        cause = "no such model"
    raise FileError(model, f"{cause}; `curate train` makes one")
