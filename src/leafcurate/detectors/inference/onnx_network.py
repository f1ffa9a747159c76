"""A model in an ONNX file, run without torch."""

from pathlib import Path

import numpy as np

from leafcurate.detectors.config import ModelConfig
from leafcurate.detectors.inference.detections import Floats, Outputs
from leafcurate.files.images import Pixels
from leafcurate.files.text import parse_json
from leafcurate.parallel.executors import cpu_count
from leafcurate.schemas.errors import FileError
from leafcurate.schemas.telemetry import telemetry_off

with telemetry_off():
    import onnxruntime


class OnnxNetwork:
    runtime = "ONNX Runtime, cpu"

    def __init__(self, file: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = cpu_count(), 3
        options.add_session_config_entry("session.force_spinning_stop", "1")  # the photos are decoded between runs
        try:
            self.session = onnxruntime.InferenceSession(file.read_bytes(), options, ["CPUExecutionProvider"])
        except Exception as error:  # its errors share no base class
            raise FileError(file, "not an ONNX model, or damaged") from error
        stated = self.session.get_modelmeta().custom_metadata_map
        if not {"config", "parameters"} <= stated.keys():
            raise FileError(file, "was not made by `curate compress`, so its classes and outputs are unknown")
        self.config, self.parameters = parse_json(stated["config"], file, ModelConfig), int(stated["parameters"])
        self.weights_checksum = stated.get("weights_checksum")

    def __call__(self, images: Pixels, sensors: Floats) -> Outputs:
        return Outputs(*self.session.run(None, feeds(self.config, images, sensors)))


def feeds(config: ModelConfig, images: Pixels, sensors: Floats) -> dict[str, Floats]:
    planes = np.ascontiguousarray(images.transpose(0, 3, 1, 2), np.float32)
    planes /= 255
    return {"images": planes} | ({"sensors": sensors} if config.sensors else {})
