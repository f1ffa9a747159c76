"""YOLO-BSMamba: YOLOv8s with SimAM in the backbone, and HCMamba blocks and BiFPN fusion in the neck."""

from collections.abc import Callable

from torch import nn
from ultralytics.nn.modules import C2f

from leafcurate.detectors.config import BSMambaSwitches, ModelConfig
from leafcurate.detectors.layers.fusion import WeightedFusion
from leafcurate.detectors.layers.hcmamba import HCMamba
from leafcurate.detectors.layers.simam import SimAM
from leafcurate.detectors.layers.swin import swin_stage
from leafcurate.detectors.models.base import Detector
from leafcurate.detectors.models.stock import stock_layers

# Positions in Ultralytics' yolov8.yaml, and the widths that its scale s gives them.
_BACKBONE_C2F = (2, 4, 6, 8)
_WIDTH = {4: 128, 6: 256, 9: 512, 10: 512, 12: 256, 13: 256, 15: 128, 16: 128, 18: 256, 19: 256, 21: 512}
_JOINS = {11: [10, 6], 14: [13, 4], 17: [16, 12], 20: [19, 9]}  # each is followed by a C2f
_BIFPN_SHORTCUTS = {17: [6]}  # P4 goes straight from the backbone to its output node (equation 13)
_BLOCKS: dict[str, Callable[[int, int], nn.Module]] = {"hcmamba": HCMamba, "swin": swin_stage, "c2f": C2f}


def bsmamba(config: ModelConfig, pretrained: bool) -> Detector:
    switches = BSMambaSwitches(**config.switches)
    layers, start = stock_layers("yolov8s", len(config.classes), pretrained)
    if switches.simam:
        for index in _BACKBONE_C2F:
            layers[index] = nn.Sequential(layers[index], SimAM())  # a subclass of C2f would lose its forward on export
    for join, sources in _JOINS.items():
        inputs, outputs = sum(_WIDTH[source] for source in sources), _WIDTH[join + 1]
        if switches.bifpn:
            fused = sources + _BIFPN_SHORTCUTS.get(join, [])
            layers[join], inputs = WeightedFusion([_WIDTH[source] for source in fused], outputs), outputs
            vars(layers[join])["f"] = fused
        if switches.bifpn or switches.neck != "c2f":
            layers[join + 1] = _BLOCKS[switches.neck](inputs, outputs)
    return Detector(config, layers, start)
