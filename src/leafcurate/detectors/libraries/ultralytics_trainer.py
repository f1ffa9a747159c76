"""Ultralytics' trainer, with every private name of its that we rely on. pyproject.toml bounds its version."""

from typing import Any

import torch

from leafcurate.detectors.libraries.host import ultralytics_contained

with ultralytics_contained():
    from ultralytics.engine.trainer import BaseTrainer
    from ultralytics.models.yolo.detect import DetectionTrainer
    from ultralytics.utils import DEFAULT_CFG, RANK
    from ultralytics.utils.torch_utils import unwrap_model

__all__ = ["RANK", "OwnDataTrainer", "unwrap_model"]


class OwnDataTrainer(DetectionTrainer):
    """For a subclass that brings its own data loader. With several GPUs, each builds one from these arguments."""

    def __init__(self, cfg: Any = DEFAULT_CFG, *, overrides: dict[str, Any], _callbacks: Any = None) -> None:
        self.read_job(overrides)
        threads = torch.get_num_threads()
        super().__init__(cfg, overrides, _callbacks)
        torch.set_num_threads(threads)  # it leaves one core idle

    def read_job(self, overrides: dict[str, Any]) -> None:
        """Called first, because Ultralytics' constructor already asks for the dataset."""

    def leave_memory_errors_to_caller(self) -> None:
        """Call this once an epoch has started. In what it takes for the first, Ultralytics halves the batch unseen."""
        self.start_epoch = -1

    def _build_train_pipeline(self) -> None:
        BaseTrainer._build_train_pipeline(self)  # DetectionTrainer's addition reads its own dataset's label cache
