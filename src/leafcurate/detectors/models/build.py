"""The detectors by name. Any other name is one of Ultralytics' own."""

from collections.abc import Callable

from leafcurate.detectors.config import ModelConfig, checked_switches
from leafcurate.detectors.models.aslvn import Aslvn
from leafcurate.detectors.models.base import Detector
from leafcurate.detectors.models.bsmamba import bsmamba
from leafcurate.detectors.models.stock import stock

MODELS: dict[str, Callable[[ModelConfig, bool], Detector]] = {"bsmamba": bsmamba, "aslvn": Aslvn}


def build(config: ModelConfig, *, pretrained: bool = False) -> Detector:
    config.switches = checked_switches(config.model, config.switches)
    return MODELS.get(config.model, stock)(config, pretrained)
