"""The hybrid convolutional Mamba block (YOLO-BSMamba paper, section 2.2.3)."""

import torch
from torch import Tensor, nn

from leafcurate.detectors.layers.mamba2 import Mamba2
from leafcurate.detectors.libraries.ultralytics_api import Conv, DWConv


class DCBlock(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            DWConv(channels, channels, 3), Conv(channels, channels), Conv(channels, channels, act=False)
        )

    def forward(self, x: Tensor) -> Tensor:
        return x + self.body(x)


class ConvSSM(nn.Module):
    """Half the channels see their neighbours through convolutions, and half all earlier pixels through Mamba2."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        half = channels // 2
        self.local = nn.Sequential(Conv(half, half, 3), Conv(half, half, 3))
        self.scan = nn.Sequential(nn.LayerNorm(half), Mamba2(half))
        self.mix = Conv(channels, channels)

    def forward(self, x: Tensor) -> Tensor:
        near, far = x.chunk(2, dim=1)
        pixels = far.permute(0, 2, 3, 1)
        scanned = self.scan(pixels.flatten(1, 2)).reshape(pixels.shape).permute(0, 3, 1, 2)
        return x + self.mix(torch.cat([self.local(near), scanned], dim=1))


class HCMamba(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.main = nn.Sequential(Conv(inputs, outputs), DCBlock(outputs), ConvSSM(outputs))
        self.parallel = nn.Sequential(DWConv(inputs, inputs, 3), Conv(inputs, outputs))

    def forward(self, x: Tensor) -> Tensor:
        return self.main(x) + self.parallel(x)
