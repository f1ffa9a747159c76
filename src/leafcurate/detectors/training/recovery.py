"""Training that goes on from its last checkpoint when the GPU's memory, or float16's range, runs out."""

from pathlib import Path

from leafcurate.detectors.training.trainer import Trainer, arguments


def train_job(work: Path) -> None:
    Trainer(overrides=arguments(work)).train()
