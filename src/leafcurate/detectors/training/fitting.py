"""One training run: plan it or take it up again, train, and score the best epoch."""

import math
import statistics
import sys
from collections import defaultdict
from importlib.metadata import version
from pathlib import Path

import msgspec
import torch
from msgspec.structs import asdict, replace

from leafcurate.curation.examples.splits import Example
from leafcurate.curation.examples.training_data import TrainingData
from leafcurate.detectors import run_folder
from leafcurate.detectors.config import ModelConfig, Sensor, TrainOptions
from leafcurate.detectors.evaluation.scoring import Score, drawn_rows, match
from leafcurate.detectors.hardware import choose_device
from leafcurate.detectors.inference.detections import Detections, detect
from leafcurate.detectors.inference.torch_network import TorchNetwork
from leafcurate.detectors.models.build import build
from leafcurate.detectors.monitoring.progression import count_readings, learn_rates
from leafcurate.detectors.run_record import CONFIG, METRICS, SEEN, Seen
from leafcurate.detectors.training.job import (
    EXAMPLES,
    FIRST_WEIGHTS,
    JOB,
    OUTCOME,
    UNFINISHED,
    Job,
    Outcome,
    Start,
    digest_of,
)
from leafcurate.detectors.training.schedule import choose_imgsz, choose_recipe, choose_schedule
from leafcurate.detectors.training.trainer import Trainer, arguments
from leafcurate.files.atomic import write_atomically
from leafcurate.files.text import read_json, write_json
from leafcurate.schemas.errors import FileError
from leafcurate.schemas.records import STAGES

_PACKAGES = ("leafcurate", "torch", "timm", "ultralytics-opencv-headless", "pycocotools")


def fit(data: TrainingData, path: Path, options: TrainOptions, run: Path, start: Start | None) -> None:
    """Train into `run`. A job that is already there goes on."""
    work = run / UNFINISHED
    if not (work / JOB).exists():
        _plan(data, options, work, start)
    job = read_json(work / JOB, Job)
    if job.digest != digest_of(data):
        raise FileError(path, f"is not the data that {run} started on: its images, labels or parts differ")
    job.schedule.device = choose_device(options.device)
    write_json(work / JOB, job, whole=True)
    write_atomically(work / EXAMPLES, msgspec.msgpack.encode(data.splits))
    train, val = ([i for e in data.splits[split] for i in data.contexts[e.id].ids] for split in ("train", "val"))
    fold = options.fold if isinstance(options.fold, int) else None
    write_json(run / SEEN, Seen(path=str(path.resolve()), revision=data.revision, fold=fold, train=train, val=val))
    if not (work / OUTCOME).exists():
        schedule, limit = job.schedule, f" or {job.schedule.minutes:g} minutes" if job.schedule.minutes else ""
        plan = f"{len(data.splits['train'])} images at {job.config.imgsz} px on {schedule.device}"
        print(
            f"Training {job.config.model} from {job.start}: {plan}, for {schedule.epochs} epochs{limit}",
            file=sys.stderr,
        )
        Trainer(overrides=arguments(work)).train()
    _finish(data, job, read_json(work / OUTCOME, Outcome), run)


def _plan(data: TrainingData, options: TrainOptions, work: Path, start: Start | None) -> None:
    device, train, switches = choose_device(options.device), data.splits["train"], options.all_switches()
    config = ModelConfig(
        model=options.model,
        classes=data.classes,
        imgsz=choose_imgsz(options, device, train),
        switches=switches,
        sensors=_sensors(train) if switches.get("sensors") else [],
        stage_counts=_stage_counts(train),
        stage_classes=data.stage_classes,
    )
    torch.manual_seed(options.seed)
    detector = start.model() if start else build(config, pretrained=options.pretrained)
    recipe, originals = choose_recipe(options, data)
    draws = round(len(train) * (recipe.growth if recipe and originals else 1))
    schedule = choose_schedule(options, device, draws, detector.start)
    if start:
        minutes = schedule.minutes and schedule.minutes * start.share
        schedule = replace(schedule, epochs=math.ceil(schedule.epochs * start.share), minutes=minutes)
    job = Job(
        options=options, config=detector.config, schedule=schedule, recipe=recipe.to_dict() if recipe else None,
        originals=originals, start=detector.start, lesson=start.lesson if start else None,
        revision=data.revision, digest=digest_of(data),
    )  # fmt: skip
    work.mkdir(parents=True, exist_ok=True)
    run_folder.write_weights(detector, work / FIRST_WEIGHTS)
    write_json(work / JOB, job, whole=True)


def _sensors(train: list[Example]) -> list[Sensor]:
    values = defaultdict(list)
    for reading in (reading for example in train for reading in example.sensors):
        values[reading.name].append(reading.value)
    return [
        Sensor(name, statistics.fmean(seen), statistics.pstdev(seen) or 1.0) for name, seen in sorted(values.items())
    ]


def _stage_counts(train: list[Example]) -> dict[str, list[int]]:
    counts: dict[str, list[int]] = {}
    for item in (item for example in train for item in example.objects):
        if item.stage:
            counts.setdefault(item.label, [0] * len(STAGES))[STAGES.index(item.stage)] += 1
    return dict(sorted(counts.items()))


def _finish(data: TrainingData, job: Job, outcome: Outcome, run: Path) -> None:
    network = TorchNetwork(run_folder.load(run).to(job.schedule.device.partition(",")[0]))
    config, val, test = network.config, data.splits["val"], data.splits["test"]
    on_val = list(detect(network, val))
    config.confidence = match(config.classes, val, on_val).best_confidence()
    config.readings = count_readings(config, val, on_val)
    config.progressions = learn_rates(config, data.splits["train"], data.contexts)
    write_json(run / CONFIG, config, indent=2, whole=True)
    scored_on = "train" if data.fit_check else "val"
    scores = _scores(scored_on, config, val, on_val) | _scores("test", config, test, list(detect(network, test)))
    metrics = {
        "model": config.model,
        "parameters": network.parameters,
        "map50": scores[scored_on].map50,
        "map50_95": scores[scored_on].map50_95,
        "scored_on": scored_on,
        "scores": scores,
        "start": job.start,
        "options": job.options,
        "recipe": job.recipe,
        "schedule": job.schedule,
        **asdict(replace(outcome, seconds=round(outcome.seconds, 1))),
        "dataset_revision": data.revision,
        "fold": job.options.fold,
        "notes": data.notes,
        "versions": {name: version(name) for name in _PACKAGES},
    }
    write_json(run / METRICS, metrics, indent=2, whole=True)


def _scores(name: str, config: ModelConfig, examples: list[Example], found: list[Detections]) -> dict[str, Score]:
    """Automatic boxes are easy, so where a part mixes them with drawn ones, the drawn are also scored alone."""
    drawn = drawn_rows(examples)
    subsets = {name: list(range(len(examples)))} | ({f"{name}_drawn": drawn} if len(drawn) < len(examples) else {})
    return {
        subset: match(config.classes, [examples[row] for row in rows], [found[row] for row in rows]).score
        for subset, rows in subsets.items()
        if any(examples[row].objects for row in rows)
    }
