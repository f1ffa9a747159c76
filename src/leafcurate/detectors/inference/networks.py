"""A trained model, from a run's folder or an ONNX file."""

from pathlib import Path

from leafcurate.detectors import require_training
from leafcurate.detectors.config import check_imgsz
from leafcurate.detectors.inference.detections import Network
from leafcurate.detectors.run_record import check_is_model, is_onnx
from leafcurate.schemas.errors import require_extra


def load_network(model: Path, imgsz: int | None = None) -> Network:
    check_imgsz(imgsz)
    check_is_model(model)
    network: Network
    if is_onnx(model):
        require_extra("onnx", "onnxruntime")
        from leafcurate.detectors.inference.onnx_network import OnnxNetwork

        network = OnnxNetwork(model)
    else:
        require_training()
        from leafcurate.detectors import run_folder
        from leafcurate.detectors.inference.torch_network import TorchNetwork

        network = TorchNetwork.fastest(run_folder.load(model))
    network.config.imgsz = imgsz or network.config.imgsz
    return network
