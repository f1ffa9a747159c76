"""SimAM (Yang et al. 2021; YOLO-BSMamba paper, equations 8 to 11)."""

import torch
from torch import Tensor, nn

_REGULARISER = 1e-4


class SimAM(nn.Module):
    """Weights each value by how far it stands out in its channel. It has no parameters."""

    def forward(self, x: Tensor) -> Tensor:
        others = max(x.shape[2] * x.shape[3] - 1, 1)
        wide = x.float() if x.dtype == torch.float16 else x  # these squares and sums pass float16's range
        deviation = (wide - wide.mean(dim=(2, 3), keepdim=True)).square()
        variance = deviation.sum(dim=(2, 3), keepdim=True) / others
        weights = torch.addcmul(wide.new_tensor(0.5), deviation, 0.25 / (variance + _REGULARISER)).sigmoid_()
        return x * weights.to(x.dtype)
