"""A timm model as a detector's backbone."""

from typing import Self

import torch
from torch import Tensor, nn

from leafcurate.detectors.pretrained import timm_features
from leafcurate.schemas.errors import UsageError

STRIDES = (8, 16, 32)


class Backbone(nn.Module):
    mean: Tensor
    deviation: Tensor

    def __init__(self, name: str, pretrained: bool) -> None:
        super().__init__()
        self.features, self.start = timm_features(name, pretrained)
        self.strides, widths = self.features.feature_info.reduction(), self.features.feature_info.channels()
        if not set(STRIDES) <= set(self.strides):
            raise UsageError(f"backbone {name} has no maps at strides 8, 16 and 32")
        if self.features.pretrained_cfg.get("fixed_input_size"):
            raise UsageError(f"backbone {name} takes one image size only: choose a convolutional one")
        self.levels = [self.strides.index(stride) for stride in STRIDES]
        self.widths = [widths[level] for level in self.levels]
        for buffer, key in (("mean", "mean"), ("deviation", "std")):
            self.register_buffer(buffer, torch.tensor(self.features.pretrained_cfg[key]).view(1, 3, 1, 1))

    def forward(self, images: Tensor) -> list[Tensor]:
        maps = self.features((images - self.mean) / self.deviation)
        return [maps[level] for level in self.levels]

    def train(self, mode: bool = True) -> Self:
        """A frozen norm keeps its pretrained statistics too."""
        super().train(mode)
        for module in self.modules():
            if isinstance(module, nn.BatchNorm2d) and not module.weight.requires_grad:
                module.eval()
        return self

    def freeze_up_to(self, stride: int) -> None:
        """Whatever timm calls its layers, the early ones are those on which the early map depends."""
        if stride in self.strides:
            early = self.features.eval()(self.mean.expand(1, 3, 64, 64))[self.strides.index(stride)]
            parameters = list(self.features.train().parameters())
            gradients = torch.autograd.grad(early.sum(), parameters, allow_unused=True)
            for parameter, gradient in zip(parameters, gradients, strict=True):
                parameter.requires_grad_(gradient is None)
