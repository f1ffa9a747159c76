"""Ultralytics' training loop, on our data, scored by pycocotools and saved as safetensors."""

import math
import time
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import loky
import torch
from msgspec import Struct
from ultralytics.engine.trainer import BaseTrainer
from ultralytics.models.yolo.detect import DetectionTrainer

from leafcurate.detectors import run_folder
from leafcurate.detectors.batches import Draws, Examples, loader
from leafcurate.detectors.models.base import Detector
from leafcurate.detectors.scoring import Detections, Score, detect, score
from leafcurate.schemas.errors import CurateError

_LEARNING_RATE = 1e-3
_WARM_UP = 0.05  # of the run
_FINAL_RATE = 0.02


class Schedule(Struct, kw_only=True):
    epochs: int
    minutes: float | None
    batch: int
    seed: int
    device: str


class Trainer(DetectionTrainer):
    def __init__(
        self,
        detector: Detector,
        train: Examples,
        draws: Draws,
        val: Examples,
        schedule: Schedule,
        run: Path,
        on_progress: Callable[[float, int, Score | None], None],
    ) -> None:
        self.detector, self.examples, self.draws = detector, {"train": train, "val": val}, draws
        self.schedule, self.run, self.on_progress = schedule, run, on_progress
        self.steps, self.best_epoch, self.best_so_far = 0, 0, 0.0
        self.latest: Score | None = None
        self.best_detections: list[Detections] = []
        overrides = {
            "model": f"{detector.config.model}.yaml",
            "save_dir": str(run.resolve()),
            "imgsz": detector.config.imgsz,
            "epochs": schedule.epochs,
            "batch": schedule.batch,
            "nbs": schedule.batch,  # a step for every batch: accumulating to 64 starves small datasets of steps
            "seed": schedule.seed,
            "device": schedule.device,
            "optimizer": "AdamW",
            "lr0": _LEARNING_RATE,
            "momentum": 0.9,
            "weight_decay": 0.05,
            "warmup_epochs": 0,
            "patience": 0,
            "close_mosaic": 0,
            "amp": False,
            "plots": False,
        }
        super().__init__(overrides=overrides)
        # It saved its defaults for much that we replace, which would misdescribe the run.
        (run / "args.yaml").unlink()
        self.wdir.rmdir()
        if self.device.type == "cpu":
            torch.set_num_threads(loky.cpu_count())  # it leaves one core idle

    def get_dataset(self) -> dict[str, Any]:
        return {
            "train": "train",
            "val": "val",
            "nc": len(self.detector.names),
            "names": self.detector.names,
            "channels": 3,
        }

    def get_model(self, *_: Any, **__: Any) -> Detector:
        return self.detector if self.device.type == "mps" else self.detector.to(memory_format=torch.channels_last)

    def get_dataloader(self, part: str, batch_size: int, rank: int, mode: str) -> Any:
        workers = min(self.args.workers, loky.cpu_count())
        return loader(self.examples[part], batch_size, workers, self.draws if mode == "train" else None)

    def _build_train_pipeline(self) -> None:
        BaseTrainer._build_train_pipeline(self)  # DetectionTrainer's addition reads its own dataset's label cache
        self.total_steps = len(self.train_loader) * self.epochs

    def build_optimizer(self, *args: Any, **kwargs: Any) -> Any:
        """Take Mamba's decay rates and skips, and the fusion weights, out of weight decay."""
        optimizer = super().build_optimizer(*args, **kwargs)
        groups = {group["param_group"]: group["params"] for group in optimizer.param_groups}
        groups["bn"] += [parameter for parameter in groups["weight"] if parameter.ndim == 1]
        groups["weight"][:] = [parameter for parameter in groups["weight"] if parameter.ndim > 1]
        for group in optimizer.param_groups:
            group["fused"] = self.device.type != "mps"
        return optimizer

    def run_callbacks(self, event: str) -> None:
        """Ours alone: Ultralytics' callbacks send runs to whichever tracking services are installed."""
        if event == "on_train_epoch_start":
            self.draws.epoch = self.epoch
        elif event == "on_train_batch_start":
            self._set_learning_rate()
        elif event == "on_train_batch_end":
            self.steps += 1
            if not self.loss.isfinite():
                raise CurateError(f"training diverged in epoch {self.epoch + 1}: the loss is not a number")
            self.on_progress(self._progress(self.steps), self.epoch + 1, self.latest)
            self.stop = self._progress(0) >= 1

    def _progress(self, steps: float) -> float:
        """By steps or by the clock, whichever will end the run."""
        minutes = (time.time() - self.train_time_start) / 60
        return min(max(steps / self.total_steps, minutes / (self.schedule.minutes or math.inf)), 1.0)

    def _set_learning_rate(self) -> None:
        """At every step, since on a CPU the whole run may be two epochs."""
        progress = self._progress(self.steps + 0.5)
        factor = min(progress / _WARM_UP, _FINAL_RATE + (1 - _FINAL_RATE) * (1 + math.cos(math.pi * progress)) / 2)
        for group in self.optimizer.param_groups:
            group["lr"] = _LEARNING_RATE * factor

    def get_validator(self) -> Any:
        return SimpleNamespace(metrics=SimpleNamespace(keys=[]))  # `validate` needs none

    def validate(self) -> tuple[dict[str, float], float]:
        found = detect(self.ema.ema, self.test_loader)
        self.latest = score(self.detector.config.classes, self.examples["val"].examples, found)
        fitness = (self.latest.map50 + self.latest.map50_95) / 2
        if fitness >= self.best_so_far:
            self.best_so_far, self.best_epoch = fitness, self.epoch + 1
            self.best_detections = found
            run_folder.save(self.ema.ema, self.run)
        return {"val/map50": self.latest.map50, "val/map50_95": self.latest.map50_95}, fitness

    def save_model(self) -> bool:
        return False  # its checkpoints are pickles

    def final_eval(self) -> None:
        """The best epoch was scored as it ended."""
