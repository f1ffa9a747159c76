"""Ultralytics' training loop, on our data, scored by pycocotools and saved as safetensors."""

import logging
import time
import warnings
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import cv2
import msgspec
import torch
from torch import distributed
from torch.nn import functional as F

from leafcurate.detectors import run_folder
from leafcurate.detectors.evaluation.scoring import match
from leafcurate.detectors.hardware import is_out_of_memory, keep_to_card_memory, memory_format, tune_own_process
from leafcurate.detectors.inference.detections import detect
from leafcurate.detectors.inference.torch_network import TorchNetwork, image_tensor
from leafcurate.detectors.libraries.ultralytics_trainer import RANK, OwnDataTrainer, unwrap_model
from leafcurate.detectors.models.backbone import Backbone
from leafcurate.detectors.models.base import Detector
from leafcurate.detectors.run_record import write_history
from leafcurate.detectors.training import checkpoint
from leafcurate.detectors.training.batches import Batch, EpochSampler, StreamDataset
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
from leafcurate.detectors.training.loader import Loader
from leafcurate.detectors.training.resized import copies_folder, with_resized_copies
from leafcurate.files.text import read_json, write_json
from leafcurate.parallel.progress import progress_bar
from leafcurate.schemas.errors import CurateError

CHECKPOINT_SECONDS = 60
_LOG_SECONDS = 60
_SCORING_SHARE = 0.03  # of a time limit, for scoring val between epochs
_MOST_END_SHARE = 0.5  # of a time limit, for the scoring at its end
_SCORING_COST = 0.5  # of training on a photo, until it has been measured: there is no backward pass
# The loss is a sum over the batch, so torch's first scale of 65,536 overflows and a short run loses its first steps.
FIRST_LOSS_SCALE = 128.0
_STEPS_TO_DOUBLE_SCALE = 200  # torch waits for 2,000, which is many a whole run
_LEAST_LOSS_SCALE = 2.0**-10  # gradients that overflow even so come from a fault, and no step is being taken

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


def tensors_of(batch: Batch, device: torch.device) -> dict[str, torch.Tensor]:
    tensors = {name: torch.from_numpy(values).to(device) for name, values in batch.items() if name != "img"}
    return tensors | {"img": image_tensor(batch["img"], device)}


class Trainer(OwnDataTrainer):
    def read_job(self, overrides: dict[str, Any]) -> None:
        self.work = Path(overrides["data"])
        self.job = read_json(self.work / JOB, Job)
        self.examples = msgspec.msgpack.decode((self.work / EXAMPLES).read_bytes(), type=JobExamples)
        for examples in (self.examples.train, self.examples.val):
            examples[:] = with_resized_copies(examples, self.job.config.imgsz, copies_folder(self.work))
        self.train_loader: Any = None
        self.position, self.progress = checkpoint.Position(), 0.0
        self.bar = progress_bar(counted=False, shown=RANK <= 0)
        self.task = self.bar.add_task("Training", total=1)
        self.saved_at = self.logged_at = self.score_from = 0.0
        self.seconds_a_scored_photo: float | None = None

    def train(self) -> None:
        """Call this inside `ultralytics_contained`, which gives the threads back."""
        cv2.setNumThreads(0)  # its idle threads spin
        warnings.filterwarnings("ignore", ".*does not have a deterministic implementation")  # of a few CUDA kernels
        if self.device.type == "cpu":
            tune_own_process()
        try:
            super().train()
        except RuntimeError as error:
            if is_out_of_memory(error):
                self._halve_batch()
            raise
        finally:
            self.bar.stop()
            if self.train_loader:
                self.train_loader.close()

    def _halve_batch(self) -> None:
        batch, least = self.job.schedule.batch, max(self.world_size, 1)
        if batch // 2 < least:
            size = f"one image of {self.job.config.imgsz} px"
            raise CurateError(f"the GPU has no memory even for {size}: free it, or start again with a smaller --imgsz")
        self.job.schedule.batch = batch // 2
        self._save_change(f"The GPU ran out of memory with a batch of {batch}, so the run went on with {batch // 2}")

    def _save_change(self, note: str) -> None:
        """For `train_job`, which then starts a new trainer."""
        self.job.notes.append(note)
        write_json(self.work / JOB, self.job, whole=True)

    def get_dataset(self) -> dict[str, Any]:
        names = dict(enumerate(self.job.config.classes))
        return {"train": "train", "val": "val", "nc": len(names), "names": names, "channels": 3}

    def get_model(self, *_: Any, **__: Any) -> Detector:
        model = run_folder.with_weights(self.job.config, self.work / FIRST_WEIGHTS)
        model.softmax_gain = self.job.schedule.softmax_gain
        model.compression_loss = CompressionLoss(self.job.compression, model) if self.job.compression else None
        model.precision = self.job.schedule.precision
        keep_to_card_memory(self.device)
        return model.to(memory_format=memory_format(self.device))

    def get_dataloader(self, split: str, batch_size: int, rank: int, mode: str) -> Any:
        if mode != "train":
            return SimpleNamespace(dataset=self.examples.val)  # `validate` reads the photos itself
        stream, ranks = self.job.stream_of(self.examples.train), max(self.world_size, 1)
        self.sampler = EpochSampler(stream, self.job.schedule.seed, max(RANK, 0), ranks)
        return Loader(StreamDataset(stream, self.job.config), self.sampler, batch_size, self.job.schedule.workers)

    def preprocess_batch(self, batch: Batch) -> dict[str, torch.Tensor]:
        tensors = tensors_of(batch, self.device)
        imgsz = self.job.schedule.imgsz_at(self.progress, self.job.config.imgsz)
        if imgsz != self.job.config.imgsz:  # the boxes are shares of the image, so they stay
            tensors["img"] = F.interpolate(tensors["img"], imgsz, mode="bilinear")
        return tensors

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
        scaled = self.job.schedule.precision == "float16"
        self.scaler = torch.amp.GradScaler(
            self.device.type, FIRST_LOSS_SCALE, growth_interval=_STEPS_TO_DOUBLE_SCALE, enabled=scaled
        )
        if self.position.loss_scaling:
            self.scaler.load_state_dict(self.position.loss_scaling)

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
            self.leave_memory_errors_to_caller()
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
            position.loss_scaling = self.scaler.state_dict()
            checkpoint.save(self.work / CHECKPOINT, position, *self._state())
            self.saved_at = position.seconds
        epochs_done = self._epochs_drawn() + 0.5 / len(self.train_loader)
        self.progress = min(max(epochs_done / self.epochs, position.time_spent), 1.0)
        rate = self.job.schedule.rate_at(self.progress, epochs_done, position.fitnesses)
        for group in self.optimizer.param_groups:
            group["lr"] = rate * group.get("share", 1)

    def _after_step(self) -> None:
        position = self.position
        if not self._all_finite():
            if self.job.schedule.precision == "float16":
                self.job.schedule.precision = "float32"
                self._save_change(f"float16 overflowed in epoch {self.epoch + 1}, so the run went on in float32")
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

    def _all_finite(self) -> bool:
        """The scaler skips a step whose gradients overflow. A forward pass that does has spoilt the batch norms."""
        return bool(self.loss.isfinite()) and self.scaler.get_scale() >= _LEAST_LOSS_SCALE

    def _time_spent(self) -> float:
        """The share of the time limit that is over, leaving room for the last epoch's scoring and the final one."""
        if not self.job.schedule.minutes:
            return 0
        position, limit = self.position, 60 * self.job.schedule.minutes
        trained = position.epoch * len(self.sampler) + position.draws
        a_photo = self.seconds_a_scored_photo or _SCORING_COST * position.seconds / trained
        at_end = a_photo * (len(self.examples.val) + self.examples.scored_at_end)
        return position.seconds / (limit - min(at_end, _MOST_END_SHARE * limit))

    def _epochs_drawn(self) -> float:
        """By images, not by steps: the batch may have been halved on the way."""
        return self.position.epoch + min(self.position.draws / len(self.sampler), 1)

    def _epochs_done(self) -> float:
        return round(self._epochs_drawn(), 2)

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
        write_history(self.work.parent, history)

    def save_model(self) -> bool:
        return False  # its checkpoints are pickles

    def final_eval(self) -> None:
        """The caller scores the best weights."""
