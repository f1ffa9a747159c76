"""Ultralytics' public names for building networks. Import them from here, so that its import is contained."""

from leafcurate.detectors.libraries.host import ultralytics_contained

with ultralytics_contained():
    from ultralytics.nn.modules import C2f, Conv, Detect, DWConv, Index
    from ultralytics.nn.tasks import BaseModel, DetectionModel, RTDETRDetectionModel, torch_safe_load
    from ultralytics.utils.loss import v8DetectionLoss
    from ultralytics.utils.ops import xywh2xyxy

__all__ = [
    "BaseModel",
    "C2f",
    "Conv",
    "DWConv",
    "Detect",
    "DetectionModel",
    "Index",
    "RTDETRDetectionModel",
    "torch_safe_load",
    "v8DetectionLoss",
    "xywh2xyxy",
]
