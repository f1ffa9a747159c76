"""A training run as plain files, from which a resumed run, or the process of each GPU, builds its trainer."""

import hashlib
from collections.abc import Callable
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from leafcurate.curation.examples.training_data import TrainingData
from leafcurate.detectors.config import ModelConfig, TrainOptions
from leafcurate.detectors.training.schedule import Schedule

UNFINISHED = "unfinished"  # the folder in a run that holds the files below, until the run ends
JOB = "job.json"
EXAMPLES = "examples.msgpack"
FIRST_WEIGHTS = "first.safetensors"
CHECKPOINT = "checkpoint.safetensors"
OUTCOME = "outcome.json"


class Lesson(Struct, kw_only=True):
    """What a model learns beside the labels, when it is compressed."""

    teacher: str | None = None  # a run
    sparsity: float = 0  # the weight of the L1 penalty


class Start(NamedTuple):
    """How `compress` begins a run."""

    model: Callable[[], Any]
    lesson: Lesson | None
    share: float  # of the usual budget


class Job(Struct, kw_only=True):
    options: TrainOptions
    config: ModelConfig
    schedule: Schedule
    recipe: dict[str, Any] | None
    originals: bool
    start: str  # where the first weights came from
    lesson: Lesson | None
    revision: int | None
    digest: str


class Outcome(Struct):
    best_epoch: int
    epochs_run: float
    seconds: float


def digest_of(data: TrainingData) -> str:
    stated = {split: [(e.id, e.objects, e.sensors) for e in part] for split, part in data.splits.items()}
    return hashlib.sha256(msgspec.json.encode(stated)).hexdigest()
