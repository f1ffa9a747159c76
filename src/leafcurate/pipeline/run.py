"""`run`: every step from one file."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from leafcurate.dataset import Dataset
from leafcurate.detectors.config import TrainOptions
from leafcurate.detectors.training.runs import train_with
from leafcurate.files.text import read_yaml
from leafcurate.parallel.executors import in_separate_process
from leafcurate.pipeline.file import PipelineFile
from leafcurate.pipeline.steps import path_from
from leafcurate.schemas.errors import FileError, UsageError
from leafcurate.schemas.folders import AnyPath
from leafcurate.schemas.summary import Summary


def run_pipeline(
    file: AnyPath,
    *,
    workers: int | None = None,
    ray: str | None = None,
    on_step: Callable[[Summary], None] | None = None,
) -> list[Summary]:
    """Merge, dedupe, edit, split, augment, export and train as the file says. Its paths are relative to it."""
    path = Path(file)
    pipeline = read_yaml(path, PipelineFile)
    try:
        pipeline.check(path.parent)
    except UsageError as error:
        raise FileError(path, str(error)) from error
    summaries = []
    for summary in _run_steps(pipeline, path.parent, workers, ray):
        summaries.append(summary)
        if on_step:
            on_step(summary)
    return summaries


def _run_steps(pipeline: PipelineFile, folder: Path, workers: int | None, ray: str | None) -> Iterator[Summary]:
    dataset = Dataset(path_from(folder, pipeline.dataset), workers=workers, ray=ray)
    for step in pipeline.ordered_steps():
        yield step.run(dataset, folder)
    for training in pipeline.trainings():
        data = path_from(folder, training.data or pipeline.dataset)
        yield _train_in_own_process(data, path_from(folder, training.out), training.options(folder))


def _train_in_own_process(data: Path, run: Path, options: TrainOptions) -> Summary:
    """Importing Ultralytics patches Pillow and torch, and a GPU is freed only on exit."""
    died = f"the training process for {run} died (out of memory?): try a smaller batch"
    return in_separate_process(partial(train_with, data, run, options), died)
