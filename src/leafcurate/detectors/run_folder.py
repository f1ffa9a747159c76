"""A run's weights and config. Loading them runs no pickled code."""

from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file
from safetensors.torch import save as serialise

from leafcurate.converters.text import read_json, write_json
from leafcurate.detectors.config import ModelConfig
from leafcurate.detectors.models.base import Detector
from leafcurate.detectors.models.build import build
from leafcurate.schemas.errors import FileError

WEIGHTS = "best.safetensors"
CONFIG = "config.json"


def save(model: Detector, run: Path) -> None:
    write_json(run / CONFIG, model.config, indent=2)
    partial = run / f"{WEIGHTS}.part"
    partial.write_bytes(serialise({name: value.cpu().contiguous() for name, value in model.state_dict().items()}))
    partial.replace(run / WEIGHTS)


def load(run: Path) -> Detector:
    model = build(read_json(run / CONFIG, ModelConfig))
    try:
        model.load_state_dict(load_file(run / WEIGHTS))
    except (OSError, SafetensorError, RuntimeError) as error:
        raise FileError(run / WEIGHTS, f"missing, damaged, or not the weights of the model in {CONFIG}") from error
    return model.eval()
