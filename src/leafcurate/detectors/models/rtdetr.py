"""Ultralytics' RT-DETR, a baseline of both papers."""

from typing import Any

from torch import Tensor
from torch.nn import functional as F

from leafcurate.detectors.libraries.ultralytics_api import RTDETRDetectionModel, xywh2xyxy
from leafcurate.detectors.models.base import Detector


class RtDetr(Detector, RTDETRDetectionModel):
    def init_criterion(self) -> Any:
        return RTDETRDetectionModel.init_criterion(self)

    def loss(self, batch: dict[str, Any], preds: Any = None) -> Any:
        """In full precision: its decoder takes the labels, and its matching is unstable in half."""
        return RTDETRDetectionModel.loss(self, batch)

    def decoded(self, outputs: Any, images: Tensor) -> tuple[Tensor, ...]:
        rows, (height, width) = outputs[0], images.shape[2:]
        boxes = xywh2xyxy(rows[..., :4]) * rows.new_tensor([width, height, width, height])
        return boxes, F.one_hot(rows[..., 5].long(), len(self.names)) * rows[..., 4:5]
