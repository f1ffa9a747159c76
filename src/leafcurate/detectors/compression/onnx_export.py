"""A detector as an ONNX file of any batch and image size, and that file in int8."""

import copy
import io
import logging
import re
import warnings
from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np
import onnx
import torch

from leafcurate.curation.examples.splits import Example
from leafcurate.detectors import run_folder
from leafcurate.detectors.config import STRIDE
from leafcurate.detectors.inference.detections import Floats, Network, Outputs, batch_of
from leafcurate.detectors.inference.onnx_network import OnnxNetwork, feeds
from leafcurate.detectors.inference.torch_network import Deployed, TorchNetwork
from leafcurate.detectors.libraries.host import ultralytics_contained
from leafcurate.detectors.models.base import Detector
from leafcurate.detectors.run_record import ONNX_COPY, weights_checksum
from leafcurate.files.atomic import replacing, write_atomically
from leafcurate.schemas.telemetry import telemetry_off

with telemetry_off():
    from onnxruntime import quantization

_OPSET = 18
_BINS = 16
_CALIBRATION_PHOTOS = 64
_MOST_EXPORT_ERROR = 1e-3  # of an output's largest value: above rounding, and under a pixel

_log = logging.getLogger(__name__)


class _MeanBin(torch.nn.Module):
    """Ultralytics' DFL, without the softmax over 16 values at a time that ONNX Runtime is slow at."""

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        logits = x.reshape(x.shape[0], 4, _BINS, -1)
        weights = (logits - logits.amax(2, keepdim=True)).exp()
        return (weights * torch.arange(float(_BINS))[:, None]).sum(2) / weights.sum(2)


def export_onnx(detector: Detector, file: Path, **metadata: str) -> None:
    config, deployed = detector.config, Deployed(copy.deepcopy(detector).fuse(verbose=False)).eval()
    deployed.detector.head.dynamic, deployed.detector.head.dfl = True, _MeanBin()
    inputs = {"images": torch.zeros(2, 3, config.imgsz, config.imgsz)}
    inputs |= {"sensors": torch.zeros(2, len(config.sensors))} if config.sensors else {}
    with torch.no_grad():
        outputs = Outputs._fields[: len(deployed(*inputs.values()))]
    axes = {name: {0: "batch", 1: "anchors"} for name in outputs} | {name: {0: "batch"} for name in inputs}
    axes["images"] |= {2: "height", 3: "width"}
    traced = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        # Tracing takes seconds, where the newer exporter takes a minute.
        torch.onnx.export(
            deployed, tuple(inputs.values()), traced,  # type: ignore[arg-type]
            input_names=list(inputs), output_names=[*outputs],
            dynamic_axes=axes, opset_version=_OPSET, dynamo=False,
        )  # fmt: skip
    model = onnx.load_from_string(traced.getvalue())
    parameters = sum(parameter.numel() for parameter in detector.parameters())
    metadata |= {"config": msgspec.json.encode(config).decode(), "parameters": str(parameters)}
    onnx.helper.set_model_props(model, metadata)
    write_atomically(file, model.SerializeToString())


def add_onnx_copy(run: Path) -> None:
    """Only one that gives the run's own outputs. Not every stock model or timm backbone can be traced."""
    try:
        with ultralytics_contained(), replacing(run / ONNX_COPY) as partial:
            detector = run_folder.load(run)
            export_onnx(detector, partial, weights_checksum=weights_checksum(run))
            _check_same_outputs(TorchNetwork(detector), OnnxNetwork(partial))
    except Exception as error:  # those of torch and ONNX Runtime share no base class
        _log.debug("%s gets no %s: %s", run, ONNX_COPY, error)


def _check_same_outputs(original: Network, exported: Network) -> None:
    """On a batch and a shape that it was not traced with."""
    side = original.config.imgsz
    images = np.random.default_rng(0).integers(256, size=(1, side, side + STRIDE, 3), dtype=np.uint8)
    readings = np.array([[sensor.mean for sensor in original.config.sensors]], np.float32)
    for expected, found in zip(original(images, readings), exported(images, readings), strict=True):
        if expected is not None and found is not None:
            np.testing.assert_allclose(found, expected, atol=_MOST_EXPORT_ERROR * np.abs(expected).max())


class _Calibration(quantization.CalibrationDataReader):
    def __init__(self, file: Path, train: Sequence[Example]) -> None:
        config = OnnxNetwork(file).config
        chosen = np.random.default_rng(0).permutation(len(train))[:_CALIBRATION_PHOTOS]
        self.batches = (feeds(config, *batch_of(config, [train[row]])) for row in chosen)

    def get_next(self) -> dict[str, Floats] | None:
        return next(self.batches, None)


def quantise(file: Path, target: Path, train: Sequence[Example]) -> None:
    """Convolutions in int8, with ranges from training photos.

    Depthwise ones hold few weights and lose the most to rounding, and the head's last ones set the boxes and scores:
    both stay in floats.
    """
    graph = onnx.load(file).graph
    dense = [n for n in graph.node if n.op_type == "Conv" and all(a.i == 1 for a in n.attribute if a.name == "group")]
    chosen = [node.name for node in dense[1:] if not _ends_head(node.name)]
    # It advises a step that fails on dynamic sizes, through calls that would give a bare root logger a handler.
    root, silent = logging.getLogger(), logging.NullHandler()
    root.addHandler(silent)
    try:
        with replacing(target) as partial:
            quantization.quantize_static(
                file, partial, _Calibration(file, train), per_channel=True, nodes_to_quantize=chosen,
                op_types_to_quantize=["Conv"], activation_type=quantization.QuantType.QUInt8,
                reduce_range=True,  # or processors without VNNI overflow
            )  # fmt: skip
    finally:
        root.removeHandler(silent)


def _ends_head(name: str) -> bool:
    return bool(re.search(r"/(cv2|cv3|stages)\.\d\.2/Conv", name))
