"""Ultralytics' own models: the papers' baselines, and the start of YOLO-BSMamba."""

from torch import nn

from leafcurate.detectors.config import SCRATCH, ModelConfig
from leafcurate.detectors.libraries.ultralytics_api import DetectionModel, RTDETRDetectionModel
from leafcurate.detectors.models.base import Detector, load_fitting_weights, vary_first_boxes
from leafcurate.detectors.models.rtdetr import RtDetr
from leafcurate.detectors.pretrained import coco_weights


def stock_layers(name: str, classes: int, pretrained: bool) -> tuple[list[nn.Module], str]:
    """The layers, and where their weights came from."""
    network = RTDETRDetectionModel if _is_rtdetr(name) else DetectionModel
    model = network(f"{name}.yaml", nc=classes, verbose=False)
    if not pretrained:
        if not _is_rtdetr(name):
            vary_first_boxes(model.model[-1])
        return list(model.model), SCRATCH
    # Model.load would also widen the head to the checkpoint's, and the saved config could not rebuild that.
    load_fitting_weights(model, coco_weights(name))
    return list(model.model), f"Ultralytics' COCO weights for {name}"


def _is_rtdetr(name: str) -> bool:
    return name.startswith("rtdetr")


def stock(config: ModelConfig, pretrained: bool) -> Detector:
    layers, start = stock_layers(config.model, len(config.classes), pretrained)
    detector = RtDetr if _is_rtdetr(config.model) else Detector
    return detector(config, layers, start)
