"""Ultralytics' own YOLO models: the papers' baselines, and the start of YOLO-BSMamba."""

from torch import nn
from ultralytics.nn.tasks import DetectionModel

from leafcurate.detectors.config import ModelConfig
from leafcurate.detectors.models.base import Detector, vary_first_boxes
from leafcurate.detectors.pretrained import SCRATCH, coco_weights


def stock_layers(name: str, classes: int, pretrained: bool) -> tuple[list[nn.Module], str]:
    """The layers, and where their weights came from."""
    model = DetectionModel(f"{name}.yaml", nc=classes, verbose=False)
    weights = coco_weights(name) if pretrained else None
    if weights is None:
        vary_first_boxes(model.model[-1])
        return list(model.model), SCRATCH
    # Model.load would also widen the head to the checkpoint's, and the saved config could not rebuild that.
    own = model.state_dict()
    fitting = {key: value for key, value in weights.items() if key in own and own[key].shape == value.shape}
    model.load_state_dict(fitting, strict=False)
    return list(model.model), f"Ultralytics' COCO weights for {name}"


def stock_yolo(config: ModelConfig, pretrained: bool) -> Detector:
    return Detector(config, *stock_layers(config.model, len(config.classes), pretrained))
