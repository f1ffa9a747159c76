"""Starting weights. Where they cannot be had, training stops and says how to go on."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.request import urlopen

from torch import Tensor

from leafcurate.detectors import CACHE
from leafcurate.detectors.config import SCRATCH, TIMM
from leafcurate.detectors.libraries.ultralytics_api import torch_safe_load
from leafcurate.detectors.models.registry import BACKBONE
from leafcurate.files.atomic import write_atomically
from leafcurate.schemas.errors import CurateError, FileError, UsageError
from leafcurate.schemas.telemetry import telemetry_off

_RELEASE = "https://github.com/ultralytics/assets/releases/download/v8.4.0"
_TIMEOUT_SECONDS = 10  # torch.hub's download has none, and would wait for ever behind a firewall that stays silent
_FROM_SCRATCH = "--no-pretrained starts from scratch, which needs many more epochs"


def coco_file(model: str) -> Path:
    name = f"{model}u.pt" if model.startswith("yolov5") else f"{model}.pt"  # the plain yolov5 files have the old head
    return CACHE / name


def coco_address(model: str) -> str:
    return f"{os.environ.get('LEAFCURATE_YOLO_WEIGHTS', _RELEASE)}/{coco_file(model).name}"


def coco_weights(model: str) -> dict[str, Tensor]:
    file, address = coco_file(model), coco_address(model)
    if not file.exists():
        try:
            with urlopen(address, timeout=_TIMEOUT_SECONDS) as response:
                downloaded = response.read()
        except (OSError, HTTPException, ValueError) as error:
            raise CurateError(
                f"cannot download {address} ({error}). To go on:\n"
                f"  - download it elsewhere, and save it as {file}\n"
                f"  - or use ImageNet weights: --model bsmamba --backbone {BACKBONE}, or --model aslvn\n"
                f"  - or {_FROM_SCRATCH}"
            ) from error
        CACHE.mkdir(parents=True, exist_ok=True)
        write_atomically(file, downloaded)
    try:
        checkpoint = torch_safe_load(str(file), safe_only=True)[0]
        return (checkpoint.get("ema") or checkpoint["model"]).float().state_dict()
    except Exception as error:  # torch and pickle raise many types on a damaged file
        raise FileError(file, f"not a YOLO checkpoint that loads safely ({type(error).__name__}): delete it") from error


def timm_model(name: str, **options: Any) -> Any:
    """With its pretrained weights, from Hugging Face or its cache."""
    try:
        with _without_timm_warnings():
            return _timm().create_model(name, pretrained=True, **options)
    except (OSError, RuntimeError) as error:
        cause = str(error).partition("\n")[0]
        raise CurateError(
            f"cannot download timm's weights for {name} ({cause}). HF_ENDPOINT names a mirror, and a copy of "
            "~/.cache/huggingface from a machine that has them works offline"
        ) from error


def timm_features(name: str, pretrained: bool) -> tuple[Any, str]:
    """A timm backbone that returns its feature maps, and where its weights came from."""
    name = name.removeprefix("timm/")
    if not _timm().is_model(name):
        raise UsageError(f"timm has no model called '{name}'")
    try:
        untrained = _timm().create_model(name, features_only=True)
    except RuntimeError as error:
        raise UsageError(f"timm cannot make a backbone of '{name}': {error}") from error
    if not pretrained:
        return untrained, SCRATCH
    try:
        return timm_model(name, features_only=True), f"{TIMM} for {name}"
    except CurateError as error:
        raise CurateError(f"{error}; or {_FROM_SCRATCH}") from error


def _timm() -> Any:
    with telemetry_off():
        import timm
    return timm


@contextmanager
def _without_timm_warnings() -> Iterator[None]:
    """It warns of the classifier's weights, which a backbone has no use for."""
    logger = logging.getLogger("timm")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)
