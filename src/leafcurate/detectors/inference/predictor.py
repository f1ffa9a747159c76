"""A model that is loaded once and then asked about pictures in memory, for notebooks and other programs."""

import io
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
import PIL.ImageOps
from numpy.typing import NDArray

from leafcurate.detectors.config import check_confidence
from leafcurate.detectors.inference.detections import InMemory, detect
from leafcurate.detectors.inference.networks import load_network
from leafcurate.files.images import Photo, Pixels
from leafcurate.schemas.errors import UsageError
from leafcurate.schemas.folders import AnyPath
from leafcurate.schemas.records import Object, Reading

AnyImage = NDArray[Any] | PIL.Image.Image | AnyPath


class Predictor:
    """From a run's folder, its weights file or an ONNX file. The options are those of `curate predict`."""

    def __init__(
        self,
        model: AnyPath,
        *,
        confidence: float | None = None,
        imgsz: int | None = None,
        tile: int | None = None,
        device: str | None = None,
    ) -> None:
        check_confidence(confidence)
        self.network = load_network(Path(model), imgsz, tile, device)
        self.config = self.network.config
        self.config.confidence = confidence or self.config.confidence

    def __call__(self, image: AnyImage, sensors: Mapping[str, float] | None = None) -> list[Object]:
        """The objects in an RGB array of bytes, a PIL image or a file, most confident first.

        Boxes are x1 y1 x2 y2 in the upright picture.
        """
        known = [sensor.name for sensor in self.config.sensors]
        for name in sensors or {}:
            if name not in known:
                raise UsageError(f"the model has no reading '{name}'. Its readings: {', '.join(known) or 'none'}")
        readings = [Reading(name, float(value)) for name, value in (sensors or {}).items()]
        [found] = detect(self.network, [InMemory(_pixels_of(image), readings)])
        return found.confident(self.config.confidence).to_objects(self.config)


def _pixels_of(image: AnyImage) -> Pixels:
    if isinstance(image, str | PathLike):
        return Photo.open(Path(image)).decode()
    if isinstance(image, np.ndarray):
        is_picture = image.ndim == 2 or (image.ndim == 3 and image.shape[2] in (3, 4))
        if image.dtype != np.uint8 or not is_picture or not image.size:
            raise UsageError(f"an array must be uint8 of (height, width, 3), not {image.dtype} of {image.shape}")
        if image.shape[2:] == (3,):
            return np.ascontiguousarray(image)
        image = PIL.Image.fromarray(image)
    if not isinstance(image, PIL.Image.Image):
        raise UsageError(f"cannot predict on a {type(image).__name__}: give one array, PIL image or path")
    upright = PIL.ImageOps.exif_transpose(image)
    if upright.mode == "RGB" and not upright.has_transparency_data:
        return np.asarray(upright)
    # Transparency, palettes and 16 bits go through the one decoder, so that they look as they did in training.
    file = io.BytesIO()
    upright.save(file, "PNG" if upright.has_transparency_data else "TIFF")
    return Photo(file.getvalue(), "the image").decode()
