"""Models, training and scoring. The only folder that imports torch."""

import os
from pathlib import Path

from leafcurate.schemas.errors import require_extra

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "leafcurate"

# Ultralytics reads these as it is imported: no analytics, no pip installs, no pickled code, and settings of our own.
for _name, _value in {
    "YOLO_OFFLINE": "1",
    "YOLO_AUTOINSTALL": "0",
    "YOLO_VERBOSE": "0",
    "YOLO_CONFIG_DIR": str(CACHE),
    "ULTRALYTICS_SAFE_LOAD": "1",
    "ORT_DISABLE_TELEMETRY": "1",
}.items():
    os.environ.setdefault(_name, _value)


def require_training() -> None:
    require_extra("train", "torch", "torchvision", "ultralytics", "timm", "safetensors")
    CACHE.mkdir(parents=True, exist_ok=True)
