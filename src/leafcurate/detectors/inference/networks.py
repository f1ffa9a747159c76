"""A trained model, from a run's folder, its weights file or an ONNX file."""

import re
import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from leafcurate.detectors import require_training
from leafcurate.detectors.config import ModelConfig, check_imgsz
from leafcurate.detectors.inference.detections import Network
from leafcurate.detectors.run_record import CONFIG, ONNX_COPY, as_run, check_is_model, is_onnx, weights_checksum
from leafcurate.files.text import read_json
from leafcurate.schemas.errors import FileError, UsageError, require_extra
from leafcurate.schemas.tiles import check_tile_side

if TYPE_CHECKING:
    from leafcurate.detectors.inference.onnx_network import OnnxNetwork


def check_one_device(device: str | None) -> None:
    if device and not re.fullmatch(r"cpu|mps|cuda(:\d+)?", device):
        raise UsageError(f"device '{device}' must be cpu, mps, cuda or cuda:N")


def load_network(
    model: Path, imgsz: int | None = None, tile: int | None = None, device: str | None = None, *, as_torch: bool = False
) -> Network:
    """`imgsz` and `tile` are as in training unless stated. A tile of 0 means whole photos.

    On a CPU a run's ONNX copy is used, unless `as_torch`: importing torch takes longer than predicting 50 photos.
    """
    check_imgsz(imgsz)
    if tile:
        check_tile_side(tile)
    check_one_device(device)
    check_is_model(model)
    network: Network
    if is_onnx(model):
        if device not in (None, "cpu"):
            raise UsageError(f"{model} is an ONNX file, which runs on the CPU: leave out --device, or name its run")
        network = _onnx_network(model)
    else:
        on_cpu = device == "cpu" if device else not _may_have_gpu()
        copy = _onnx_copy(as_run(model)) if on_cpu and not as_torch else None
        network = copy or _torch_network(model, device)
    network.config.imgsz = imgsz or network.config.imgsz
    if tile is not None:
        network.config.tile = tile or None
    return network


def _may_have_gpu() -> bool:
    """Without asking torch. The drivers of NVIDIA and AMD install these programs."""
    return sys.platform == "darwin" or any(map(shutil.which, ("nvidia-smi", "rocm-smi")))


def _onnx_copy(run: Path) -> Network | None:
    """None unless it is whole, and of the weights that the run holds now."""
    if not (run / ONNX_COPY).is_file():
        return None
    try:
        network = _onnx_network(run / ONNX_COPY)
    except FileError:
        return None
    network.config = read_json(run / CONFIG, ModelConfig)  # which its user may have edited
    return network if network.weights_checksum == weights_checksum(run) else None


def _onnx_network(file: Path) -> "OnnxNetwork":
    require_extra("onnx", "onnxruntime")
    from leafcurate.detectors.inference.onnx_network import OnnxNetwork

    return OnnxNetwork(file)


def _torch_network(model: Path, device: str | None) -> Network:
    require_training()
    from leafcurate.detectors import run_folder
    from leafcurate.detectors.inference.torch_network import TorchNetwork

    return TorchNetwork.fastest(run_folder.load(model), device)
