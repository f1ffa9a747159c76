"""One training run: plan it or take it up again, train, and score the best epoch."""

import logging
import math
import statistics
from collections import defaultdict
from pathlib import Path

import msgspec
import torch
from msgspec.structs import replace

from leafcurate.curation.examples.splits import Example
from leafcurate.curation.examples.stream import ExampleStream
from leafcurate.curation.examples.training_data import TrainingData
from leafcurate.detectors import run_folder
from leafcurate.detectors.config import ModelConfig, Sensor, TrainOptions
from leafcurate.detectors.evaluation.held_out import unseen_examples
from leafcurate.detectors.evaluation.scoring import match
from leafcurate.detectors.evaluation.subsets import unscored_notes
from leafcurate.detectors.hardware import choose_device, choose_loader_workers, choose_precision
from leafcurate.detectors.inference.detections import detect
from leafcurate.detectors.inference.torch_network import TorchNetwork
from leafcurate.detectors.inference.voting import context_weight
from leafcurate.detectors.libraries.host import ultralytics_contained
from leafcurate.detectors.models.build import build
from leafcurate.detectors.monitoring.progression import count_readings, learn_rates
from leafcurate.detectors.run_record import DATA_RECORD, METRICS, DataRecord
from leafcurate.detectors.training.job import (
    EXAMPLES,
    FIRST_WEIGHTS,
    JOB,
    OUTCOME,
    UNFINISHED,
    Job,
    JobExamples,
    Outcome,
    StartingPoint,
    digest_of,
)
from leafcurate.detectors.training.metrics import Metrics, ScoringPlan, plan_scoring, versions
from leafcurate.detectors.training.recovery import train_job
from leafcurate.detectors.training.schedule import choose_imgsz, choose_recipe, choose_schedule
from leafcurate.files.atomic import write_atomically
from leafcurate.files.text import read_json, write_json
from leafcurate.schemas.errors import FileError
from leafcurate.schemas.records import STAGES

_log = logging.getLogger(__name__)


def fit(data: TrainingData, path: Path, options: TrainOptions, run: Path, start: StartingPoint | None) -> None:
    """Train into `run`. A job that is already there goes on."""
    work, digest = run / UNFINISHED, digest_of(data)
    earlier = start.records if start else []
    record = DataRecord(
        path=str(path.resolve()), revision=data.revision, fold=options.one_fold,
        train=data.ids_in("train"), val=data.ids_in("val"), earlier=earlier,
    )  # fmt: skip
    held_out = dict(data.splits)
    if earlier and not data.fit_check:
        for split in ("val", "test"):
            held_out[split], notes = unseen_examples(data.splits[split], split, data, earlier)
            data.notes += notes
    if not all(own.train for own in earlier):
        data.notes.append("Nothing says what the first weights were trained on, so they are not checked for leaks")
    with ultralytics_contained():
        job = read_json(work / JOB, Job) if (work / JOB).exists() else _plan(data, options, work, start, digest)
        if job.digest != digest:
            raise FileError(path, f"is not the data that {run} started on: its images, labels or splits differ")
        scoring = plan_scoring(path, held_out, job.schedule.minutes, data.fit_check)
        job.schedule.device = choose_device(options.device)
        precision = "float32" if options.model.startswith("rtdetr") else options.precision  # see RtDetr.loss
        job.schedule.precision = choose_precision(job.schedule.device, precision)
        job.schedule.workers = choose_loader_workers(job.schedule.device, options.workers)
        write_json(work / JOB, job, whole=True)
        scored_at_end = {example.id for examples in scoring.entries.values() for example in examples}
        examples = JobExamples(data.splits["train"], scoring.entries[scoring.chosen_on], len(scored_at_end))
        write_atomically(work / EXAMPLES, msgspec.msgpack.encode(examples))
        write_json(run / DATA_RECORD, record, whole=True)
        if not (work / OUTCOME).exists():
            _announce(job, len(examples.train))
            train_job(work)
            job = read_json(work / JOB, Job)  # its batch or precision may have had to change
        _finish(data, job, scoring, read_json(work / OUTCOME, Outcome), run)


def _announce(job: Job, images: int) -> None:
    schedule = job.schedule
    limit = f" or {schedule.minutes:g} minutes" if schedule.minutes else ""
    machine = f"{schedule.device} in {schedule.precision}"
    plan = f"{images:,} images at {job.config.imgsz} px on {machine}, for {schedule.epochs} epochs{limit}"
    _log.info("Training %s from %s: %s", job.config.model, job.start, plan)


def _plan(data: TrainingData, options: TrainOptions, work: Path, start: StartingPoint | None, digest: str) -> Job:
    device, train, switches = choose_device(options.device), data.splits["train"], options.all_switches()
    recipe = choose_recipe(options, data)
    mix = options.mix or data.mix
    stream = ExampleStream(train, recipe, mix)
    one_epoch = [train[draw.row] for draw in stream.epoch(0)]
    config = ModelConfig(
        model=options.model,
        classes=data.classes,
        imgsz=choose_imgsz(options, device, one_epoch),
        switches=switches,
        sensors=_sensors(train) if switches.get("sensors") else [],
        tile=data.tile,
        context_weight=context_weight(example.objects for example in train),
        stage_counts=_stage_counts(train),
        stage_classes=data.stage_classes,
    )
    torch.manual_seed(options.seed)
    detector = start.model(config) if start else build(config, pretrained=options.pretrained)
    schedule = choose_schedule(options, device, len(one_epoch), detector.start)
    if start:
        minutes = schedule.minutes and schedule.minutes * start.share
        schedule = replace(schedule, epochs=math.ceil(schedule.epochs * start.share), minutes=minutes)
    run_folder.write_weights(detector, work / FIRST_WEIGHTS)
    return Job(
        options=options, config=detector.config, schedule=schedule, recipe=recipe.to_dict() if recipe else None,
        mix=mix, start=detector.start, compression=start.compression if start else None,
        revision=data.revision, digest=digest,
    )  # fmt: skip


def _sensors(train: list[Example]) -> list[Sensor]:
    values = defaultdict(list)
    for example in train:
        for reading in example.sensors:
            values[reading.name].append(reading.value)
    return [Sensor(name, statistics.fmean(own), statistics.pstdev(own) or 1.0) for name, own in sorted(values.items())]


def _stage_counts(train: list[Example]) -> dict[str, list[int]]:
    counts: dict[str, list[int]] = {}
    for example in train:
        for item in example.objects:
            if item.stage:
                counts.setdefault(item.label, [0] * len(STAGES))[STAGES.index(item.stage)] += 1
    return dict(sorted(counts.items()))


def _finish(data: TrainingData, job: Job, scoring: ScoringPlan, outcome: Outcome, run: Path) -> None:
    """Choose the confidence on val, learn what `monitor` needs, and score the best weights."""
    network = TorchNetwork(run_folder.load(run).to(job.schedule.device.partition(",")[0]))
    config = network.config
    photos = {example.id: example for examples in scoring.entries.values() for example in examples}
    found = dict(zip(photos, detect(network, list(photos.values()), "Scoring"), strict=True))
    matches = {
        name: match(config.classes, examples, [found[example.id] for example in examples])
        for name, examples in scoring.entries.items()
    }
    val = scoring.entries[scoring.chosen_on]
    config.confidence = matches[scoring.chosen_on].best_confidence()
    config.readings = count_readings(config, val, [found[example.id] for example in val])
    config.progressions = learn_rates(config, data.splits["train"], data.contexts)
    run_folder.save(network.detector, run)
    stream, headline = job.stream_of(data.splits["train"]), matches[scoring.headline].score
    notes = [stream.describe(), *scoring.notes, *unscored_notes(data.splits["val"] + data.splits["test"]), *data.notes]
    metrics = Metrics(
        model=config.model,
        parameters=network.parameters,
        map50=headline.map50,
        map50_95=headline.map50_95,
        scored_on=scoring.headline,
        photos=scoring.photos,
        chosen_on=scoring.chosen_on,
        scores={name: own.score for name, own in matches.items()},
        start=job.start,
        options=job.options,
        recipe=job.recipe,
        mix=stream.shares(),
        schedule=job.schedule,
        best_epoch=outcome.best_epoch,
        epochs_run=outcome.epochs_run,
        seconds=round(outcome.seconds, 1),
        dataset_revision=data.revision,
        fold=job.options.fold,
        notes=list(dict.fromkeys(filter(None, notes + job.notes))),
        versions=versions(),
    )
    write_json(run / METRICS, metrics, indent=2, whole=True)
