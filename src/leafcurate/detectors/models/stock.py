"""Ultralytics' own models: the papers' baselines, and the start of YOLO-BSMamba."""

from torch import nn
from ultralytics.nn.tasks import DetectionModel, RTDETRDetectionModel

from leafcurate.detectors.config import SCRATCH, ModelConfig
from leafcurate.detectors.models.base import Detector, vary_first_boxes
from leafcurate.detectors.models.rtdetr import RtDetr
from leafcurate.detectors.pretrained import coco_weights


def stock_layers(name: str, classes: int, pretrained: bool) -> tuple[list[nn.Module], str]:
    """The layers, and where their weights came from."""
    model = (RTDETRDetectionModel if _is_rtdetr(name) else DetectionModel)(f"{name}.yaml", nc=classes, verbose=False)
    weights = coco_weights(name) if pretrained else None
    if weights is None:
        if not _is_rtdetr(name):
            vary_first_boxes(model.model[-1])
        return list(model.model), SCRATCH
    # Model.load would also widen the head to the checkpoint's, and the saved config could not rebuild that.
    own = model.state_dict()
    fitting = {key: value for key, value in weights.items() if key in own and own[key].shape == value.shape}
    model.load_state_dict(fitting, strict=False)
    return list(model.model), f"Ultralytics' COCO weights for {name}"


def _is_rtdetr(name: str) -> bool:
    return name.startswith("rtdetr")


def stock(config: ModelConfig, pretrained: bool) -> Detector:
    return (RtDetr if _is_rtdetr(config.model) else Detector)(
        config, *stock_layers(config.model, len(config.classes), pretrained)
    )
