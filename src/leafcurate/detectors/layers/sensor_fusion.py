"""Environmental and spectral readings, added to the image features (ASLVN paper, section 3.1)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from leafcurate.detectors.config import Sensor

_HIDDEN = 64
# In training. A model that nearly always has its readings never learns to tell from the photo alone.
_EACH_WITHHELD, _ALL_WITHHELD = 0.1, 0.6


class SensorFusion(nn.Module):
    """A missing reading is NaN. With every reading missing, the maps pass unchanged."""

    means: Tensor
    deviations: Tensor

    def __init__(self, sensors: Sequence[Sensor], widths: Sequence[int]) -> None:
        super().__init__()
        self.widths = list(widths)
        self.register_buffer("means", torch.tensor([sensor.mean for sensor in sensors]), persistent=False)
        self.register_buffer("deviations", torch.tensor([sensor.deviation for sensor in sensors]), persistent=False)
        self.encode = nn.Sequential(
            nn.Linear(2 * len(sensors), _HIDDEN, bias=False), nn.SiLU(), nn.Linear(_HIDDEN, sum(widths), bias=False)
        )

    def forward(self, maps: Sequence[Tensor], readings: Tensor) -> list[Tensor]:
        present = readings.isfinite()
        if self.training:
            present = (
                present
                & (torch.rand_like(readings) > _EACH_WITHHELD)
                & (torch.rand_like(readings[:, :1]) > _ALL_WITHHELD)
            )
        standard = torch.where(present, (readings - self.means) / self.deviations, 0).clamp(-5, 5)
        shifts = self.encode(torch.cat([standard, present.to(standard.dtype)], dim=1)).split(self.widths, dim=1)
        return [x + shift[:, :, None, None].to(x.dtype) for x, shift in zip(maps, shifts, strict=True)]
