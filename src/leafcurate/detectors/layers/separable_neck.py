"""Multi-level fusion from residual, depthwise-separable blocks (ASLVN paper, section 3.4.1)."""

from collections.abc import Sequence

from torch import Tensor, nn
from torch.nn import functional as F

from leafcurate.detectors.layers.fusion import WeightedFusion
from leafcurate.detectors.libraries.ultralytics_api import Conv, DWConv


class SeparableBlock(nn.Module):
    def __init__(self, channels: int, expansion: int = 2) -> None:
        super().__init__()
        inner = channels * expansion
        self.body = nn.Sequential(
            DWConv(channels, channels, 5), Conv(channels, inner), Conv(inner, channels, act=False)
        )
        last: Conv = self.body[-1]
        nn.init.constant_(last.bn.weight, 0.1)  # untrained, it passes the pretrained features nearly unchanged

    def forward(self, x: Tensor) -> Tensor:
        return x + self.body(x)


class SeparableNeck(nn.Module):
    """Top-down, then bottom-up, over the maps at strides 8, 16 and 32."""

    def __init__(self, inputs: Sequence[int], widths: Sequence[int]) -> None:
        super().__init__()
        fine, middle, coarse = widths

        def node(count: int, width: int, blocks: int) -> nn.Module:
            return nn.Sequential(
                WeightedFusion([width] * count, width), *(SeparableBlock(width) for _ in range(blocks))
            )

        def down(width: int, wider: int) -> nn.Module:
            return nn.Sequential(DWConv(width, width, 3, 2), Conv(width, wider))

        self.lateral = nn.ModuleList(Conv(count, width) for count, width in zip(inputs, widths, strict=True))
        self.context = SeparableBlock(coarse)
        self.narrow = nn.ModuleList([Conv(coarse, middle), Conv(middle, fine)])
        self.top_down = nn.ModuleList([node(2, middle, 2), node(2, fine, 1)])
        self.down = nn.ModuleList([down(fine, middle), down(middle, coarse)])
        self.bottom_up = nn.ModuleList([node(3, middle, 2), node(2, coarse, 1)])

    def forward(self, maps: Sequence[Tensor]) -> list[Tensor]:
        p3, p4, p5 = (lateral(x) for lateral, x in zip(self.lateral, maps, strict=True))
        p5 = self.context(p5)
        between = self.top_down[0]([p4, F.interpolate(self.narrow[0](p5), scale_factor=2.0)])
        p3 = self.top_down[1]([p3, F.interpolate(self.narrow[1](between), scale_factor=2.0)])
        p4 = self.bottom_up[0]([p4, between, self.down[0](p3)])
        return [p3, p4, self.bottom_up[1]([p5, self.down[1](p4)])]
