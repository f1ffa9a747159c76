"""An object cut out along its outline, turned and scaled, and blended in somewhere."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from leafcurate.augment.layout import Array, Layout
from leafcurate.augment.sample import Size, mask_of, scaling, warp
from leafcurate.files.images import Pixels


class Paste(NamedTuple):
    matrix: Array  # from the source image into a patch of `size`
    piece: Layout  # the one object, in that patch
    size: Size
    corner: tuple[int, int] = (0, 0)
    feather: float = 1.0  # how many pixels its edge takes to fade

    @classmethod
    def of(cls, piece: Layout, degrees: float, scale: float) -> "Paste":
        matrix = np.array(cv2.getRotationMatrix2D((0, 0), degrees, scale))
        x1, y1, x2, y2 = piece.moved(matrix).boxes[0]
        matrix[:, 2] = -x1, -y1
        return cls(matrix, piece.moved(matrix), (math.ceil(x2 - x1), math.ceil(y2 - y1)))

    @property
    def layout(self) -> Layout:
        return self.piece.moved(scaling(1, 1, *self.corner))

    def onto(self, canvas: Pixels, source: Pixels) -> Pixels:
        inside = cv2.copyMakeBorder(mask_of(self.piece.regions, self.size), 1, 1, 1, 1, cv2.BORDER_CONSTANT)
        depth = cv2.distanceTransform(inside, cv2.DIST_L2, 3)[1:-1, 1:-1]
        alpha = np.minimum(depth / max(self.feather, 1), 1).astype(np.float32)
        target = canvas[self.corner[1] : self.corner[1] + self.size[1], self.corner[0] : self.corner[0] + self.size[0]]
        target[:] = cv2.blendLinear(warp(source, self.matrix, self.size), target, alpha, 1 - alpha)
        return canvas
