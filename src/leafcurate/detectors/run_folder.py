"""A run's weights and config. Loading them runs no pickled code."""

from pathlib import Path

import msgspec
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file
from safetensors.torch import save as serialise
from torch import Tensor, nn

from leafcurate.detectors.config import ModelConfig
from leafcurate.detectors.models.base import Detector
from leafcurate.detectors.models.build import build
from leafcurate.detectors.run_record import CONFIG, WEIGHTS, as_run, is_weights_file, weights_of
from leafcurate.files.atomic import write_atomically
from leafcurate.files.text import parse_json, read_json, write_json
from leafcurate.schemas.errors import FileError


def write_tensors(path: Path, tensors: dict[str, Tensor], metadata: dict[str, str] | None = None) -> None:
    write_atomically(path, serialise({name: value.cpu().contiguous() for name, value in tensors.items()}, metadata))


def write_weights(model: Detector, path: Path) -> None:
    """With the config, so that the file works on its own, and without the layers that only serve distillation."""
    write_tensors(path, model.model.state_dict(prefix="model."), {"config": msgspec.json.encode(model.config).decode()})


def save(model: Detector, run: Path) -> None:
    write_json(run / CONFIG, model.config, indent=2, whole=True)
    write_weights(model, run / WEIGHTS)


def load(model: Path) -> Detector:
    """From a run's folder, or a weights file."""
    return with_weights(read_config(model), weights_of(model)).eval()


def read_config(model: Path) -> ModelConfig:
    model = as_run(model)
    if not is_weights_file(model):
        return read_json(model / CONFIG, ModelConfig)
    try:
        with safe_open(model, "np") as file:
            metadata = file.metadata() or {}
    except (OSError, SafetensorError) as error:
        raise FileError(model, "not a safetensors file, or damaged") from error
    if "config" not in metadata:
        raise FileError(model, f"does not say what model it holds: it needs the name {WEIGHTS}, beside its {CONFIG}")
    return parse_json(metadata["config"], model, ModelConfig)


def with_weights(config: ModelConfig, file: Path) -> Detector:
    model = build(config)
    try:
        weights = load_file(file)
        if config.pruned:
            narrow(model, weights)
        model.load_state_dict(weights)
    except (OSError, SafetensorError, RuntimeError, KeyError) as error:
        raise FileError(file, f"missing, damaged, or not the weights of the model in {CONFIG}") from error
    return model


def narrow(model: Detector, weights: dict[str, Tensor]) -> None:
    """Make each convolution and norm as wide as its pruned weights."""
    for name, module in model.named_modules():
        if isinstance(module, nn.Conv2d | nn.BatchNorm2d):
            for key, tensor in module.state_dict(keep_vars=True).items():
                tensor.data = weights[f"{name}.{key}"].clone()
        if isinstance(module, nn.BatchNorm2d):
            module.num_features = len(module.weight)
        elif isinstance(module, nn.Conv2d):
            if 1 < module.groups == module.out_channels:  # depthwise
                module.groups = len(module.weight)
            module.out_channels, module.in_channels = len(module.weight), module.weight.shape[1] * module.groups
