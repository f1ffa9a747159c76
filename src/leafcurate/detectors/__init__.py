"""Models, training and scoring. The only folder that imports torch."""

import os
from pathlib import Path

from leafcurate.schemas.errors import require_extra

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "leafcurate"

# Ultralytics reads these from the environment: no analytics, no pip installs, no pickled code, and settings of our own.
ULTRALYTICS_SETTINGS = {
    "YOLO_OFFLINE": "1",
    "YOLO_AUTOINSTALL": "0",
    "YOLO_VERBOSE": "0",
    "YOLO_CONFIG_DIR": str(CACHE),
    "ULTRALYTICS_SAFE_LOAD": "1",
}


def require_training() -> None:
    require_extra("train", "torch", "torchvision", "ultralytics", "timm", "safetensors", "onnx", "onnxruntime")
