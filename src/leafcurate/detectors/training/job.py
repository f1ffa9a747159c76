"""A training run as plain files, from which a resumed run, or the process of each GPU, builds its trainer."""

import hashlib
from collections.abc import Callable
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from leafcurate.augment.recipe import recipe_from_dict
from leafcurate.curation.examples.mix import Mix
from leafcurate.curation.examples.splits import Example
from leafcurate.curation.examples.stream import ExampleStream
from leafcurate.curation.examples.training_data import TrainingData
from leafcurate.detectors.config import ModelConfig, TrainOptions
from leafcurate.detectors.run_record import DataRecord
from leafcurate.detectors.training.schedule import Schedule

UNFINISHED = "unfinished"  # the folder in a run that holds the files below, until the run ends
JOB = "job.json"
EXAMPLES = "examples.msgpack"
FIRST_WEIGHTS = "first.safetensors"
CHECKPOINT = "checkpoint.safetensors"
OUTCOME = "outcome.json"


class Compression(Struct, kw_only=True):
    """The losses beside those of the labels, when a model is compressed."""

    teacher: str | None = None  # a run
    sparsity: float = 0  # the weight of the L1 penalty


class StartingPoint(NamedTuple):
    """How a run begins when it builds on another, in `train --from` and `compress`."""

    model: Callable[[ModelConfig], Any]  # given the config that the data asks for
    records: list[DataRecord]  # of other data that its weights have learned from
    compression: Compression | None = None
    share: float = 1  # of the usual budget


class Job(Struct, kw_only=True):
    options: TrainOptions
    config: ModelConfig
    schedule: Schedule
    recipe: dict[str, Any] | None
    mix: Mix = {}
    start: str  # where the first weights came from
    compression: Compression | None = None
    revision: int | None
    digest: str
    notes: list[str] = []  # of what had to change on the way

    def stream_of(self, train: list[Example]) -> ExampleStream:
        recipe = recipe_from_dict(self.recipe) if self.recipe else None
        return ExampleStream(train, recipe, self.mix)


class JobExamples(Struct):
    train: list[Example]
    val: list[Example]  # those that choose the epoch
    scored_at_end: int  # photos, for which a time limit must leave room


class Outcome(Struct):
    best_epoch: float
    epochs_run: float
    seconds: float


def digest_of(data: TrainingData) -> str:
    stated = {split: [(e.id, e.objects, e.sensors) for e in examples] for split, examples in data.splits.items()}
    return hashlib.sha256(msgspec.json.encode(stated)).hexdigest()
