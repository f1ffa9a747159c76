"""A pair of Swin blocks in HCMamba's place (YOLO-BSMamba paper, table 6)."""

from torch import nn
from torchvision.models.swin_transformer import SwinTransformerBlock
from torchvision.ops import Permute

from leafcurate.detectors.libraries.ultralytics_api import Conv

_WINDOW = 7


def swin_stage(inputs: int, outputs: int) -> nn.Module:
    half = outputs // 2  # which gives about the parameter count of the paper's table
    blocks = [
        SwinTransformerBlock(half, half // 32, [_WINDOW] * 2, [shift] * 2, mlp_ratio=2.0) for shift in (0, _WINDOW // 2)
    ]
    return nn.Sequential(Conv(inputs, half), Permute([0, 2, 3, 1]), *blocks, Permute([0, 3, 1, 2]), Conv(half, outputs))
