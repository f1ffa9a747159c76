"""`run`: every step from one file."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

from msgspec import Struct, field
from msgspec.structs import asdict, replace

from leafcurate.augment.recipe import BUILT_IN, load_recipe
from leafcurate.converters.source import check_sources_exist
from leafcurate.curation.examples.augment import NO_RECIPE
from leafcurate.curation.export.command import check_format
from leafcurate.dataset import Dataset
from leafcurate.detectors.config import ALL_FOLDS, TrainOptions
from leafcurate.detectors.training.runs import check_run, train_with
from leafcurate.files.text import read_yaml
from leafcurate.parallel.executors import PROCESS_DIED, separate_process
from leafcurate.schemas.errors import CurateError, FileError, UsageError
from leafcurate.schemas.folders import AnyPath
from leafcurate.schemas.settings import split_plan
from leafcurate.schemas.summary import Summary


class _Section(Struct, kw_only=True, forbid_unknown_fields=True):
    pass


class _Merge(_Section, kw_only=True):
    sources: list[str]
    format: str | None = None
    crop: str | None = None
    map: str | None = None
    only: str | list[str] = []
    taxonomy: str | None = None
    sensors: str | list[str] = []
    strict: bool = False
    credit: str | None = None
    licence: str | None = None


class _Split(_Section, kw_only=True):
    ratios: str | list[float] | None = None
    folds: int | None = None
    seed: int | None = None
    group_by: str | list[str] = []
    keep_test: bool = False


class _Augment(_Section, kw_only=True):
    recipe: str
    seed: int | None = None
    balance: bool = False


class _Export(_Section, kw_only=True):
    out: str
    format: str = "yolo"
    fold: int | None = None
    stage_classes: bool = False
    max_side: int | None = None


class _Train(TrainOptions, kw_only=True):
    out: str
    data: str | None = None


class _Pipeline(_Section, kw_only=True):
    dataset: str
    merge: _Merge | list[_Merge] = []
    split: _Split = field(default_factory=_Split)
    augment: _Augment | None = None
    export: _Export | list[_Export] = []
    train: _Train | list[_Train] = []


T = TypeVar("T")


def _listed(one_or_more: T | list[T]) -> list[T]:
    return one_or_more if isinstance(one_or_more, list) else [one_or_more]


def run_pipeline(
    file: AnyPath,
    *,
    workers: int | None = None,
    ray: str | None = None,
    on_step: Callable[[Summary], None] | None = None,
) -> list[Summary]:
    """Merge, dedupe, split, augment, export and train as the file says. Its paths are relative to it."""
    path = Path(file)
    job = _Job(read_yaml(path, _Pipeline), path.parent)
    try:
        job.check()
    except UsageError as error:
        raise FileError(path, str(error)) from error
    summaries = []
    for summary in job.steps(workers, ray):
        summaries.append(summary)
        if on_step:
            on_step(summary)
    return summaries


class _Job:
    def __init__(self, pipeline: _Pipeline, folder: Path) -> None:
        self.pipeline, self.folder = pipeline, folder
        self.merges: list[_Merge] = _listed(pipeline.merge)
        self.exports: list[_Export] = _listed(pipeline.export)
        self.trainings: list[_Train] = _listed(pipeline.train)

    def at(self, path: str) -> Path:
        return self.folder / Path(path).expanduser()

    def recipe(self, name: str) -> str | Path:
        return name if name in (*BUILT_IN, NO_RECIPE) else self.at(name)

    def check(self) -> None:
        """A mistake in the last step should not cost the time of the others."""
        split, augment = self.pipeline.split, self.pipeline.augment
        check_sources_exist(self.at(source) for merge in self.merges for source in merge.sources)
        split_plan(split.ratios, split.folds, split.seed, _listed(split.group_by), split.keep_test, None)
        if augment and augment.recipe != NO_RECIPE:
            load_recipe(self.recipe(augment.recipe))
        for export in self.exports:
            check_format(export.format)
        for training in self.trainings:
            check_run(self.at(training.out), training)
        outs = [self.at(step.out) for step in self.exports] + [self.at(step.out) for step in self.trainings]
        if len(outs) > len(set(outs)):
            raise UsageError("two steps have the same `out`")
        folds = [step.fold for step in self.exports] + [step.fold for step in self.trainings if not step.data]
        if split.folds and not all(fold in (ALL_FOLDS, *range(1, split.folds + 1)) for fold in folds):
            raise UsageError(f"each export and training needs a `fold` from 1 to {split.folds}")

    def steps(self, workers: int | None, ray: str | None) -> Iterator[Summary]:
        dataset = Dataset(self.at(self.pipeline.dataset), workers=workers, ray=ray)
        for merge in self.merges:
            yield dataset.merge(
                *map(self.at, merge.sources),
                format=merge.format,
                crop=merge.crop,
                label_map=self.at(merge.map) if merge.map else None,
                only=merge.only,
                taxonomy=self.at(merge.taxonomy) if merge.taxonomy else None,
                sensors=list(map(self.at, _listed(merge.sensors))),
                strict=merge.strict,
                credit=merge.credit,
                licence=merge.licence,
            )
        yield dataset.dedupe()
        yield dataset.split(**asdict(self.pipeline.split))
        if augment := self.pipeline.augment:
            yield dataset.augment(self.recipe(augment.recipe), seed=augment.seed, balance=augment.balance)
        for export in self.exports:
            yield dataset.export(**asdict(replace(export, out=str(self.at(export.out)))))
        for training in self.trainings:
            options = TrainOptions(**{name: getattr(training, name) for name in TrainOptions.__struct_fields__})
            yield _train_apart(self.at(training.data or self.pipeline.dataset), self.at(training.out), options)


def _train_apart(data: Path, run: Path, options: TrainOptions) -> Summary:
    """In a process of its own: importing Ultralytics patches Pillow and torch, and a GPU is freed only on exit."""
    with separate_process() as process:
        try:
            return process.submit(train_with, data, run, options).result()
        except PROCESS_DIED as error:
            raise CurateError(f"the training process for {run} died (out of memory?): try a smaller batch") from error
