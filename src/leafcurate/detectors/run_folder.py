"""A run's weights and config. Loading them runs no pickled code."""

from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file
from safetensors.torch import save as serialise
from torch import Tensor, nn

from leafcurate.detectors.config import ModelConfig
from leafcurate.detectors.models.base import Detector
from leafcurate.detectors.models.build import build
from leafcurate.detectors.run_record import CONFIG, WEIGHTS
from leafcurate.files.atomic import write_atomically
from leafcurate.files.text import read_json, write_json
from leafcurate.schemas.errors import FileError


def write_tensors(path: Path, tensors: dict[str, Tensor], metadata: dict[str, str] | None = None) -> None:
    write_atomically(path, serialise({name: value.cpu().contiguous() for name, value in tensors.items()}, metadata))


def write_weights(model: Detector, path: Path) -> None:
    write_tensors(path, model.model.state_dict(prefix="model."))  # without what only teaches it


def save(model: Detector, run: Path) -> None:
    write_json(run / CONFIG, model.config, indent=2)
    write_weights(model, run / WEIGHTS)


def load(run: Path) -> Detector:
    return with_weights(read_json(run / CONFIG, ModelConfig), run / WEIGHTS).eval()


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
    for name, module in model.named_modules():
        if isinstance(module, nn.Conv2d | nn.BatchNorm2d):
            for key, tensor in module.state_dict(keep_vars=True).items():
                tensor.data = weights[f"{name}.{key}"].clone()
        if isinstance(module, nn.BatchNorm2d):
            module.num_features = len(module.weight)
        elif isinstance(module, nn.Conv2d):
            module.groups = len(module.weight) if 1 < module.groups == module.out_channels else module.groups
            module.out_channels, module.in_channels = len(module.weight), module.weight.shape[1] * module.groups
