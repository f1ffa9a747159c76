"""Training that goes on from its last checkpoint when the GPU's memory, or float16's range, runs out.

The trainer writes the change into the job and fails, and a new trainer takes the job up. So the schedule and the run's
record have the change, and it reaches the process of every GPU.
"""

import gc
import logging
from pathlib import Path

import torch

from leafcurate.detectors.training.job import JOB, Job
from leafcurate.detectors.training.resized import copies_removed_after
from leafcurate.detectors.training.trainer import Trainer, arguments
from leafcurate.files.text import read_json

_log = logging.getLogger(__name__)


def train_job(work: Path) -> None:
    with copies_removed_after(work):
        while not _trained_to_end(work):
            gc.collect()  # the failed trainer's tensors
            torch.cuda.empty_cache()


def _trained_to_end(work: Path) -> bool:
    schedule = read_json(work / JOB, Job).schedule
    try:
        Trainer(overrides=arguments(work)).train()
    except Exception:
        job = read_json(work / JOB, Job)
        if job.schedule == schedule:
            raise
        _log.warning("%s", job.notes[-1])
        return False
    return True
