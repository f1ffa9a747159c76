"""Where the objects are, and how much of each still shows. Pure geometry, so a draw can be tried without pixels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import shapely
from msgspec import structs
from numpy.typing import NDArray

from leafcurate.schemas.records import Box, Object

Array = NDArray[Any]

LEAST_VISIBLE = 0.25  # of an object: from less, its class can seldom be told
_SLIVER_PIXELS = 2.0  # a cut object thinner than this is an edge, whatever its area
_UNCUT = 0.99  # a thin object that shows this much of itself was drawn thin
_OUTLINE_FILLS_BOX = 0.8  # an outline whose own box is smaller covers only a piece of the object
_ANGLES = np.linspace(0, 2 * np.pi, 32, endpoint=False)
_UNIT_CIRCLE = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], axis=1)


@dataclass(frozen=True)
class Layout:
    """Parallel arrays, one entry for each object of which anything shows."""

    objects: Array  # the source's Object, for its label and stage
    regions: Array  # what shows, as shapely geometry in pixels
    visible: Array  # the share of the original object that the region is
    boxlike: Array  # the region stands for a box, and the object's true outline is unknown

    @classmethod
    def of(cls, objects: Sequence[Object]) -> "Layout":
        items = np.empty(len(objects), object)
        items[:] = objects
        regions = shapely.box(*np.reshape([item.box for item in objects], (-1, 4)).T)
        boxlike = np.ones(len(objects), bool)
        for index, item in enumerate(objects):
            outline = _outline(item.polygon, regions[index]) if item.polygon else None
            if outline:
                regions[index], boxlike[index] = outline, False
        return cls(items, regions, np.ones(len(objects)), boxlike)

    def __len__(self) -> int:
        return len(self.objects)

    def __getitem__(self, index: Any) -> "Layout":
        return Layout(*(column[index] for column in self._columns))

    def __add__(self, other: "Layout") -> "Layout":
        return Layout(*(np.concatenate(pair) for pair in zip(self._columns, other._columns, strict=True)))

    @property
    def _columns(self) -> tuple[Array, ...]:
        return self.objects, self.regions, self.visible, self.boxlike

    @cached_property
    def boxes(self) -> Array:
        return shapely.bounds(self.regions)

    @property
    def remnants(self) -> Array:
        """Which objects show too little to deserve a box."""
        x1, y1, x2, y2 = self.boxes.T
        thinnest = np.minimum(x2 - x1, y2 - y1)
        return (self.visible < LEAST_VISIBLE - 1e-6) | ((thinnest < _SLIVER_PIXELS) & (self.visible < _UNCUT))

    def moved(self, matrix: Array) -> "Layout":
        """Under a 2×3 affine move."""
        upright = min(abs(matrix[0, 0]), abs(matrix[0, 1])) < 1e-9
        layout = self if upright else self.rounded()
        return replace(
            layout, regions=shapely.transform(layout.regions, lambda xy: xy @ matrix[:, :2].T + matrix[:, 2])
        )

    def rounded(self) -> "Layout":
        """Take each box for the ellipse in it: the box around a turned box would be up to twice too large."""
        boxes = self.boxes[self.boxlike]
        centres, radii = (boxes[:, None, :2] + boxes[:, None, 2:]) / 2, (boxes[:, None, 2:] - boxes[:, None, :2]) / 2
        ellipses = shapely.polygons(centres + radii * _UNIT_CIRCLE)
        regions = self.regions.copy()
        cut = self.visible[self.boxlike] < 1
        if cut.any():
            ellipses[cut] = shapely.intersection(ellipses[cut], regions[self.boxlike][cut])
        regions[self.boxlike] = ellipses
        return Layout(self.objects, regions, self.visible, np.zeros(len(self), bool))[shapely.area(regions) > 0]

    def within(self, box: Box) -> "Layout":
        bounds = self.boxes
        crossing = (bounds[:, :2] < box[:2]).any(axis=1) | (bounds[:, 2:] > box[2:]).any(axis=1)
        # Clipping is four times faster than intersecting, but sound only for convex shapes such as boxes.
        if (shapely.get_num_coordinates(self.regions) == 5).all() and self.boxlike.all():
            return self._cut(crossing, lambda regions: shapely.clip_by_rect(regions, *box))
        return self._cut(crossing, lambda regions: shapely.intersection(regions, shapely.box(*box)))

    def without(self, boxes: Sequence[Box] | Array, outlines: Array | None = None) -> "Layout":
        """With the boxes covered, or just the outlines inside them."""
        covers, bounds = np.asarray(boxes), self.boxes[:, None]
        touching: Any = ((bounds[..., :2] < covers[:, 2:]) & (bounds[..., 2:] > covers[:, :2])).all(axis=2)

        def uncovered(regions: Array) -> Array:
            shapes = (shapely.box(*covers.T) if outlines is None else outlines)[touching.any(axis=0)]
            return shapely.difference(regions, shapely.union_all(shapes))

        return self._cut(touching.any(axis=1), uncovered)

    def _cut(self, chosen: Any, operation: Callable[[Array], Array]) -> "Layout":
        if not chosen.any():
            return self
        regions, visible = self.regions.copy(), self.visible.copy()
        before = regions[chosen]
        after = operation(before)
        for index in np.flatnonzero(shapely.get_type_id(after) == shapely.GeometryType.GEOMETRYCOLLECTION):
            after[index] = _areas_only(after[index])
        regions[chosen] = after
        visible[chosen] *= shapely.area(after) / shapely.area(before)
        cut = Layout(self.objects, regions, visible, self.boxlike)
        return cut if visible.min() > 1e-9 else cut[visible > 1e-9]

    def to_objects(self) -> list[Object]:
        objects = []
        for index, (item, box) in enumerate(zip(self.objects, self.boxes.tolist(), strict=True)):
            outlined = item.polygon and not self.boxlike[index]
            polygon = rings(self.regions[index]) if outlined else None
            unmeasured = {"confidence": None, "lesion_share": None, "suggested_stage": None}  # of the original's pixels
            objects.append(structs.replace(item, box=tuple(box), polygon=polygon, **unmeasured))
        return objects


def rings(region: Any) -> list[list[float]]:
    return [shapely.get_coordinates(part.exterior)[:-1].ravel().tolist() for part in shapely.get_parts(region)]


def _outline(polygon: list[list[float]], box: Any) -> Any:
    """The polygon as a region, unless it is too unlike its box to stand for the object."""
    parts = [shapely.Polygon(np.reshape(ring, (-1, 2))) for ring in polygon]
    region = _areas_only(shapely.union_all(shapely.make_valid(parts)))
    return region if region.area > 0 and region.envelope.area > _OUTLINE_FILLS_BOX * box.area else None


def _areas_only(region: Any) -> Any:
    """Where shapes merely touch, a cut leaves lines and points, which would stretch the box."""
    if region.geom_type in ("Polygon", "MultiPolygon"):
        return region
    parts = shapely.get_parts(shapely.get_parts(region))
    return shapely.MultiPolygon([part for part in parts if part.geom_type == "Polygon"])
