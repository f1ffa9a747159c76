"""`eval`: models side by side, on photos that none of them has learned from."""

import statistics
import time
from itertools import chain
from pathlib import Path

from msgspec.structs import replace

from leafcurate.curation.examples.splits import Example
from leafcurate.curation.examples.training_data import TrainingData, open_scoring_data
from leafcurate.detectors.config import ModelConfig
from leafcurate.detectors.evaluation import report
from leafcurate.detectors.evaluation.figures import measure
from leafcurate.detectors.evaluation.foreign_predictions import read_predictions
from leafcurate.detectors.evaluation.held_out import unseen_examples
from leafcurate.detectors.evaluation.report import Evaluated
from leafcurate.detectors.evaluation.subsets import kind_of, subsets_of, unscored_notes
from leafcurate.detectors.inference.detections import Network, batch_of, detect
from leafcurate.detectors.inference.networks import load_network
from leafcurate.detectors.run_record import (
    DataRecord,
    check_is_model,
    data_of,
    data_record,
    fold_runs,
    is_onnx,
    weights_of,
)
from leafcurate.schemas.errors import CurateError, FileError, UsageError, require_extra
from leafcurate.schemas.records import Split
from leafcurate.schemas.summary import Summary

_TIMINGS = 15


def evaluate_into(
    out: Path,
    models: list[Path],
    data: Path | None,
    split: str | None = None,
    confidence: float | None = None,
    sensors: bool = True,
    device: str | None = None,
) -> Summary:
    """`device` is for runs and weights files. ONNX files run on the CPU."""
    if split not in (None, "val", "test"):
        raise UsageError(f"part '{split}' must be val or test")
    require_extra("onnx", "matplotlib")
    by_fold = _by_fold(models)
    ours = [model for members in by_fold.values() for model in members.values() if not _is_predictions(model)]
    if not ours and not data:
        raise UsageError("a predictions file needs --data: the export that it was made on")
    data = data_of((ours or models)[0], data)
    evaluated, notes = [], list[str]()
    for fold, members in by_fold.items():
        with open_scoring_data(data, fold) as opened:
            scored_on, examples, own_notes = _held_out(data, opened, split, list(map(_record_of, members.values())))
            notes += own_notes
            examples = examples if sensors else [replace(example, sensors=[]) for example in examples]
            for name, model in members.items():
                evaluated.append(_evaluate(name, model, data, opened, scored_on, examples, confidence, device))
                evaluated[-1].fold = fold if len(by_fold) > 1 else None
    return report.write(out, data, evaluated, list(dict.fromkeys(notes)))


def _by_fold(models: list[Path]) -> dict[int | None, dict[str, Path]]:
    """The models to score on each fold, by name. One that belongs to no fold is scored on each."""
    members = {name: fold_runs(model) or [model] for name, model in zip(_names(models), models, strict=True)}
    for member in chain.from_iterable(members.values()):
        if not _is_predictions(member):
            check_is_model(member)
    folds = {name: {_record_of(member).fold: member for member in own} for name, own in members.items()}
    stated = {tuple(own) for own in folds.values()} - {(None,)}
    if len(stated) > 1:
        raise CurateError("these models are of different folds, so no photos are held out from all: score them apart")
    return {
        fold: {name: own.get(fold) or own[None] for name, own in folds.items()} for fold in next(iter(stated), [None])
    }


def _is_predictions(model: Path) -> bool:
    return model.suffix.lower() == ".json"


def _record_of(model: Path) -> DataRecord:
    return DataRecord() if _is_predictions(model) else data_record(model)


def _names(models: list[Path]) -> list[str]:
    if len({model.resolve() for model in models}) < len(models) or not models:
        raise UsageError("name each model once, and at least one")
    short = [model.resolve().name for model in models]
    return short if len(set(short)) == len(short) else list(map(str, models))


def _held_out(
    data: Path, opened: TrainingData, asked: str | None, records: list[DataRecord]
) -> tuple[Split, list[Example], list[str]]:
    """The split to score, its photos that no model has seen, and notes for the user."""
    has_test = bool(subsets_of(opened.splits["test"]))
    split: Split = "val" if asked == "val" or (asked is None and not has_test and opened.splits["val"]) else "test"
    offered = opened.splits[split]
    if split == "val" and not offered:  # data with no split of its own
        validated = {image_id for record in records for image_id in record.val}
        offered = [own for own in opened.splits["test"] if not validated.isdisjoint(opened.contexts[own.id].ids)]
    examples, notes = unseen_examples(offered, split, opened, [r for record in records for r in record.with_earlier()])
    if offered and not examples:
        raise FileError(data, f"the models have seen all {len(offered)} photos in its {split} split, or their copies")
    notes += unscored_notes(examples)
    if not subsets_of(examples):
        raise FileError(data, ". ".join([f"has no boxes in {split} to score against", *notes]))
    if split == "val":
        notes.append("val chose the weights and the confidence, so these scores are a little high")
    own_records = [record for record in records if record.path == str(data.resolve())]
    revisions = {record.revision for record in own_records if record.revision} - {opened.revision}
    if opened.revision and revisions:
        notes.append(f"The dataset is at revision {opened.revision}; training read revision {min(revisions)}")
    return split, [example for example in examples if kind_of(example)], notes


def _evaluate(
    name: str,
    model: Path,
    data: Path,
    opened: TrainingData,
    split: Split,
    examples: list[Example],
    confidence: float | None,
    device: str | None,
) -> Evaluated:
    device = None if is_onnx(model) else device
    network = None if _is_predictions(model) else load_network(model, device=device, as_torch=True)  # for heat maps
    # Timed twice, some seconds apart: another program's burst of work can last through one timing.
    first_ms = latency(network, examples[0]) if network else 0
    if network:
        config, found = network.config, list(detect(network, examples, f"Scoring {name}"))
    else:
        classes, found = read_predictions(model, data, split, examples, opened.contexts)
        config = ModelConfig(model="", classes=classes)
    if {item.label for example in examples for item in example.objects}.isdisjoint(config.classes):
        raise FileError(model, f"knows none of the classes in {data}: its own are {', '.join(config.classes[:5])}")
    config.confidence = config.confidence if confidence is None else confidence
    result = Evaluated(name, model, split, config, measure(config, examples, found, opened.contexts))
    if network:
        result.parameters, result.runtime = network.parameters, network.runtime
        result.ms = min(first_ms, latency(network, examples[0]))
        result.megabytes = weights_of(model).stat().st_size / 1e6
        result.untracked = not data_record(model).train
        if not is_onnx(model):
            from leafcurate.detectors.evaluation.heat_maps import heat_maps

            result.heat_maps = heat_maps(network, examples, found)
    return result


def latency(network: Network, example: Example) -> float:
    """Median milliseconds for one image, without decoding the file or suppressing overlaps."""
    inputs, seconds = batch_of(network.config, [example]), []
    for _ in range(_TIMINGS):
        started = time.perf_counter()
        network(*inputs)
        seconds.append(time.perf_counter() - started)
    return 1000 * statistics.median(seconds)
