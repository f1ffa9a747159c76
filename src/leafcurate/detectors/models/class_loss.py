"""Ultralytics' detection loss, plus a softmax over the classes where an anchor has a box."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from leafcurate.detectors.libraries.ultralytics_api import v8DetectionLoss


class ClassLoss(v8DetectionLoss):
    """Its own class loss is scaled by how good each box is, so a short run has hardly begun to tell diseases apart."""

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self.softmax_gain = model.softmax_gain

    def loss(self, preds: dict[str, Any], batch: dict[str, Any]) -> tuple[Tensor, dict[str, Tensor]]:
        (assigned, box_of_anchor, *_), losses, items = self.get_assigned_targets_and_loss(preds, batch)
        extra = self.extra_losses(preds, batch, *assigned_rows(assigned, box_of_anchor, batch))
        losses = torch.cat([losses, *(value[None] for value in extra.values())])
        return losses * len(assigned), items | {name: value.detach() for name, value in extra.items()}

    def extra_losses(
        self, preds: dict[str, Any], batch: dict[str, Any], images: Tensor, anchors: Tensor, rows: Tensor
    ) -> dict[str, Tensor]:
        if not self.softmax_gain:
            return {}
        total = F.cross_entropy(preds["scores"][images, :, anchors], batch["cls"][rows, 0].long(), reduction="sum")
        return {"softmax_loss": self.softmax_gain * total / max(len(rows), 1)}


def assigned_rows(assigned: Tensor, box_of_anchor: Tensor, batch: dict[str, Any]) -> tuple[Tensor, Tensor, Tensor]:
    """Each anchor that has a box: its image, its number, and that box's row in the batch."""
    images, anchors = assigned.nonzero(as_tuple=True)
    first_box = torch.searchsorted(batch["batch_idx"].long(), images.contiguous())  # it counts boxes within their image
    return images, anchors, first_box + box_of_anchor[images, anchors].long()
