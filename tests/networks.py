"""Untrained networks to test with."""

from types import SimpleNamespace

import torch

from leafcurate.detectors.config import ModelConfig
from leafcurate.detectors.models.build import build


def model_of(name, switches=None, sensors=(), **options):
    torch.manual_seed(0)
    config = ModelConfig(
        model=name,
        classes=list("abcdefghi"),
        switches=switches or {},
        sensors=list(sensors),
        stage_counts={"a": [1, 1, 1]},
    )
    model = build(config, **options)
    model.args = SimpleNamespace(box=7.5, cls=0.5, dfl=1.5)  # the loss gains, which a trainer would set
    return model


def with_statistics(model):
    """With batch statistics that are not the identity, as after training."""
    with torch.no_grad():
        for _ in range(8):
            model.train()(torch.rand(4, 3, 64, 64))
    return model.eval()


def parameters(model):
    return sum(parameter.numel() for parameter in model.parameters())
