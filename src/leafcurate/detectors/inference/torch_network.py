"""A detector as it is used: the same outputs from every model, in PyTorch and in its ONNX file."""

import numpy as np
import torch
from torch import Tensor, nn

from leafcurate.detectors.hardware import choose_device, memory_format, tune_own_process
from leafcurate.detectors.inference.detections import Floats, Outputs
from leafcurate.detectors.models.base import Detector
from leafcurate.files.images import Pixels


def image_tensor(images: Pixels, device: torch.device) -> Tensor:
    """From (batch, height, width, 3) bytes to what a detector takes."""
    return torch.from_numpy(images).to(device).permute(0, 3, 1, 2).contiguous(memory_format=memory_format(device)) / 255


class Deployed(nn.Module):
    def __init__(self, detector: Detector) -> None:
        super().__init__()
        self.detector = detector

    def forward(self, images: Tensor, sensors: Tensor | None = None) -> tuple[Tensor, ...]:
        """RGB from 0 to 1 as (batch, 3, height, width), to the fields of `Outputs`."""
        return self.detector.decoded(self.detector.run({"img": images, "sensors": sensors}), images)


class TorchNetwork:
    def __init__(self, detector: Detector) -> None:
        self.detector, self.config = detector.eval(), detector.config
        self.parameters = sum(parameter.numel() for parameter in detector.parameters())
        self.device = next(detector.parameters()).device
        self.runtime = f"PyTorch, {self.device.type}"

    @classmethod
    def fastest(cls, detector: Detector, device: str | None = None) -> "TorchNetwork":
        """On that device or else the best, with its norms folded in. The detector is changed."""
        tune_own_process()
        network = cls(detector.to(choose_device(device)))
        detector.fuse(verbose=False).requires_grad_(False)
        detector.to(memory_format=memory_format(network.device))
        return network

    def inputs(self, images: Pixels, sensors: Floats) -> tuple[Tensor, Tensor]:
        return image_tensor(images, self.device), torch.from_numpy(sensors).to(self.device)

    @torch.no_grad()
    def __call__(self, images: Pixels, sensors: Floats) -> Outputs:
        outputs = Deployed(self.detector)(*self.inputs(images, sensors))
        return Outputs(*(np.asarray(output.cpu()) for output in outputs))
