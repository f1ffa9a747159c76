"""One training run: choose what the user left open, train, and score the best epoch."""

import statistics
import sys
import time
from collections import defaultdict
from importlib.metadata import version
from pathlib import Path

import torch
from msgspec.structs import asdict, replace

from leafcurate.augment.geometry import Flip, Zoom
from leafcurate.augment.recipe import Recipe
from leafcurate.augment.tone import Brightness
from leafcurate.converters.text import write_json
from leafcurate.curation.parts import Example
from leafcurate.curation.pool import progress_bar
from leafcurate.curation.training_data import TrainingData
from leafcurate.detectors import run_folder
from leafcurate.detectors.batches import Draws, Examples, loader
from leafcurate.detectors.config import ModelConfig, Sensor, TrainOptions
from leafcurate.detectors.models.base import Detector
from leafcurate.detectors.models.build import build
from leafcurate.detectors.scoring import Detections, Score, detect, score
from leafcurate.detectors.trainer import Schedule, Trainer
from leafcurate.schemas.errors import CurateError
from leafcurate.schemas.summary import Summary

METRICS = "metrics.json"
_EPOCHS = 100
_CPU_MINUTES = 30
_LOG_SECONDS = 60
# For data with no recipe. Each image is drawn once an epoch, in its original's place.
_LIGHT = Recipe(name="light", growth=2, steps=[Flip(p=0.5), Zoom(p=0.7), Brightness(p=0.7)])


def fit(data: TrainingData, options: TrainOptions, run: Path) -> Summary:
    started, device = time.perf_counter(), _device(options.device)
    train, recipe = data.parts["train"], _recipe(data, options)
    config = ModelConfig(
        model=options.model,
        classes=data.classes,
        imgsz=options.imgsz or (320 if device == "cpu" else 640),
        switches=options.switches,
        sensors=_sensors(train) if options.model == "aslvn" else [],
    )
    draws = Draws(train, recipe, originals=not recipe or data.recipe is not None, seed=options.seed)
    schedule = Schedule(
        epochs=options.epochs or _EPOCHS,
        minutes=options.minutes or (_CPU_MINUTES if device == "cpu" and not options.epochs else None),
        batch=options.batch or min(16, max(len(draws) // 4, 2)),
        seed=options.seed,
        device=device,
    )
    torch.manual_seed(options.seed)
    detector = build(config, pretrained=options.pretrained)
    limit = f" or {schedule.minutes:g} minutes" if schedule.minutes else ""
    plan = f"{len(draws)} images an epoch at {config.imgsz} px on {device}, for {schedule.epochs} epochs{limit}"
    print(f"Training {config.model} from {detector.start}: {plan}", file=sys.stderr)
    trainer = _train(
        detector, Examples(train, config, recipe), draws, Examples(data.parts["val"], config), schedule, run
    )
    best = run_folder.load(run).to(trainer.device)
    scores = _scores(best, data, trainer.best_detections, schedule.batch)
    scored_on = next(iter(scores))
    metrics = {
        "model": config.model,
        "parameters": sum(parameter.numel() for parameter in best.parameters()),
        "map50": scores[scored_on].map50,
        "map50_95": scores[scored_on].map50_95,
        "scored_on": scored_on,
        "scores": scores,
        "start": detector.start,
        "recipe": recipe and recipe.to_dict(),
        "schedule": asdict(schedule),
        "best_epoch": trainer.best_epoch,
        "epochs_run": round(trainer.steps / len(trainer.train_loader), 2),
        "seconds": round(time.perf_counter() - started, 1),
        "dataset_revision": data.revision,
        "fold": options.fold,
        "notes": data.notes,
        "versions": {name: version(name) for name in ("leafcurate", "torch", "timm")},
    }
    write_json(run / METRICS, metrics, indent=2)
    return Summary(
        title=f"Trained {config.model} into {run}",
        table={
            name: {key: round(value, 3) for key, value in asdict(result).items()} for name, result in scores.items()
        },
        notes=[
            f"{metrics['parameters']:,} parameters, from {detector.start}",
            f"Kept epoch {trainer.best_epoch} of {metrics['epochs_run']:g}, the best on {scored_on}",
            *data.notes,
            f"Weights: {run / run_folder.WEIGHTS}; scores: {run / METRICS}",
        ],
    )


def _device(asked: str | None) -> str:
    found = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    found += ["mps", "cpu"] if torch.backends.mps.is_available() else ["cpu"]
    device = "cuda:0" if asked == "cuda" else asked or found[0]
    if device not in found:
        raise CurateError(f"there is no device {asked}; this machine has {', '.join(found)}")
    return device


def _recipe(data: TrainingData, options: TrainOptions) -> Recipe | None:
    if not options.augment or data.augmented or data.fit_check:
        return None
    recipe = data.recipe or _LIGHT
    return replace(recipe, seed=recipe.seed + options.seed)


def _sensors(train: list[Example]) -> list[Sensor]:
    values = defaultdict(list)
    for reading in (reading for example in train for reading in example.sensors):
        values[reading.name].append(reading.value)
    return [
        Sensor(name, statistics.fmean(seen), statistics.pstdev(seen) or 1.0) for name, seen in sorted(values.items())
    ]


def _train(detector: Detector, train: Examples, draws: Draws, val: Examples, schedule: Schedule, run: Path) -> Trainer:
    with progress_bar(counted=False) as bar:
        task, logged = bar.add_task("Training", total=1), time.monotonic()

        def show(progress: float, epoch: int, latest: Score | None) -> None:
            nonlocal logged
            text = f"Epoch {epoch}" + (f", val mAP50 {latest.map50:.3f}" if latest else "")
            bar.update(task, completed=progress, description=text)
            if bar.disable and time.monotonic() - logged > _LOG_SECONDS:  # a log file gets lines in place of a bar
                print(f"{progress:.0%} {text}", file=sys.stderr)
                logged = time.monotonic()

        trainer = Trainer(detector, train, draws, val, schedule, run, show)
        trainer.train()
    return trainer


def _scores(model: Detector, data: TrainingData, on_val: list[Detections], batch: int) -> dict[str, Score]:
    """Automatic boxes are easy, so where a part mixes them with drawn ones, the drawn are also scored alone."""
    scores = {}
    for split in ("val", "test"):
        examples = data.parts[split]
        if not any(example.objects for example in examples):
            continue
        name = "train" if data.fit_check else split
        found = on_val if split == "val" else detect(model, loader(Examples(examples, model.config), batch, workers=0))
        scores[name] = score(data.classes, examples, found)
        drawn = [index for index, e in enumerate(examples) if all(item.provenance != "auto" for item in e.objects)]
        if len(drawn) < len(examples) and any(examples[index].objects for index in drawn):
            scores[f"{name}_drawn"] = score(data.classes, [examples[i] for i in drawn], [found[i] for i in drawn])
    return scores
