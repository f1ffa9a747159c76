"""BiFPN's fast normalised fusion (Tan et al. 2020; YOLO-BSMamba paper, equations 12 and 13)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from leafcurate.detectors.libraries.ultralytics_api import Conv

_EPSILON = 1e-4


class WeightedFusion(nn.Module):
    """A learned weighted mean of maps of one size. A map of another width passes a 1×1 convolution first."""

    def __init__(self, inputs: Sequence[int], outputs: int) -> None:
        super().__init__()
        self.adapters = nn.ModuleList(nn.Identity() if width == outputs else Conv(width, outputs) for width in inputs)
        self.weights = nn.Parameter(torch.ones(len(inputs)))

    def forward(self, maps: Sequence[Tensor]) -> Tensor:
        weights = self.weights.relu()
        weights = weights / (weights.sum() + _EPSILON)
        first, *others = (adapter(x) for adapter, x in zip(self.adapters, maps, strict=True))
        fused = first * weights[0]
        for index, x in enumerate(others, 1):
            fused = fused.addcmul(x, weights[index])
        return fused
