"""Which classes can be told from the background alone.

Where each class was photographed in its own sessions, the backdrop and the light give the class away, and a model
can score well without looking at the leaf. We guess each photo's class from its four corners, by its nearest
neighbours among the photos of other subjects, and compare the result with chance.
"""

import math
import os
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from leafcurate.curation.resolve.fates import Fate
from leafcurate.curation.store import Store
from leafcurate.curation.store.array_cache import Batches, Records, cached
from leafcurate.files.images import Pixels, StoredFile
from leafcurate.parallel.pool import Workers, stream_shards
from leafcurate.schemas.records import Image

_CACHE = "cache/background-1"
_RECORD = np.dtype([("id", "S32"), ("corners", np.float32, (4, 3))])
_WORKING_SIDE = 32  # an eighth of PlantVillage's side, which a JPEG gives almost without decoding
_CORNER_SHARE = 0.1  # of each side: a leaf seldom reaches so far into a corner
_LEAST_SUBJECTS = 20  # in a class; with fewer, its score is mostly luck
_MOST_PHOTOS = 100  # of a class: enough to know its score within about 10 points, and so the cost has a bound
_NEIGHBOURS = 7
# How far from chance to perfect a class's F1 must be. Web photos, which share no session, stay under this.
_LEAST_GAIN = 0.3
_LEAST_DEVIATIONS = 4  # above chance, for the accuracy over all classes; neighbours' votes are not independent


class BackgroundScore(NamedTuple):
    accuracy: float  # the mean over the classes
    classes: int
    given_away: list[str]  # the labels that the background predicts

    @property
    def chance(self) -> float:
        return 1 / self.classes


def score_background(store: Store, fates: Sequence[Fate], workers: Workers) -> BackgroundScore | None:
    """For one source's files. None if fewer than two classes have enough photos with a visible background."""
    samples = _samples(fates)
    if len(samples) < 2:
        return None
    images = [image for sample in samples.values() for image in sample]
    truth = np.repeat(np.arange(len(samples)), [len(sample) for sample in samples.values()])
    guesses = _guess_classes(_corner_colours(store, images, workers), truth)
    # Each true class's row sums to 1, so that large classes count for no more than small ones.
    confusion = np.zeros((len(samples), len(samples)))
    np.add.at(confusion, (truth, guesses), 1 / np.bincount(truth)[truth])
    accuracy, chance = float(confusion.diagonal().mean()), 1 / len(samples)
    f1 = 2 * confusion.diagonal() / (1 + confusion.sum(axis=0))
    predicted = (f1 - chance) / (1 - chance) >= _LEAST_GAIN
    beyond_luck = accuracy - chance > _LEAST_DEVIATIONS * math.sqrt(chance * (1 - chance) / len(images))
    labels = [label for label, flag in zip(samples, predicted, strict=True) if flag and beyond_luck]
    return BackgroundScore(accuracy, len(samples), labels)


def _samples(fates: Sequence[Fate]) -> dict[str, list[Image]]:
    """Photos of one class each, and one to a group: another shot of the same leaf would be too easy a neighbour."""
    by_label: dict[str, list[Image]] = defaultdict(list)
    groups = set()
    for fate in sorted(fates, key=lambda fate: fate.image.id):  # ids are hashes, so this is a random order
        labels = fate.origin.labels
        if fate.status == "kept" and len(labels) == 1 and fate.image.group not in groups:
            sample = by_label[labels.pop()]
            if len(sample) < _MOST_PHOTOS and _corners_are_background(fate.image):
                sample.append(fate.image)
                groups.add(fate.image.group)
    return {label: sample for label, sample in sorted(by_label.items()) if len(sample) >= _LEAST_SUBJECTS}


def _corners_are_background(image: Image) -> bool:
    if image.setting == "lab":
        return True  # a leaf's box may reach a corner that the leaf does not
    width, height = image.size
    inner_left, inner_top = _CORNER_SHARE * width, _CORNER_SHARE * height
    return not any(
        (x1 < inner_left or x2 > width - inner_left) and (y1 < inner_top or y2 > height - inner_top)
        for x1, y1, x2, y2 in (item.box for item in image.objects)
    )


def _corner_colours(store: Store, images: list[Image], workers: Workers) -> NDArray[np.float32]:
    def work_out(missing: list[int]) -> Batches:
        unmeasured = [images[row] for row in missing]
        rows = [(image.id, file) for image, file in zip(unmeasured, store.files_of(unmeasured), strict=True)]
        return stream_shards(measure_files, rows, "Measuring backgrounds", workers.sharing(store.root))

    ids, writable = [image.id for image in images], os.access(store.root, os.W_OK)
    return cached(store.root / _CACHE, _RECORD, ids, work_out, save=writable)["corners"]


def measure_files(files: Sequence[tuple[str, StoredFile]]) -> list[Records]:
    return [np.array([(key, _corners_of(file.decode(_WORKING_SIDE, fit=True))) for key, file in files], _RECORD)]


def _corners_of(rgb: Pixels) -> NDArray[Any]:
    """The mean Lab colour of each corner."""
    lab = cv2.cvtColor(rgb, cv2.COLOR_RGB2Lab)
    height, width = (max(round(side * _CORNER_SHARE), 1) for side in lab.shape[:2])
    corners = np.stack([lab[:height, :width], lab[:height, -width:], lab[-height:, :width], lab[-height:, -width:]])
    return corners.mean(axis=(1, 2))


def _guess_classes(corners: NDArray[np.float32], truth: NDArray[np.int_]) -> NDArray[np.int_]:
    """Each photo's class by the vote of its nearest other photos."""
    colours = corners.reshape(len(corners), -1)
    features = (colours - colours.mean(axis=0)) / np.maximum(colours.std(axis=0), 1)  # below one level is noise
    lengths, class_sizes = (features**2).sum(axis=1), np.bincount(truth)
    guesses = []
    for row, feature in enumerate(features):
        distances = lengths - 2 * features @ feature
        distances[row] = np.inf
        nearest = np.argpartition(distances, _NEIGHBOURS)[:_NEIGHBOURS]
        nearest = nearest[np.argsort(distances[nearest])]
        weights = 1 / np.arange(2, _NEIGHBOURS + 2)  # nearer photos count for more, which also breaks ties
        guesses.append(np.argmax(np.bincount(truth[nearest], weights, len(class_sizes)) / class_sizes))
    return np.array(guesses)
