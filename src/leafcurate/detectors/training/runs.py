"""`train`: one run or one for each fold, new or resumed, and what came of it."""

import shutil
import statistics
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec import Struct
from msgspec.structs import asdict, replace

from leafcurate.curation.examples.training_data import open_training_data
from leafcurate.curation.opening import SCRATCH_PREFIX
from leafcurate.curation.store import Store, is_dataset
from leafcurate.curation.store.locks import take_lock
from leafcurate.detectors import require_training
from leafcurate.detectors.config import ALL_FOLDS, TrainOptions
from leafcurate.detectors.evaluation.scoring import Score
from leafcurate.detectors.run_record import METRICS, WEIGHTS, fold_runs, seen_by
from leafcurate.detectors.training.job import JOB, UNFINISHED, Job, Start
from leafcurate.files.text import read_json, write_json
from leafcurate.schemas.errors import FileError, UsageError
from leafcurate.schemas.folders import check_is_free
from leafcurate.schemas.summary import Summary


class _Metrics(Struct):
    options: TrainOptions
    parameters: int
    scored_on: str
    scores: dict[str, Score]
    start: str
    best_epoch: int
    epochs_run: float
    notes: list[str]


def check_run(run: Path, options: TrainOptions) -> None:
    options.check()
    require_training()
    unfinished = any((folder / UNFINISHED).is_dir() for folder in (run, *fold_runs(run)))
    if not (options.resume and (unfinished or fold_runs(run) or (run / METRICS).is_file())):
        check_is_free(run, "add --resume to go on with it, or " if unfinished else "")


def train_with(data: Path, run: Path, options: TrainOptions) -> Summary:
    check_run(run, options)
    if options.fold != ALL_FOLDS:
        return _summarise(run, train_once(data, run, options))
    plan = Store(data).head().settings.split if is_dataset(data) else None
    if not plan or not plan.folds:
        raise UsageError(f"--fold all needs a dataset split into folds: `curate split {data} --folds 5`")
    # Every fold reads one revision, whatever happens to the dataset in the hours between them.
    revision = seen_by(run / "fold-1").revision or Store(data).head().number
    try:
        folds = [
            train_once(data, run / f"fold-{k}", replace(options, fold=k), revision) for k in range(1, plan.folds + 1)
        ]
    finally:
        with suppress(OSError):
            run.rmdir()  # only if nothing came of it
    return _summarise_folds(run, folds)


def train_once(
    data: Path, run: Path, options: TrainOptions, revision: int | None = None, start: Start | None = None
) -> _Metrics:
    work = run / UNFINISHED
    if (run / METRICS).is_file():
        finished = read_json(run / METRICS, _Metrics)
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
        fold = options.fold if isinstance(options.fold, int) else None
        with open_training_data(data, fold, work, revision) as training_data:
            from leafcurate.detectors.training.fitting import fit

            fit(training_data, data, options, run, start)
    return read_json(run / METRICS, _Metrics)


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
            print(f"Stopped. The same command with --resume goes on with {run}", file=sys.stderr)
        raise
    finally:
        if (run / METRICS).exists() or not (work / JOB).exists():
            shutil.rmtree(work, ignore_errors=True)
        if not existed and not any(run.iterdir()):
            run.rmdir()


def _check_same_options(run: Path, first: TrainOptions, now: TrainOptions) -> None:
    before, after = (asdict(replace(o, resume=True, device=None, switches=o.all_switches())) for o in (first, now))
    if changed := [name for name in before if before[name] != after[name]]:
        stated = ", ".join(f"{name} {before[name]}" for name in changed)
        raise UsageError(f"{run} was started with {stated}: --resume needs the same options")


def _summarise(run: Path, metrics: _Metrics) -> Summary:
    return Summary(
        title=f"Trained {metrics.options.model} into {run}",
        table={
            name: {key: round(value, 3) for key, value in asdict(score).items()}
            for name, score in metrics.scores.items()
        },
        notes=[
            f"{metrics.parameters:,} parameters, from {metrics.start}",
            f"Kept epoch {metrics.best_epoch} of {metrics.epochs_run:g}, the best on {metrics.scored_on}",
            *metrics.notes,
            f"Weights: {run / WEIGHTS}; scores: {run / METRICS}",
        ],
        next_command=["curate", "eval", str(run)],
    )


def _summarise_folds(run: Path, folds: list[_Metrics]) -> Summary:
    part = next(name for name in ("test_drawn", "test", "val") if all(name in fold.scores for fold in folds))
    rows = {
        f"fold {number}": {"map50": fold.scores[part].map50, "map50_95": fold.scores[part].map50_95}
        for number, fold in enumerate(folds, 1)
    }
    for name, summarised in (("mean", statistics.fmean), ("deviation", statistics.stdev)):
        rows[name] = {key: summarised([getattr(fold.scores[part], key) for fold in folds]) for key in rows["fold 1"]}
    model = folds[0].options.model
    write_json(run / METRICS, {"model": model, **rows["mean"], "scored_on": part, "folds": rows}, indent=2)
    return Summary(
        title=f"Trained {model} on {len(folds)} folds into {run}",
        table={name: {key: round(value, 3) for key, value in row.items()} for name, row in rows.items()},
        notes=[f"Scores are on each fold's {part} part; deviation is the sample standard deviation"],
        next_command=["curate", "eval", str(run)],
    )
