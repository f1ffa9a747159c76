"""What all our detectors share: Ultralytics' interface, with reduced precision where the hardware has it."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor, nn

from leafcurate.detectors.config import ModelConfig
from leafcurate.detectors.hardware import reduced_precision
from leafcurate.detectors.layers.depthwise import FastDepthwiseGradients
from leafcurate.detectors.libraries.torch_internals import tree_map_only
from leafcurate.detectors.libraries.ultralytics_api import BaseModel, DetectionModel
from leafcurate.detectors.models.class_loss import ClassLoss


def vary_first_boxes(head: Any) -> None:
    """Start an untrained head with boxes of about 20, 100 and 480 pixels at its three levels.

    Ultralytics starts at 120, 240 and 480. Its loss weights a box by its overlap with the prediction, to the sixth
    power, so a lesion of 20 pixels would never be learned.
    """
    for branches in (head.cv2, getattr(head, "one2one_cv2", None)):
        for branch, slope in zip(branches or [], (0.6, 0.25), strict=False):
            branch[-1].bias.data -= slope * torch.arange(head.reg_max).repeat(4)


def load_fitting_weights(model: nn.Module, weights: dict[str, Tensor]) -> None:
    """Those that have a tensor of their name and shape in the model. The rest of it stays as it is."""
    own = model.state_dict()
    fitting = {key: value for key, value in weights.items() if key in own and own[key].shape == value.shape}
    model.load_state_dict(fitting, strict=False)


class Detector(DetectionModel):
    """Takes RGB images from 0 to 1. In eval mode, returns (batch, 4 + classes, anchors) and the raw outputs."""

    def __init__(self, config: ModelConfig, layers: Sequence[nn.Module], start: str) -> None:
        """Each layer's `f` names its inputs, as in Ultralytics. `start` says where the first weights came from."""
        BaseModel.__init__(self)
        self.config, self.start = config, start
        self.precision: str | None = None  # of training; None is the device's fastest
        self.compression_loss: nn.Module | None = None
        self.model = nn.Sequential(*layers)
        self.save = set()
        for index, layer in enumerate(layers):
            inputs = getattr(layer, "f", -1)
            vars(layer).update(i=index, f=inputs)
            sources = inputs if isinstance(inputs, list) else [inputs]
            self.save |= {source % index for source in sources if source != -1}
        self.stride = getattr(layers[-1], "stride", torch.tensor([32.0]))
        self.softmax_gain = 0.0
        self.nc = len(config.classes)
        self.names = dict(enumerate(config.classes))
        self.yaml = {"nc": len(config.classes), "channels": 3}
        for module in self.modules():
            if isinstance(module, nn.BatchNorm2d):
                module.momentum = 0.1  # at Ultralytics' 0.03, a short run ends before the statistics have converged

    @property
    def head(self) -> Any:
        return self.model[-1]

    def run(self, batch: dict[str, Any]) -> Any:
        return self.predict(batch["img"])

    def init_criterion(self) -> Any:
        has_two_heads = getattr(self.head, "one2one_cv2", None) is not None
        return super().init_criterion() if has_two_heads else ClassLoss(self)

    def decoded(self, outputs: Any, images: Tensor) -> tuple[Tensor, ...]:
        """What `run` returned in eval mode, as the fields of `Outputs`."""
        rows, raw = outputs[0].transpose(1, 2), outputs[1]
        centres, halves = rows[..., :2], rows[..., 2:4] / 2
        stages = [raw["stages"].transpose(1, 2).softmax(2)] if "stages" in raw else []
        return torch.cat([centres - halves, centres + halves], 2), rows[..., 4:], *stages

    def loss(self, batch: dict[str, Any], preds: Any = None) -> Any:
        device = batch["img"].device
        gradients = FastDepthwiseGradients() if device.type == "cpu" else nullcontext()
        with reduced_precision(device, self.precision), gradients:
            outputs = self.run(batch)
        outputs = tree_map_only(Tensor, Tensor.float, outputs)
        losses, items = super().loss(batch, outputs)
        if self.compression_loss:
            extra = self.compression_loss(self, outputs, batch)
            losses = torch.cat([losses, torch.stack(list(extra.values())) * len(batch["img"])])
            items |= {name: value.detach() for name, value in extra.items()}
        return losses, items
