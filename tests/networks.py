"""Untrained networks to test with."""

import copy
from types import SimpleNamespace

import torch

from leafcurate.detectors.config import ModelConfig
from leafcurate.detectors.models.build import build
from leafcurate.detectors.training.trainer import FIRST_LOSS_SCALE

# With float32's on a CPU. An untrained network magnifies any rounding, and a recent card convolves float32 with
# float16's ten bits.
LEAST_GRADIENT_COSINE = {"float32": 0.95, "float16": 0.95, "bfloat16": 0.5}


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


def recurrence(x, log_decay, b, c):
    """The scan, a step at a time."""
    state, outputs = x.new_zeros(x.shape[0], x.shape[2], b.shape[-1], x.shape[3]), []
    for t in range(x.shape[1]):
        state = log_decay[:, t, :, None, None].exp() * state + b[:, t, None, :, None] * x[:, t, :, None, :]
        outputs.append(torch.einsum("bn,bhnp->bhp", c[:, t], state))
    return torch.stack(outputs, dim=1)


def loss_and_gradient(model, batch, precision):
    """The gradient of all the parameters, as one vector. The model is left as it is."""
    model = copy.deepcopy(model).train()
    model.precision, loss_scale = precision, FIRST_LOSS_SCALE if precision == "float16" else 1
    torch.manual_seed(0)
    loss = model(dict(batch))[0].sum()
    (loss * loss_scale).backward()
    gradients = [parameter.grad.flatten() for parameter in model.parameters() if parameter.grad is not None]
    return loss.item(), torch.cat(gradients).cpu().double() / loss_scale
