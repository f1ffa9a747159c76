"""The ASLVN detector: a light backbone and neck, a belief over disease states, and attention led by that belief."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from ultralytics.nn.modules import Conv, Detect, DWConv

from leafcurate.detectors.config import AslvnSwitches, ModelConfig
from leafcurate.detectors.layers.attention import ATTENTIONS
from leafcurate.detectors.layers.latent_state import STATES, LatentStateNetwork
from leafcurate.detectors.layers.sensor_fusion import SensorFusion
from leafcurate.detectors.layers.separable_neck import SeparableNeck
from leafcurate.detectors.models.base import Detector, vary_first_boxes
from leafcurate.detectors.models.staged_loss import StagedLoss
from leafcurate.detectors.pretrained import timm_features
from leafcurate.schemas.errors import UsageError
from leafcurate.schemas.records import STAGES

_STRIDES = (8, 16, 32)
_WIDTHS = (128, 256, 512)


class Backbone(nn.Module):
    mean: Tensor
    deviation: Tensor

    def __init__(self, name: str, pretrained: bool) -> None:
        super().__init__()
        self.features, self.start = timm_features(name, pretrained)
        strides, widths = self.features.feature_info.reduction(), self.features.feature_info.channels()
        if not set(_STRIDES) <= set(strides):
            raise UsageError(f"backbone {name} has no maps at strides 8, 16 and 32")
        self.levels = [strides.index(stride) for stride in _STRIDES]
        self.widths = [widths[level] for level in self.levels]
        for buffer, key in (("mean", "mean"), ("deviation", "std")):
            self.register_buffer(buffer, torch.tensor(self.features.pretrained_cfg[key]).view(1, 3, 1, 1))

    def forward(self, images: Tensor) -> list[Tensor]:
        maps = self.features((images - self.mean) / self.deviation)
        return [maps[level] for level in self.levels]


class StateModule(nn.Module):
    """Fuses the sensors, infers the state, and weights the maps by it."""

    def __init__(self, config: ModelConfig, switches: AslvnSwitches) -> None:
        super().__init__()
        self.sensors = SensorFusion(config.sensors, _WIDTHS) if config.sensors else None
        self.latent = LatentStateNetwork(_WIDTHS[1]) if switches.latent else None
        attention = ATTENTIONS.get(switches.attention)
        self.attention = attention(_WIDTHS, len(STATES) if switches.latent else 1) if attention else None

    def forward(self, maps: Sequence[Tensor], readings: Tensor | None) -> tuple[Sequence[Tensor], Tensor | None]:
        if self.sensors and readings is not None:
            maps = self.sensors(maps, readings)
        log_belief = self.latent(maps[1].mean((2, 3))) if self.latent else None
        if self.attention:
            maps = self.attention(
                maps, torch.ones_like(maps[1][:, :1, 0, 0]) if log_belief is None else log_belief.exp()
            )
        return maps, log_belief


class StagedDetect(Detect):
    """Ultralytics' head, with stage logits for each anchor among its raw outputs."""

    legacy = False  # on Detect itself, this is whatever the last model parsed set it to

    def __init__(self, classes: int) -> None:
        super().__init__(classes, ch=_WIDTHS)
        self.stages = nn.ModuleList(
            nn.Sequential(DWConv(width, width, 3), Conv(width, 64), nn.Conv2d(64, len(STAGES), 1)) for width in _WIDTHS
        )
        self.stride = torch.tensor(_STRIDES, dtype=torch.float)
        self.bias_init()
        vary_first_boxes(self)

    def forward_head(self, x: list[Tensor], **heads: Any) -> dict[str, Any]:
        stages = torch.cat([branch(level).flatten(2) for branch, level in zip(self.stages, x, strict=True)], dim=2)
        return super().forward_head(x, **heads) | {"stages": stages}


class Aslvn(Detector):
    def __init__(self, config: ModelConfig, pretrained: bool) -> None:
        switches = AslvnSwitches(**config.switches)
        backbone = Backbone(switches.backbone, pretrained)
        neck, head = SeparableNeck(backbone.widths, _WIDTHS), StagedDetect(len(config.classes))
        super().__init__(config, [backbone, neck, StateModule(config, switches), head], backbone.start)

    def predict(self, x: Tensor, sensors: Tensor | None = None, **_: Any) -> Any:
        """`sensors` is (batch, sensors) in the config's order, NaN where missing."""
        backbone, neck, state, head = self.model
        maps, log_belief = state(neck(backbone(x)), sensors)
        outputs = head(list(maps))
        if log_belief is not None and not head.export:
            (outputs if head.training else outputs[1])["log_belief"] = log_belief
        return outputs

    def run(self, batch: dict[str, Any]) -> Any:
        return self.predict(batch["img"], batch["sensors"])

    def init_criterion(self) -> StagedLoss:
        return StagedLoss(self)
