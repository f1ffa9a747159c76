"""The Mamba2 block (Dao and Gu 2024, section 7)."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from leafcurate.detectors.layers.ssd import ssd_scan


class Mamba2(nn.Module):
    """A forward scan over (batch, length, width), with one scalar decay a head and input-dependent B, C and step."""

    def __init__(
        self, width: int, state_size: int = 32, head_size: int = 64, expansion: int = 2, kernel: int = 4
    ) -> None:
        super().__init__()
        inner = expansion * width
        self.heads = max(inner // head_size, 1)
        self.scanned_sizes = [inner, state_size, state_size]
        scanned = sum(self.scanned_sizes)
        self.projected_sizes = [inner, scanned, self.heads]
        self.project_in = nn.Linear(width, sum(self.projected_sizes), bias=False)
        self.conv = nn.Conv2d(scanned, scanned, (1, kernel), groups=scanned)  # 2-D, for its fast channels-last kernels
        step = torch.empty(self.heads).uniform_(math.log(1e-3), math.log(1e-1)).exp()
        self.step_bias = nn.Parameter(step.expm1().log())  # softplus gives the step back
        self.a_log = nn.Parameter(torch.empty(self.heads).uniform_(1, 16).log())
        self.skip = nn.Parameter(torch.ones(self.heads))
        self.norm_weight = nn.Parameter(torch.ones(inner))
        self.project_out = nn.Linear(inner, width, bias=False)

    def forward(self, sequence: Tensor) -> Tensor:
        gate, scanned, step = _projected(self.project_in.weight, sequence).split(self.projected_sizes, dim=-1)
        causal = F.pad(scanned, (0, 0, self.conv.kernel_size[1] - 1, 0))[:, None].permute(0, 3, 1, 2)
        x, b, c = F.silu(self.conv(causal)).permute(0, 2, 3, 1)[:, 0].split(self.scanned_sizes, dim=-1)
        x = x.unflatten(-1, (self.heads, -1))
        step = F.softplus(step + self.step_bias)
        y = ssd_scan(x * step.to(x.dtype)[..., None], -self.a_log.exp() * step, b, c)
        y = y.addcmul(x, self.skip.to(x.dtype)[:, None])
        gated = (y.flatten(2) * F.silu(gate)).to(self.norm_weight.dtype)
        # RMS normalisation, written out: nn.RMSNorm exports only to ONNX versions that few runtimes have.
        scale = (gated.square().mean(-1, keepdim=True) + 1e-5).rsqrt()
        return _projected(self.project_out.weight * self.norm_weight, gated * scale)


def _projected(weight: Tensor, sequence: Tensor) -> Tensor:
    """A linear map as a 1×1 convolution, which some processors run three times as fast."""
    as_image = sequence[:, None].permute(0, 3, 1, 2)
    return F.conv2d(as_image, weight[..., None, None], None, 1, 0, 1, 1).permute(0, 2, 3, 1)[:, 0]
