"""Whether a source's drawn boxes mark whole leaves or lesions. A lab photo shows which: its leaf stands out."""

import math
from collections import defaultdict
from collections.abc import Sequence

import cv2
import numpy as np

from leafcurate.curation.merge.intake import Intake
from leafcurate.curation.merge.setting import THUMBNAIL_SIDE
from leafcurate.schemas import boxes
from leafcurate.schemas.records import Object, Origin

_MOST_COVERED = 0.6  # of a leaf, by the boxes of its lesions. A box around the leaf covers nearly all
_LESION_PHOTOS = 0.6  # the share of a class's lab photos that must show lesions. Late lesions fill a leaf
_SAMPLE = 60  # photos of each class: more do not change the verdict


def mark_lesions(origins: Sequence[Origin], intakes: Sequence[Intake], stated: str | None) -> list[str]:
    """Mark the boxes of each class that the source boxes by lesion, and return those classes."""
    drawn: dict[str, list[Object]] = defaultdict(list)
    lab_photos: dict[str, list[tuple[Origin, Intake]]] = defaultdict(list)
    for origin, intake in zip(origins, intakes, strict=True):
        own = [item for item in origin.objects if item.provenance != "auto" and not item.label.endswith("/healthy")]
        for item in own:
            drawn[item.label].append(item)
        if origin.setting == "lab" and origin.annotation == "boxed" and not origin.upstream_id:
            for label in {item.label for item in own}:
                lab_photos[label].append((origin, intake))
    if stated:
        labels = set(drawn) if stated == "lesion" else set()
    else:
        labels = {label for label, photos in lab_photos.items() if _show_lesions(photos)}
        labels |= {label for label, items in drawn.items() if any(item.lesion for item in items)}  # as exported
    for label, items in drawn.items():
        for item in items:
            item.lesion = label in labels
    return sorted(labels)


def _show_lesions(photos: list[tuple[Origin, Intake]]) -> bool:
    sample = photos[:: math.ceil(len(photos) / _SAMPLE)]
    return sum(_covered_share(*photo) < _MOST_COVERED for photo in sample) >= _LESION_PHOTOS * len(sample)


def _covered_share(origin: Origin, intake: Intake) -> float:
    """How much of the leaves that the boxes lie on is inside a box."""
    if not intake.ground.subject:
        return 1.0
    _, leaves = cv2.connectedComponents(intake.ground.subject_mask())
    width, height = intake.image.size
    boxed = np.zeros(leaves.shape, bool)
    for item in origin.objects:
        x1, y1, x2, y2 = boxes.scaled(item.box, THUMBNAIL_SIDE / width, THUMBNAIL_SIDE / height)
        boxed[int(y1) : math.ceil(y2), int(x1) : math.ceil(x2)] = True
    under_boxes = leaves[boxed & (leaves > 0)]
    return under_boxes.size / np.isin(leaves, under_boxes).sum() if under_boxes.size else 1.0
