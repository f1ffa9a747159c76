"""The detection loss, plus a stage for each box and a state for each image, where the labels state them."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from leafcurate.detectors.models.class_loss import ClassLoss
from leafcurate.detectors.states import NO_STAGE
from leafcurate.schemas.records import STAGES

_STAGE_GAIN = 1.0
_STATE_GAIN = 0.2


class StagedLoss(ClassLoss):
    def __init__(self, model: Any) -> None:
        super().__init__(model)
        # Each stage counts the same, however rare: the early one matters most and is photographed least.
        counts = torch.tensor([[1.0] * len(STAGES), *model.config.stage_counts.values()]).sum(0)
        self.stage_weights = (1 / counts).to(self.device)

    def extra_losses(
        self, preds: dict[str, Any], batch: dict[str, Any], images: Tensor, anchors: Tensor, rows: Tensor
    ) -> dict[str, Tensor]:
        extra = super().extra_losses(preds, batch, images, anchors, rows)
        if "stages" in preds:
            logits, stages, weights = preds["stages"][images, :, anchors], batch["stages"][rows], self.stage_weights
            total = F.cross_entropy(logits, stages, weights, ignore_index=NO_STAGE, reduction="sum")
            extra["stage_loss"] = _STAGE_GAIN * total / weights[stages[stages != NO_STAGE]].sum().clamp(min=1e-9)
        if "log_belief" in preds:
            # The belief should fall on the states that the labels allow; with all allowed, this is zero.
            allowed = preds["log_belief"].masked_fill(~batch["states"], -torch.inf)
            extra["state_loss"] = -_STATE_GAIN * allowed.logsumexp(1).mean()
        return extra
