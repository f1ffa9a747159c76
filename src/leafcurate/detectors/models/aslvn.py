"""The ASLVN detector: a light backbone and neck, a belief over disease states, and attention led by that belief."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from leafcurate.detectors.config import ModelConfig
from leafcurate.detectors.layers.attention import ATTENTIONS
from leafcurate.detectors.layers.latent_state import LatentStateNetwork
from leafcurate.detectors.layers.sensor_fusion import SensorFusion
from leafcurate.detectors.layers.separable_neck import SeparableNeck
from leafcurate.detectors.libraries.ultralytics_api import Conv, Detect, DWConv
from leafcurate.detectors.models.backbone import STRIDES, Backbone
from leafcurate.detectors.models.base import Detector, vary_first_boxes
from leafcurate.detectors.models.registry import AslvnSwitches
from leafcurate.detectors.models.staged_loss import StagedLoss
from leafcurate.detectors.states import STATES
from leafcurate.schemas.records import STAGES

_WIDTHS = (128, 256, 512)
_SMALL_WIDTHS = (48, 96, 192)


class StateModule(nn.Module):
    """Fuses the sensors, infers the state, and weights the maps by it."""

    def __init__(self, config: ModelConfig, switches: AslvnSwitches, widths: Sequence[int]) -> None:
        super().__init__()
        self.sensors = SensorFusion(config.sensors, widths) if config.sensors else None
        self.latent = LatentStateNetwork(widths[1]) if switches.latent else None
        attention = ATTENTIONS.get(switches.attention)
        self.attention = attention(widths, len(STATES) if switches.latent else 1) if attention else None

    def forward(self, maps: Sequence[Tensor], readings: Tensor | None) -> tuple[Sequence[Tensor], Tensor | None]:
        if self.sensors and readings is not None:
            maps = self.sensors(maps, readings)
        log_belief = self.latent(maps[1].mean((2, 3))) if self.latent else None
        if self.attention:
            belief = torch.ones_like(maps[1][:, :1, 0, 0]) if log_belief is None else log_belief.exp()
            maps = self.attention(maps, belief)
        return maps, log_belief


def _separable(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(DWConv(inputs, inputs, 3), Conv(inputs, outputs))


class StagedDetect(Detect):
    """Ultralytics' head, with stage logits for each anchor among its raw outputs."""

    legacy = False  # on Detect itself, this is whatever the last model parsed set it to

    def __init__(self, classes: int, widths: Sequence[int], staged: bool, small: bool) -> None:
        super().__init__(classes, ch=widths)
        self.staged = staged  # with no stage to learn, that branch is not run
        if small:  # Ultralytics' full 3×3 convolutions would be a large part of the student's work
            self.cv2 = nn.ModuleList(
                nn.Sequential(_separable(width, 64), _separable(64, 64), nn.Conv2d(64, 4 * self.reg_max, 1))
                for width in widths
            )
        self.stages = nn.ModuleList(
            nn.Sequential(DWConv(width, width, 3), Conv(width, 64), nn.Conv2d(64, len(STAGES), 1)) for width in widths
        )
        self.stride = torch.tensor(STRIDES, dtype=torch.float)
        self.bias_init()
        vary_first_boxes(self)

    def forward_head(self, x: list[Tensor], **heads: Any) -> dict[str, Any]:
        if not self.staged:
            return super().forward_head(x, **heads)
        stages = torch.cat([branch(level).flatten(2) for branch, level in zip(self.stages, x, strict=True)], dim=2)
        return super().forward_head(x, **heads) | {"stages": stages}


class Aslvn(Detector):
    def __init__(self, config: ModelConfig, pretrained: bool) -> None:
        switches = AslvnSwitches(**config.switches)
        widths = _SMALL_WIDTHS if switches.small else _WIDTHS
        backbone = Backbone(switches.backbone, pretrained)
        neck = SeparableNeck(backbone.widths, widths)
        head = StagedDetect(len(config.classes), widths, bool(config.stage_counts), switches.small)
        super().__init__(config, [backbone, neck, StateModule(config, switches, widths), head], backbone.start)

    def predict(self, x: Tensor, sensors: Tensor | None = None, **_: Any) -> Any:
        """`sensors` is (batch, sensors) in the config's order, NaN where missing."""
        backbone, neck, state, head = self.model
        maps, log_belief = state(neck(backbone(x)), sensors)
        outputs = head(list(maps))
        if log_belief is not None and not head.export:
            raw = outputs if head.training else outputs[1]
            raw["log_belief"] = log_belief
        return outputs

    def run(self, batch: dict[str, Any]) -> Any:
        return self.predict(batch["img"], batch["sensors"])

    def init_criterion(self) -> StagedLoss:
        return StagedLoss(self)
