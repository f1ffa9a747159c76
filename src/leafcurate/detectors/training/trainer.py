"""Ultralytics' training loop, on our data, scored by pycocotools and saved as safetensors."""

import csv
import logging
import math
import time
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import cv2
import msgspec
import torch
from torch import distributed

from leafcurate.detectors import run_folder
from leafcurate.detectors.evaluation.scoring import match
from leafcurate.detectors.hardware import tune_own_process
from leafcurate.detectors.inference.detections import detect
from leafcurate.detectors.inference.torch_network import TorchNetwork
from leafcurate.detectors.libraries.ultralytics_trainer import RANK, OwnDataTrainer, unwrap_model
from leafcurate.detectors.models.backbone import Backbone
from leafcurate.detectors.models.base import Detector
from leafcurate.detectors.run_record import HISTORY
from leafcurate.detectors.training import checkpoint
from leafcurate.detectors.training.batches import EpochSampler, StreamDataset, loader
from leafcurate.detectors.training.compression_loss import CompressionLoss
from leafcurate.detectors.training.job import (
    CHECKPOINT,
    EXAMPLES,
    FIRST_WEIGHTS,
    JOB,
    OUTCOME,
    Job,
    JobExamples,
    Outcome,
)
from leafcurate.files.atomic import replacing
from leafcurate.files.text import read_json, write_json
from leafcurate.parallel.executors import cpu_count
from leafcurate.parallel.progress import progress_bar
from leafcurate.schemas.errors import CurateError

CHECKPOINT_SECONDS = 60
_LOG_SECONDS = 60
_SCORING_SHARE = 0.03  # of a time limit, for scoring val between epochs
_MOST_END_SHARE = 0.5  # of a time limit, for the scoring at its end
_SCORING_COST = 0.5  # of training on a photo, until it has been measured: there is no backward pass

_log = logging.getLogger(__name__)


def arguments(work: Path) -> dict[str, Any]:
    """With several GPUs, Ultralytics builds a trainer for each from these alone."""
    job = read_json(work / JOB, Job)
    return {
        "model": f"{job.config.model}.yaml",
        "data": str(work.resolve()),
        "save_dir": str(work.resolve() / "ultralytics"),
        "imgsz": job.config.imgsz,
        "epochs": job.schedule.epochs,
        "batch": job.schedule.batch,
        "nbs": job.schedule.batch,  # a step for every batch: accumulating to 64 starves small datasets of steps
        "seed": job.schedule.seed,
        "device": job.schedule.device,
        "optimizer": job.schedule.optimizer,
        "momentum": 0.9,
        "weight_decay": job.schedule.weight_decay,
        "cls": job.schedule.class_gain,
        "warmup_epochs": 0,
        "patience": 0,
        "close_mosaic": 0,
        "amp": False,
        "plots": False,
    }


class Trainer(OwnDataTrainer):
    def read_job(self, overrides: dict[str, Any]) -> None:
        self.work = Path(overrides["data"])
        self.job = read_json(self.work / JOB, Job)
        self.examples = msgspec.msgpack.decode((self.work / EXAMPLES).read_bytes(), type=JobExamples)
        self.position, self.progress = checkpoint.Position(), 0.0
        self.bar = progress_bar(counted=False, shown=RANK <= 0)
        self.task = self.bar.add_task("Training", total=1)
        self.saved_at = self.logged_at = self.score_from = 0.0
        self.seconds_a_scored_photo: float | None = None

    def train(self) -> None:
        """Call this inside `ultralytics_contained`, which gives the threads back."""
        cv2.setNumThreads(0)  # its idle threads spin, and hang a forked loader
        if self.device.type == "cpu":
            tune_own_process()
        try:
            super().train()
        finally:
            self.bar.stop()

    def get_dataset(self) -> dict[str, Any]:
        names = dict(enumerate(self.job.config.classes))
        return {"train": "train", "val": "val", "nc": len(names), "names": names, "channels": 3}

    def get_model(self, *_: Any, **__: Any) -> Detector:
        model = run_folder.with_weights(self.job.config, self.work / FIRST_WEIGHTS)
        model.softmax_gain = self.job.schedule.softmax_gain
        model.compression_loss = CompressionLoss(self.job.compression, model) if self.job.compression else None
        return model if self.device.type == "mps" else model.to(memory_format=torch.channels_last)

    def get_dataloader(self, split: str, batch_size: int, rank: int, mode: str) -> Any:
        if mode != "train":
            return SimpleNamespace(dataset=self.examples.val)  # `validate` reads the photos itself
        stream, ranks = self.job.stream_of(self.examples.train), max(self.world_size, 1)
        self.sampler = EpochSampler(stream, self.job.schedule.seed, max(RANK, 0), ranks)
        self.epoch_steps = math.ceil(len(self.sampler) / batch_size)
        workers = min(self.args.workers, cpu_count() // ranks)
        return loader(StreamDataset(stream, self.job.config), self.sampler, batch_size, workers)

    def build_optimizer(self, *args: Any, **kwargs: Any) -> Any:
        optimizer, schedule = super().build_optimizer(*args, **kwargs), self.job.schedule
        # Mamba's decay rates and skips, and the fusion weights, take no weight decay.
        groups = {group["param_group"]: group["params"] for group in optimizer.param_groups}
        groups["bn"] += [parameter for parameter in groups["weight"] if parameter.ndim == 1]
        groups["weight"][:] = [parameter for parameter in groups["weight"] if parameter.ndim > 1]
        backbone = unwrap_model(self.model).model[0]
        if isinstance(backbone, Backbone):
            backbone.freeze_up_to(schedule.frozen_stride)
            gentle = set(backbone.parameters())
            for group in list(optimizer.param_groups):
                moved = [parameter for parameter in group["params"] if parameter in gentle]
                group["params"][:] = [parameter for parameter in group["params"] if parameter not in gentle]
                optimizer.add_param_group(group | {"params": moved, "share": schedule.backbone_rate})
        for group in optimizer.param_groups:
            group["fused"] = self.device.type != "mps"
        return optimizer

    def resume_training(self, _: Any) -> None:
        if (self.work / CHECKPOINT).exists():
            self.position = checkpoint.restore(self.work / CHECKPOINT, *self._state())
            self.start_epoch, self.ema.updates = self.position.epoch, self.position.steps
            self.saved_at = self.position.seconds

    def _state(self) -> tuple[Detector, Detector, torch.optim.Optimizer]:
        return unwrap_model(self.model), self.ema.ema, self.optimizer

    def run_callbacks(self, event: str) -> None:
        """Ours alone: Ultralytics' callbacks send runs to whichever tracking services are installed."""
        position = self.position
        if event == "on_train_start":
            self.clock_start = time.monotonic() - position.seconds
            self.bar.start()
        elif event == "on_train_epoch_start":
            position.draws = position.draws if position.epoch == self.epoch else 0
            position.epoch, self.sampler.epoch, self.sampler.skip = self.epoch, self.epoch, position.draws
        elif event == "on_train_batch_start":
            self._before_step()
        elif event == "on_train_batch_end":
            self._after_step()
        elif event == "on_train_end":
            outcome = Outcome(position.best_epoch, self._epochs_done(), position.seconds)
            write_json(self.work / OUTCOME, outcome, whole=True)

    def _before_step(self) -> None:
        position = self.position
        if RANK <= 0 and position.seconds - self.saved_at >= CHECKPOINT_SECONDS:
            checkpoint.save(self.work / CHECKPOINT, position, *self._state())
            self.saved_at = position.seconds
        epochs_done = (position.steps + 0.5) / self.epoch_steps
        self.progress = min(max(epochs_done / self.epochs, position.time_spent), 1.0)
        rate = self.job.schedule.rate_at(self.progress, epochs_done, position.fitnesses)
        for group in self.optimizer.param_groups:
            group["lr"] = rate * group.get("share", 1)

    def _after_step(self) -> None:
        position = self.position
        if not self.loss.isfinite():
            raise CurateError(f"training diverged in epoch {self.epoch + 1}: the loss is not a number")
        position.steps, position.draws = position.steps + 1, position.draws + self.train_loader.batch_size
        position.seconds = time.monotonic() - self.clock_start
        position.seconds, position.time_spent = self._shared((position.seconds, self._time_spent()))
        self.stop = position.time_spent >= 1
        scores = [row["val/map50"] for row in position.history if "val/map50" in row]
        text = f"Epoch {self.epoch + 1}" + (f", val mAP50 {scores[-1]:.3f}" if scores else "")
        self.bar.update(self.task, completed=self.progress, description=text)
        if self.bar.disable and RANK <= 0 and position.seconds - self.logged_at > _LOG_SECONDS:
            _log.info("%.0f%% %s", 100 * self.progress, text)  # a log file gets lines in place of a bar
            self.logged_at = position.seconds

    def _time_spent(self) -> float:
        """The share of the time limit that is over, leaving room for the last epoch's scoring and the final one."""
        if not self.job.schedule.minutes:
            return 0
        position, limit = self.position, 60 * self.job.schedule.minutes
        trained = position.steps * self.train_loader.batch_size
        a_photo = self.seconds_a_scored_photo or _SCORING_COST * position.seconds / trained
        at_end = a_photo * (len(self.examples.val) + self.examples.scored_at_end)
        return position.seconds / (limit - min(at_end, _MOST_END_SHARE * limit))

    def _epochs_done(self) -> float:
        return round(self.position.steps / self.epoch_steps, 2)

    def _shared(self, value: Any) -> Any:
        """The first GPU's value, so that all of them set the same rate and stop at the same step."""
        values = [value]
        if RANK != -1:
            distributed.broadcast_object_list(values, 0)
        return values[0]

    def get_validator(self) -> Any:
        return SimpleNamespace(metrics=SimpleNamespace(keys=[]))  # `validate` needs none

    def validate(self) -> tuple[dict[str, float], float | None]:
        position, scores = self.position, {}
        last = self.stop or self.epoch + 1 >= self.epochs
        if RANK <= 0 and (last or position.seconds >= self.score_from):
            started, val = time.monotonic(), self.examples.val
            score = match(self.job.config.classes, val, list(detect(TorchNetwork(self.ema.ema), val))).score
            scores, fitness = {"val/map50": score.map50, "val/map50_95": score.map50_95}, score.map50 + score.map50_95
            if fitness >= max(position.fitnesses, default=0):
                position.best_epoch = self._epochs_done()
                run_folder.save(self.ema.ema, self.work.parent)
            position.fitnesses.append(fitness)
            took = time.monotonic() - started
            self.seconds_a_scored_photo = took / len(val)
            if self.job.schedule.minutes and self.job.schedule.decay != "plateau":
                self.score_from = position.seconds + took / _SCORING_SHARE
        position.fitnesses = self._shared(position.fitnesses)
        return scores, None

    def save_metrics(self, metrics: dict[str, float]) -> None:
        history = self.position.history
        history.append({"epoch": self._epochs_done(), "time": round(self.position.seconds, 1)} | metrics)
        with replacing(self.work.parent / HISTORY) as partial, partial.open("w", newline="") as file:
            writer = csv.DictWriter(file, list(dict.fromkeys(name for row in history for name in row)))
            writer.writeheader()
            writer.writerows({name: f"{value:.6g}" for name, value in row.items()} for row in history)

    def save_model(self) -> bool:
        return False  # its checkpoints are pickles

    def final_eval(self) -> None:
        """The caller scores the best weights."""
