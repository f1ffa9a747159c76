"""Any albumentations transform as a step, with the labels following by our own rules."""

import difflib
import inspect
import re
import warnings
from functools import cache
from typing import Any

import cv2
import msgspec
import numpy as np
import shapely
import yaml

from leafcurate.augment.layout import Array, Layout
from leafcurate.augment.sample import GREY, Donors, Rng, Sample, mask_of
from leafcurate.augment.steps.base import Step
from leafcurate.files.images import Pixels
from leafcurate.schemas.errors import CurateError
from leafcurate.schemas.telemetry import telemetry_off

_CELLS = 12  # across an object, to measure how much of it still shows
_MOVES_NOTHING = ("Morphological",)  # though albumentations counts it as spatial
# These bring in objects, show one in several places, or need masks.
_OURS_INSTEAD = {
    "Mosaic": "mosaic",
    "OverlayElements": "replicate",
    "RandomGridShuffle": "mosaic",
    "MaskDropout": "cutout",
}


class AlbumentationsStep(Step, kw_only=True):
    name: str
    settings: dict[str, Any]

    def apply(self, sample: Sample, rng: Rng, donors: Donors) -> str | None:
        transform = _transform(self.name, msgspec.json.encode(self.settings))
        references = {}
        key = getattr(transform.transforms[0], "metadata_key", None)
        if key:  # it takes its colours from another image
            donor = donors.draw(rng)
            references[key] = [donor.pixels(max(sample.size))]
            sample.parents.append(donor.id)
        pixels, origins = _run(transform, int(rng.integers(2**31)), sample.pixels, sample.layout.boxes, references)
        if origins is not None:
            sample.layout = _follow_pixels(sample.layout, origins, sample.size)
        sample.size = pixels.shape[1], pixels.shape[0]
        sample.edit(lambda _: pixels)
        return ""


def albumentations_step(name: str, stated: dict[str, Any]) -> AlbumentationsStep:
    """Raises ValueError with the cause for an unknown name or a bad setting."""
    settings = _typed(stated)
    step = msgspec.convert({"name": name, "p": settings.pop("p", 1.0), "settings": settings}, AlbumentationsStep)
    _transform(name, msgspec.json.encode(settings))
    return step


def _typed(value: Any) -> Any:
    """Our YAML reader leaves every scalar as text."""
    if isinstance(value, dict):
        return {key: _typed(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_typed(item) for item in value]
    return yaml.safe_load(value) if isinstance(value, str) and re.fullmatch(r"[-+.\w]+", value) else value


@cache
def _transform(name: str, encoded_settings: bytes) -> Any:
    with telemetry_off():
        import albumentations as A

    kinds = (A.ImageOnlyTransform, A.DualTransform)
    known = {key: kind for key, kind in vars(A).items() if isinstance(kind, type) and issubclass(kind, kinds)}
    if name not in known:
        raise ValueError(
            f"albumentations has no such transform. Try: {', '.join(difflib.get_close_matches(name, known))}"
        )
    if name in _OURS_INSTEAD:
        raise ValueError(f"boxes cannot follow it; use the step {_OURS_INSTEAD[name]}")
    settings, accepted = msgspec.json.decode(encoded_settings), inspect.signature(known[name]).parameters
    unknown = sorted(settings.keys() - accepted.keys())
    if unknown:
        raise ValueError(f"no setting `{unknown[0]}`. Its settings are: {', '.join(accepted)}")
    if settings.get("border_mode", cv2.BORDER_CONSTANT) != cv2.BORDER_CONSTANT:
        raise ValueError("a mirrored or repeated border would show objects that have no box; leave border_mode out")
    # What is covered or padded must show as 0 in the map of where each pixel came from.
    ours = {"fill_mask": 0, "mask_interpolation": cv2.INTER_NEAREST, "border_mode": cv2.BORDER_CONSTANT}
    settings |= {key: value for key, value in ours.items() if key in accepted}
    if "border_mode" in accepted and "fill" in accepted:
        settings.setdefault("fill", GREY)
    try:
        with warnings.catch_warnings(action="ignore"):
            transform = known[name](**settings, p=1)
            spatial = isinstance(transform, A.DualTransform) and name not in _MOVES_NOTHING
            return A.Compose([transform], A.BboxParams("pascal_voc", clip=True) if spatial else None)
    except (TypeError, ValueError) as error:
        raise ValueError(" ".join(line.strip() for line in str(error).splitlines() if "http" not in line)) from error


def _run(
    transform: Any, seed: int, pixels: Pixels, boxes: Array, references: dict[str, Any]
) -> tuple[Pixels, Array | None]:
    """The new pixels and, if they may have moved, the source position of each, counted from 1."""
    spatial = {}
    if "bboxes" in transform.processors:
        rows, columns = np.indices(pixels.shape[:2], np.float32) + 1
        spatial = {"mask": np.dstack([columns, rows]), "bboxes": boxes.astype(np.float32)}
    transform.set_random_seed(seed)
    name = type(transform.transforms[0]).__name__
    try:
        with warnings.catch_warnings(action="ignore"):
            result = transform(image=pixels.copy(), **spatial, **references)
    except Exception as error:  # its transforms raise many types
        raise CurateError(f"{name} fails on a {pixels.shape[1]}×{pixels.shape[0]} image: {error}") from error
    if result["image"].dtype != np.uint8 or result["image"].shape[2:] != (3,):
        raise CurateError(f"{name} does not give an 8-bit colour image, so it cannot be a recipe's step")
    return np.ascontiguousarray(result["image"]), result.get("mask")


def _follow_pixels(layout: Layout, origins: Array, size: tuple[int, int]) -> Layout:
    """The layout after a transform, of which `origins` gives each new pixel's column and row in the old image."""
    columns, rows = np.moveaxis(origins.round().astype(np.int32), -1, 0)
    layout = layout if _is_upright(columns, rows) else layout.rounded()
    regions, visible = layout.regions.copy(), layout.visible.copy()
    for index, (x1, y1, x2, y2) in enumerate(layout.boxes):
        before = np.pad(mask_of(layout.regions[[index]], size) > 0, ((1, 0), (1, 0)))
        after = before[rows.clip(0, size[1]), columns.clip(0, size[0])]
        cell = max(min(x2 - x1, y2 - y1) / _CELLS, 2)
        seen, whole = _count_cells(cell, rows[after], columns[after]), _count_cells(cell, *np.nonzero(before))
        regions[index] = _region_of(after)
        visible[index] *= seen / max(whole, 1)
    return Layout(layout.objects, regions, visible, layout.boxlike)[shapely.area(regions) > 0]


def _is_upright(columns: Array, rows: Array) -> bool:
    """Whether each line of the new image comes from one row, or from one column, of the old."""
    shown = (columns[1:] > 0) & (columns[:-1] > 0)
    return any(not np.diff(axis, axis=0)[shown].any() for axis in (columns, rows))


def _count_cells(cell: float, rows: Array, columns: Array) -> int:
    return len(np.unique((rows // cell) * 2**20 + columns // cell))


def _region_of(mask: Array) -> Any:
    """Contours run through pixel centres, so half a pixel more gives even a single pixel its area."""
    contours, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    rings = [contour[:, 0] + 0.5 for contour in contours]
    rings = [ring if len(ring) >= 4 else np.tile(ring, (4, 1)) for ring in rings]  # shapely wants four points
    parts = shapely.make_valid([shapely.Polygon(ring) for ring in rings])
    return shapely.union_all(shapely.buffer(parts, 0.5, quad_segs=1)) if rings else shapely.Polygon()
