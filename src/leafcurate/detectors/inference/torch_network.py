"""A detector as it is used: the same outputs from every model, in PyTorch and in its ONNX file."""

import numpy as np
import torch
from torch import Tensor, nn

from leafcurate.detectors.hardware import choose_device, tune_own_process
from leafcurate.detectors.inference.detections import Floats, Outputs
from leafcurate.detectors.models.base import Detector
from leafcurate.files.images import Pixels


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
    def fastest(cls, detector: Detector) -> "TorchNetwork":
        """On the best device, with its norms folded in. The detector is changed."""
        tune_own_process()
        device = choose_device()
        network = cls(detector.to(device))
        detector.fuse(verbose=False).requires_grad_(False)
        if device != "mps":
            detector.to(memory_format=torch.channels_last)
        return network

    def inputs(self, images: Pixels, sensors: Floats) -> tuple[Tensor, Tensor]:
        channels_last = torch.from_numpy(images).to(self.device).permute(0, 3, 1, 2) / 255
        return channels_last, torch.from_numpy(sensors).to(self.device)

    @torch.no_grad()
    def __call__(self, images: Pixels, sensors: Floats) -> Outputs:
        outputs = Deployed(self.detector)(*self.inputs(images, sensors))
        return Outputs(*(np.asarray(output.cpu()) for output in outputs))
