"""`compress`: a pruned model, a distilled student, their ONNX and int8 files, and one table against the teacher."""

import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from leafcurate.curation.examples.mix import Mix
from leafcurate.curation.examples.training_data import open_training_data
from leafcurate.detectors import require_training
from leafcurate.detectors.config import INHERITED, ModelConfig, TrainOptions
from leafcurate.detectors.evaluation.comparison import evaluate_into
from leafcurate.detectors.models.registry import BACKBONE, MODELS
from leafcurate.detectors.run_record import CONFIG, DATA_RECORD, METRICS, as_run, check_is_model, data_of, data_record
from leafcurate.detectors.training.job import Compression, StartingPoint
from leafcurate.detectors.training.metrics import Metrics
from leafcurate.detectors.training.runs import train_once
from leafcurate.files.text import read_json, write_json
from leafcurate.schemas.errors import FileError, UsageError
from leafcurate.schemas.folders import check_is_free
from leafcurate.schemas.summary import Summary

if TYPE_CHECKING:
    from leafcurate.detectors.models.base import Detector

_SPARSITY = 2e-4
_SPARSE_SHARE = 0.15  # of the budget, before the cut
_PRUNED_SHARE = 0.5  # and after it
_MOST_PRUNED = 0.9


class CompressOptions(Struct, kw_only=True):
    data: Path | None
    out: Path | None
    epochs: int | None
    minutes: float | None
    prune: float
    train: bool
    alone: bool
    pretrained: bool
    device: str | None
    resume: bool


def compress(run: Path, options: CompressOptions) -> Summary:
    check_is_model(run)
    run = as_run(run)
    if not run.is_dir():
        raise FileError(run, "is a file on its own: name the run that it came from")
    config, out = read_json(run / CONFIG, ModelConfig), options.out or run / "compressed"
    compressible = [name for name, model in MODELS.items() if "small" in model.switches.__struct_fields__]
    if config.model not in compressible:
        raise FileError(run, f"holds {config.model}; only {' and '.join(compressible)} can be compressed")
    if not 0 <= options.prune <= _MOST_PRUNED:
        raise UsageError(f"prune must be from 0 to {_MOST_PRUNED}")
    record, data = data_record(run), data_of(run, options.data)
    training = TrainOptions(
        model=config.model, epochs=options.epochs, minutes=options.minutes, imgsz=config.imgsz, fold=record.fold,
        device=options.device, pretrained=options.pretrained, switches=config.switches, mix=_mix_of(run),
    )  # fmt: skip
    training.check()
    require_training()
    if not (options.resume and (out / DATA_RECORD).is_file()):
        check_is_free(out, "add --resume to go on with it, or " if (out / DATA_RECORD).is_file() else "")
    with open_training_data(data, record.fold, None, record.revision) as opened:
        strangers = record.train and {example.id for example in opened.splits["train"]} - set(record.train)
        if strangers or opened.classes != config.classes:
            raise FileError(data, f"is not the data that {run} was trained on: its classes or splits differ")
        out.mkdir(parents=True, exist_ok=True)
        write_json(out / DATA_RECORD, replace(record, path=str(data.resolve())))
        runs = {"teacher": run} | (_train_smaller(run, data, out, training, options) if options.train else {})
        from leafcurate.detectors import run_folder
        from leafcurate.detectors.compression.onnx_export import export_onnx, quantise

        files = [out / f"{name}.onnx" for name in runs]
        for file, folder in zip(files, runs.values(), strict=True):
            export_onnx(run_folder.load(folder), file)
        smallest = "student" if options.train else "teacher"
        files.append(out / f"{smallest}-int8.onnx")
        quantise(out / f"{smallest}.onnx", files[-1], opened.splits["train"])
    shutil.rmtree(out / "eval", ignore_errors=True)
    evaluated = evaluate_into(out / "eval", files, data)
    columns = ("M params", "MB", "ms", "mAP50", "mAP50-95", "accuracy", "mAP50 gain")
    table = {name: {column: row[column] for column in columns} for name, row in evaluated.table.items()}
    teacher_ms = float(next(iter(table.values()))["ms"])
    for row in table.values():
        row["speed-up"] = round(teacher_ms / float(row["ms"]), 2)
    next_command = ["curate", "predict", str(out / f"{smallest}.onnx"), "PHOTOS"]
    return Summary(title=f"Compressed {run} into {out}", table=table, notes=evaluated.notes, next_command=next_command)


def _mix_of(run: Path) -> Mix:
    return read_json(run / METRICS, Metrics).options.mix if (run / METRICS).is_file() else {}


def _train_smaller(
    run: Path, data: Path, out: Path, training: TrainOptions, options: CompressOptions
) -> dict[str, Path]:
    distilled, record, runs = Compression(teacher=str(run.resolve())), data_record(run), {}

    def train(name: str, first: Callable[[], "Detector"], losses: Compression | None, share: float = 1) -> Path:
        start = StartingPoint(lambda _: first(), record.earlier, losses, share)
        train_once(data, out / name, training, record.revision, start)
        return out / name

    if options.prune:
        if not (out / "pruned" / METRICS).exists():
            train("sparse", partial(_trained, run), replace(distilled, sparsity=_SPARSITY), _SPARSE_SHARE)
        runs["pruned"] = train("pruned", partial(_trained, out / "sparse", options.prune), distilled, _PRUNED_SHARE)
        shutil.rmtree(out / "sparse", ignore_errors=True)
    student = partial(_student, run, options.pretrained)
    if options.alone:
        runs["student-alone"] = train("student-alone", partial(student, inherits=False), None)
    return runs | {"student": train("student", partial(student, inherits=True), distilled)}


def _trained(run: Path, cut: float = 0) -> "Detector":
    from leafcurate.detectors import run_folder
    from leafcurate.detectors.compression.pruning import prune

    model = run_folder.load(run)
    model.start = f"the weights of {run.name}"
    if cut:
        prune(model, cut)
    return model


def _student(run: Path, pretrained: bool, inherits: bool) -> "Detector":
    """A short distillation cannot teach a backbone what the teacher's has learned, so that is copied where it fits."""
    from leafcurate.detectors.models.build import build

    teacher = _trained(run)
    backbone = teacher.config.switches.get("backbone")
    switches = teacher.config.switches | {"small": True, "backbone": backbone and BACKBONE}
    inherits = inherits and str(backbone).removeprefix("timm/") in (BACKBONE, BACKBONE.partition(".")[0])
    student = build(replace(teacher.config, switches=switches, pruned=False), pretrained=pretrained and not inherits)
    if inherits:
        student.model[0].load_state_dict(teacher.model[0].state_dict())
        student.start = f"{INHERITED} of {run.name}"
    return student
