"""`train`: one run or one for each fold, new or resumed, and what came of it."""

import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from msgspec.structs import asdict, replace

from leafcurate.curation.examples.training_data import open_training_data
from leafcurate.curation.opening import SCRATCH_PREFIX
from leafcurate.curation.store import Store, is_dataset
from leafcurate.curation.store.locks import take_lock
from leafcurate.detectors import require_training
from leafcurate.detectors.config import ALL_FOLDS, TrainOptions
from leafcurate.detectors.evaluation.folds import over_folds, usual_kind
from leafcurate.detectors.evaluation.scoring import EVALUATOR
from leafcurate.detectors.evaluation.subsets import DESCRIPTIONS
from leafcurate.detectors.run_record import METRICS, ONNX_COPY, WEIGHTS, check_is_model, data_record, fold_runs, is_onnx
from leafcurate.detectors.training.job import JOB, UNFINISHED, Job, StartingPoint
from leafcurate.detectors.training.metrics import Metrics
from leafcurate.files.shell import command_line
from leafcurate.files.text import read_json, write_json
from leafcurate.schemas.errors import FileError, UsageError
from leafcurate.schemas.folders import check_is_free
from leafcurate.schemas.summary import Summary

_LEAST_IMAGES_FOR_ONNX = 1000  # a shorter run is a trial, which the export's few seconds would slow

_log = logging.getLogger(__name__)


def check_run(run: Path, options: TrainOptions) -> None:
    options.check()
    require_training()
    unfinished = any((folder / UNFINISHED).is_dir() for folder in (run, *fold_runs(run)))
    if not (options.resume and (unfinished or fold_runs(run) or (run / METRICS).is_file())):
        check_is_free(run, "add --resume to go on with it, or " if unfinished else "")


def train_with(data: Path, run: Path, options: TrainOptions) -> Summary:
    start = None
    if options.from_run:
        options, start = _fine_tuning(Path(options.from_run), options)
    check_run(run, options)
    if options.fold != ALL_FOLDS:
        metrics = train_once(data, run, options, start=start)
        images_seen = metrics.epochs_run * len(data_record(run).train)
        if images_seen >= _LEAST_IMAGES_FOR_ONNX and not (run / ONNX_COPY).exists():
            from leafcurate.detectors.compression.onnx_export import add_onnx_copy

            add_onnx_copy(run)
        return _summarise(run, metrics)
    plan = Store(data).head().settings.split if is_dataset(data) else None
    if not plan or not plan.folds:
        command = command_line("curate", "split", data, "--folds", 5)
        raise UsageError(f"--fold all needs a dataset split into folds: `{command}`")
    # Every fold reads one revision, whatever happens to the dataset in the hours between them.
    revision = data_record(run / "fold-1").revision or Store(data).head().number
    try:
        numbers = range(1, plan.folds + 1)
        folds = [train_once(data, run / f"fold-{k}", replace(options, fold=k), revision, start) for k in numbers]
    finally:
        with suppress(OSError):
            run.rmdir()  # only if nothing came of it
    return _summarise_folds(run, folds)


def _fine_tuning(earlier: Path, options: TrainOptions) -> tuple[TrainOptions, StartingPoint]:
    """The options with the earlier run's model, switches and image size filled in."""
    check_is_model(earlier)
    if is_onnx(earlier):
        raise FileError(earlier, "an ONNX file cannot be trained: name the run that it came from")
    require_training()
    from leafcurate.detectors.run_folder import read_config
    from leafcurate.detectors.training.fine_tuning import continued

    config = read_config(earlier)
    if config.pruned:
        raise FileError(earlier, "is pruned: fine-tune the run that it came from, and compress the result")
    if options.model not in ("", config.model):
        raise UsageError(f"{earlier} holds {config.model}, not {options.model}: leave out --model")
    options = replace(
        options, model=config.model, switches=config.switches | options.switches,
        imgsz=options.imgsz or config.imgsz, from_run=str(earlier.resolve()),
    )  # fmt: skip
    if options.all_switches() != config.switches:
        raise UsageError(f"a run goes on with its own switches and backbone. Those of {earlier}: {config.switches}")
    record = data_record(earlier)
    return options, StartingPoint(partial(continued, earlier), [replace(record, earlier=[]), *record.earlier])


def train_once(
    data: Path, run: Path, options: TrainOptions, revision: int | None = None, start: StartingPoint | None = None
) -> Metrics:
    work = run / UNFINISHED
    if (run / METRICS).is_file():
        finished = read_json(run / METRICS, Metrics)
        _check_same_options(run, finished.options, options)
        shutil.rmtree(work, ignore_errors=True)
        return finished
    with _claimed(run):
        if (work / JOB).is_file():
            job = read_json(work / JOB, Job)
            _check_same_options(run, job.options, options)
            revision = job.revision
        for abandoned in work.glob(f"{SCRATCH_PREFIX}*"):
            shutil.rmtree(abandoned)
        with open_training_data(data, options.one_fold, work, revision) as training_data:
            from leafcurate.detectors.training.fitting import fit

            fit(training_data, data, options, run, start)
    return read_json(run / METRICS, Metrics)


@contextmanager
def _claimed(run: Path) -> Iterator[None]:
    """Keep a second command out. A run that fails before it is planned leaves nothing."""
    work, existed = run / UNFINISHED, run.exists()
    work.mkdir(parents=True, exist_ok=True)
    lock = take_lock(work / ".lock", 0, FileError(run, "another command is training this run"))
    try:
        with lock:
            yield
    except KeyboardInterrupt:
        if (work / JOB).exists():
            _log.info("Stopped. The same command with --resume goes on with %s", run)
        raise
    finally:
        if (run / METRICS).exists() or not (work / JOB).exists():
            shutil.rmtree(work, ignore_errors=True)
        if not existed and not any(run.iterdir()):
            run.rmdir()


def _check_same_options(run: Path, first: TrainOptions, now: TrainOptions) -> None:
    free: dict[str, Any] = {"resume": True, "device": None, "precision": None, "workers": None}  # for another machine
    before, after = (asdict(replace(o, **free, switches=o.all_switches())) for o in (first, now))
    changed = [name for name in before if before[name] != after[name]]
    if changed:
        stated = ", ".join(f"{name} {before[name]}" for name in changed)
        raise UsageError(f"{run} was started with {stated}: --resume needs the same options")


def _summarise(run: Path, metrics: Metrics) -> Summary:
    table = {name: _rounded(asdict(score)) for name, score in metrics.scores.items()}
    kinds = dict.fromkeys(name.partition("_")[2] for name in table if "_" in name)
    return Summary(
        title=f"Trained {metrics.model} into {run}: mAP50 {metrics.map50:.3f} on {_headline_photos(metrics)}",
        table=table,
        notes=[
            f"{metrics.parameters:,} parameters, from {metrics.start}",
            f"Kept epoch {metrics.best_epoch:g} of {metrics.epochs_run:g}, the best on {metrics.chosen_on}",
            *(f"Rows that end in _{kind} are on {DESCRIPTIONS[kind]}, and stand apart" for kind in kinds),
            *metrics.notes,
            f"Weights: {run / WEIGHTS}; scores, by {EVALUATOR}: {run / METRICS}",
        ],
        next_command=["curate", "eval", str(run)],
    )


def _headline_photos(metrics: Metrics) -> str:
    return f"the {metrics.photos or 'photos'} in {metrics.scored_on}"


def _rounded(row: dict[str, float]) -> dict[str, float]:
    return {key: round(value, 3) for key, value in row.items()}


def _summarise_folds(run: Path, folds: list[Metrics]) -> Summary:
    kinds = list(map(_headline_photos, folds))
    rows = {f"fold {number}": {"map50": fold.map50, "map50_95": fold.map50_95} for number, fold in enumerate(folds, 1)}
    usual = usual_kind(kinds)
    notes = [f"Scores are by {EVALUATOR}, on {usual}; deviation is the sample standard deviation"]
    for name, kind in zip(rows, kinds, strict=True):
        if kind != usual:
            notes.append(f"The mean leaves out {name}, whose score is on {kind}")
    rows |= over_folds(list(rows.values()), kinds)
    first = folds[kinds.index(usual)]
    written = {
        "model": first.model,
        **rows["mean"],
        "scored_on": first.scored_on,
        "photos": first.photos,
        "folds": rows,
    }
    write_json(run / METRICS, written, indent=2, whole=True)
    return Summary(
        title=f"Trained {first.model} on {len(folds)} folds into {run}",
        table={name: _rounded(row) for name, row in rows.items()},
        notes=notes,
        next_command=["curate", "eval", str(run)],
    )
