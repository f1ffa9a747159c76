"""Spatial state attention (ASLVN paper, equation 19), and the variants of its table 5.

Each takes the three neck maps and the state belief, and returns the maps weighted.
"""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class GridGraphConvolution(nn.Module):
    """Pixels are nodes, joined to their k×k neighbours. On a grid, the normalised adjacency is a mean pooling."""

    def __init__(self, inputs: int, outputs: int, neighbourhood: int) -> None:
        super().__init__()
        self.linear = nn.Conv2d(inputs, outputs, 1)
        self.neighbours = nn.AvgPool2d(neighbourhood, 1, neighbourhood // 2, count_include_pad=False)

    def forward(self, x: Tensor) -> Tensor:
        return F.silu(self.neighbours(self.linear(x)))


class SpatialStateAttention(nn.Module):
    def __init__(self, widths: Sequence[int], states: int) -> None:
        super().__init__()
        self.graph = nn.Sequential(
            GridGraphConvolution(widths[1], 128, 3), GridGraphConvolution(128, 64, 5), GridGraphConvolution(64, 32, 7)
        )
        self.score = nn.Conv2d(32, states, 1, bias=False)  # one linear map for each state; the belief mixes them

    def weights(self, middle: Tensor, belief: Tensor) -> Tensor:
        """A softmax over positions, scaled to a mean of 1 so that it does not dim larger images."""
        scores = (self.score(self.graph(middle)) * belief[:, :, None, None]).sum(1, keepdim=True)
        return (scores.flatten(1).softmax(1) * (scores.shape[2] * scores.shape[3])).reshape(scores.shape)

    def forward(self, maps: Sequence[Tensor], belief: Tensor) -> list[Tensor]:
        weights = self.weights(maps[1], belief)
        levels = F.interpolate(weights, scale_factor=2.0, mode="bilinear"), weights, F.avg_pool2d(weights, 2)
        return [x * level.to(x.dtype) for x, level in zip(maps, levels, strict=True)]


class ChannelAttention(nn.Module):
    """Squeeze and excitation (Hu et al. 2018)."""

    def __init__(self, widths: Sequence[int], states: int) -> None:
        super().__init__()
        self.gates = nn.ModuleList(
            nn.Sequential(nn.Conv2d(width, width // 16, 1), nn.SiLU(), nn.Conv2d(width // 16, width, 1), nn.Sigmoid())
            for width in widths
        )

    def forward(self, maps: Sequence[Tensor], belief: Tensor) -> list[Tensor]:
        return [x * gate(x.mean((2, 3), keepdim=True)) for x, gate in zip(maps, self.gates, strict=True)]


class SpatialAttention(nn.Module):
    """CBAM's spatial half (Woo et al. 2018)."""

    def __init__(self, widths: Sequence[int], states: int) -> None:
        super().__init__()
        self.gates = nn.ModuleList(nn.Sequential(nn.Conv2d(2, 1, 7, padding=3), nn.Sigmoid()) for _ in widths)

    def forward(self, maps: Sequence[Tensor], belief: Tensor) -> list[Tensor]:
        pooled = [torch.cat([x.mean(1, keepdim=True), x.amax(1, keepdim=True)], dim=1) for x in maps]
        return [x * gate(summary) for x, gate, summary in zip(maps, self.gates, pooled, strict=True)]


ATTENTIONS: dict[str, Callable[[Sequence[int], int], nn.Module]] = {
    "state": SpatialStateAttention,
    "channel": ChannelAttention,
    "spatial": SpatialAttention,
}
