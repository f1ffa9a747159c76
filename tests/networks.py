"""Untrained networks to test with."""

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
    return build(config, **options)


def settled(model):
    """With batch statistics that are not the identity, as after training."""
    with torch.no_grad():
        for _ in range(12):
            model.train()(torch.rand(4, 3, 64, 64))
    return model.eval()


def parameters(model):
    return sum(parameter.numel() for parameter in model.parameters())
