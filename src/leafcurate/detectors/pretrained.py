"""Starting weights. Where they cannot be had, training says so at once and starts from scratch."""

import logging
import os
import shutil
import sys
from http.client import HTTPException
from typing import Any
from urllib.request import urlopen

import timm
from torch import Tensor
from ultralytics.nn.tasks import torch_safe_load

from leafcurate.detectors import CACHE
from leafcurate.detectors.config import SCRATCH, TIMM
from leafcurate.schemas.errors import FileError, UsageError

_RELEASE = "https://github.com/ultralytics/assets/releases/download/v8.4.0"
_TIMEOUT_SECONDS = 10

logging.getLogger("timm").setLevel(logging.ERROR)  # it warns of the classifier that a backbone has no use for


def coco_weights(model: str) -> dict[str, Tensor] | None:
    name = f"{model}u.pt" if model.startswith("yolov5") else f"{model}.pt"  # the plain yolov5 files have the old head
    file = CACHE / name
    if not file.exists():
        partial = file.with_suffix(f".{os.getpid()}.part")
        try:
            CACHE.mkdir(parents=True, exist_ok=True)
            address = f"{os.environ.get('LEAFCURATE_YOLO_WEIGHTS', _RELEASE)}/{name}"
            with urlopen(address, timeout=_TIMEOUT_SECONDS) as response, partial.open("wb") as copy:
                shutil.copyfileobj(response, copy)
            partial.replace(file)
        except (OSError, HTTPException) as error:
            partial.unlink(missing_ok=True)
            _warn(name, f"{error}; a copy at {file} would be used")
            return None
    try:
        checkpoint = torch_safe_load(str(file), safe_only=True)[0]
        return (checkpoint.get("ema") or checkpoint["model"]).float().state_dict()
    except Exception as error:  # torch and pickle raise many types on a damaged file
        raise FileError(file, f"not a YOLO checkpoint that loads safely ({type(error).__name__}): delete it") from error


def timm_features(name: str, pretrained: bool) -> tuple[Any, str]:
    """A timm backbone that returns its feature maps, and where its weights came from."""
    name = name.removeprefix("timm/")
    if not timm.is_model(name):
        raise UsageError(f"timm has no model called '{name}'")
    try:
        untrained = timm.create_model(name, features_only=True)
    except RuntimeError as error:
        raise UsageError(f"timm cannot make a backbone of '{name}': {error}") from error
    if pretrained:
        try:
            return timm.create_model(name, pretrained=True, features_only=True), f"{TIMM} for {name}"
        except (OSError, RuntimeError) as error:
            _warn(name, str(error).splitlines()[0])
    return untrained, SCRATCH


def _warn(name: str, cause: str) -> None:
    print(
        f"Warning: cannot get {name} ({cause}). Training from scratch, which needs many more epochs.", file=sys.stderr
    )
