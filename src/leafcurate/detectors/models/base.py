"""What all our detectors share: Ultralytics' interface, with reduced precision where the hardware has it."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only
from ultralytics.nn.tasks import BaseModel, DetectionModel

from leafcurate.detectors.config import ModelConfig


def has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and (torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported())


def vary_first_boxes(head: Any) -> None:
    """Start an untrained head with boxes of about 20, 100 and 480 pixels at its three levels.

    Ultralytics starts at 120, 240 and 480. Its loss weights a box by its overlap with the prediction, to the sixth
    power, so a lesion of 20 pixels would never be learned.
    """
    for branches in (head.cv2, getattr(head, "one2one_cv2", None)):
        for branch, slope in zip(branches or [], (0.6, 0.25), strict=False):
            branch[-1].bias.data -= slope * torch.arange(head.reg_max).repeat(4)


class Detector(DetectionModel):
    """Takes RGB images from 0 to 1. In eval mode, returns (batch, 4 + classes, anchors) and the raw outputs."""

    def __init__(self, config: ModelConfig, layers: Sequence[nn.Module], start: str) -> None:
        """Each layer's `f` names its inputs, as in Ultralytics. `start` says where the first weights came from."""
        BaseModel.__init__(self)
        self.config, self.start = config, start
        self.model = nn.Sequential(*layers)
        self.save = set()
        for index, layer in enumerate(layers):
            inputs = getattr(layer, "f", -1)
            vars(layer).update(i=index, f=inputs)
            self.save |= {
                source % index for source in (inputs if isinstance(inputs, list) else [inputs]) if source != -1
            }
        self.stride = layers[-1].stride
        self.names = dict(enumerate(config.classes))
        self.yaml = {"nc": len(config.classes), "channels": 3}
        for module in self.modules():
            if isinstance(module, nn.BatchNorm2d):
                module.momentum = 0.1  # at Ultralytics' 0.03, a short run ends before the statistics have settled

    def run(self, batch: dict[str, Any]) -> Any:
        return self.predict(batch["img"])

    def loss(self, batch: dict[str, Any], preds: Any = None) -> Any:
        # Ultralytics' own autocast refuses a CPU, and downloads a model to check itself on a GPU.
        device = batch["img"].device
        with torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16(device)):
            outputs = self.run(batch)
        return super().loss(batch, tree_map_only(Tensor, Tensor.float, outputs))
