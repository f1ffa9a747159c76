"""YOLO-BSMamba: YOLOv8s with SimAM in the backbone, and HCMamba blocks and BiFPN fusion in the neck."""

from collections.abc import Callable

from torch import nn

from leafcurate.detectors.config import ModelConfig
from leafcurate.detectors.layers.fusion import WeightedFusion
from leafcurate.detectors.layers.hcmamba import HCMamba
from leafcurate.detectors.layers.simam import SimAM
from leafcurate.detectors.layers.swin import swin_stage
from leafcurate.detectors.libraries.ultralytics_api import C2f, Conv, Index
from leafcurate.detectors.models.backbone import Backbone
from leafcurate.detectors.models.base import Detector
from leafcurate.detectors.models.registry import BSMambaSwitches
from leafcurate.detectors.models.stock import stock_layers

# Positions in Ultralytics' yolov8.yaml, and the widths that its scale s gives them.
_BACKBONE_C2F = (2, 4, 6, 8)
_BACKBONE_OUTPUTS = (4, 6, 8)
_WIDTH = {4: 128, 6: 256, 8: 512, 9: 512, 10: 512, 12: 256, 13: 256, 15: 128, 16: 128, 18: 256, 19: 256, 21: 512}
_JOINS = {11: [10, 6], 14: [13, 4], 17: [16, 12], 20: [19, 9]}  # each is followed by a C2f
_BIFPN_SHORTCUTS = {17: [6]}  # P4 goes straight from the backbone to its output node (equation 13)
_BLOCKS: dict[str, Callable[[int, int], nn.Module]] = {"hcmamba": HCMamba, "swin": swin_stage, "c2f": C2f}


def bsmamba(config: ModelConfig, pretrained: bool) -> Detector:
    switches = BSMambaSwitches(**config.switches)
    width = {index: wide // 2 if switches.small else wide for index, wide in _WIDTH.items()}
    scale = "yolov8n" if switches.small else "yolov8s"
    layers, start = stock_layers(scale, len(config.classes), pretrained and not switches.backbone)
    if switches.backbone:
        backbone = Backbone(switches.backbone, pretrained)
        layers[:9], start = [backbone, *(nn.Identity() for _ in range(8))], backbone.start
        for level, index in enumerate(_BACKBONE_OUTPUTS):
            layers[index] = nn.Sequential(Index(level), Conv(backbone.widths[level], width[index]))
    if switches.simam:
        for index in _BACKBONE_OUTPUTS if switches.backbone else _BACKBONE_C2F:
            layers[index] = nn.Sequential(layers[index], SimAM())  # a subclass of C2f would lose its forward on export
    if switches.backbone:
        for index in _BACKBONE_OUTPUTS:
            vars(layers[index])["f"] = 0  # each takes its level from the timm model, which is layer 0
    for join, sources in _JOINS.items():
        inputs, outputs = sum(width[source] for source in sources), width[join + 1]
        if switches.bifpn:
            fused = sources + _BIFPN_SHORTCUTS.get(join, [])
            layers[join], inputs = WeightedFusion([width[source] for source in fused], outputs), outputs
            vars(layers[join])["f"] = fused
        if switches.bifpn or switches.neck != "c2f":
            layers[join + 1] = _BLOCKS[switches.neck](inputs, outputs)
    return Detector(config, layers, start)
