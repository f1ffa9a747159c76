"""A trained model, from a run's folder, its weights file or an ONNX file."""

import re
from pathlib import Path

from leafcurate.detectors import require_training
from leafcurate.detectors.config import check_imgsz
from leafcurate.detectors.inference.detections import Network
from leafcurate.detectors.run_record import check_is_model, is_onnx
from leafcurate.schemas.errors import UsageError, require_extra
from leafcurate.schemas.tiles import check_tile_side


def check_one_device(device: str | None) -> None:
    if device and not re.fullmatch(r"cpu|mps|cuda(:\d+)?", device):
        raise UsageError(f"device '{device}' must be cpu, mps, cuda or cuda:N")


def load_network(model: Path, imgsz: int | None = None, tile: int | None = None, device: str | None = None) -> Network:
    """`imgsz` and `tile` are as in training unless stated. A tile of 0 means whole photos."""
    check_imgsz(imgsz)
    if tile:
        check_tile_side(tile)
    check_one_device(device)
    check_is_model(model)
    network: Network
    if is_onnx(model):
        if device not in (None, "cpu"):
            raise UsageError(f"{model} is an ONNX file, which runs on the CPU: leave out --device, or name its run")
        require_extra("onnx", "onnxruntime")
        from leafcurate.detectors.inference.onnx_network import OnnxNetwork

        network = OnnxNetwork(model)
    else:
        require_training()
        from leafcurate.detectors import run_folder
        from leafcurate.detectors.inference.torch_network import TorchNetwork

        network = TorchNetwork.fastest(run_folder.load(model), device)
    network.config.imgsz = imgsz or network.config.imgsz
    if tile is not None:
        network.config.tile = tile or None
    return network
