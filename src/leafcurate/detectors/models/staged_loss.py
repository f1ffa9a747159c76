"""Ultralytics' detection loss, plus a stage for each box and a state for each image, where the labels state them."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from ultralytics.utils.loss import v8DetectionLoss

NO_STAGE = -1
_STAGE_GAIN = 0.5
_STATE_GAIN = 0.2


class StagedLoss(v8DetectionLoss):
    def loss(self, preds: dict[str, Any], batch: dict[str, Any]) -> tuple[Tensor, dict[str, Tensor]]:
        (assigned, box_of_anchor, *_), losses, items = self.get_assigned_targets_and_loss(preds, batch)
        extra = {"stage_loss": _STAGE_GAIN * _stage_loss(preds["stages"], assigned.bool(), box_of_anchor, batch)}
        if "log_belief" in preds:
            # The belief should fall on the states that the labels allow; with all allowed, this is zero.
            allowed = preds["log_belief"].masked_fill(~batch["states"], -torch.inf)
            extra["state_loss"] = -_STATE_GAIN * allowed.logsumexp(1).mean()
        losses = torch.cat([losses, torch.stack(list(extra.values()))])
        return losses * len(assigned), items | {name: value.detach() for name, value in extra.items()}


def _stage_loss(logits: Tensor, assigned: Tensor, box_of_anchor: Tensor, batch: dict[str, Any]) -> Tensor:
    images, anchors = assigned.nonzero(as_tuple=True)
    first_box = torch.searchsorted(batch["batch_idx"].long(), images)  # the assigner counts boxes within their image
    stages = batch["stages"][first_box + box_of_anchor[images, anchors].long()]
    total = F.cross_entropy(logits[images, :, anchors], stages, ignore_index=NO_STAGE, reduction="sum")
    return total / (stages != NO_STAGE).sum().clamp(min=1)
