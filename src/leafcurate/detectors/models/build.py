"""A network from its config."""

from pkgutil import resolve_name

from leafcurate.detectors.config import ModelConfig
from leafcurate.detectors.models.base import Detector
from leafcurate.detectors.models.registry import checked_switches, model_named


def build(config: ModelConfig, *, pretrained: bool = False) -> Detector:
    config.switches = checked_switches(config.model, config.switches)
    builder = resolve_name(f"{__package__}.{model_named(config.model).builder}")
    return builder(config, pretrained)
