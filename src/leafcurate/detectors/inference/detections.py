"""From photos to a network's input, and from its output to boxes. Needs no torch, so it serves ONNX files too."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple, Protocol

import cv2
import numpy as np
from numpy.typing import NDArray

from leafcurate.augment.sample import GREY, Size
from leafcurate.detectors.config import ModelConfig
from leafcurate.detectors.inference.seams import join_tiles
from leafcurate.detectors.inference.voting import scores_in_context, voted_boxes
from leafcurate.files.images import Pixels, resize
from leafcurate.parallel.executors import thread_pool
from leafcurate.parallel.progress import counting
from leafcurate.schemas.records import STAGES, Object, Reading
from leafcurate.schemas.tiles import tile_windows

Floats = NDArray[np.float32]

LEAST_CONFIDENCE = 0.001  # as is usual for mAP, which needs the whole curve
_SAME_OBJECT_IOU = 0.5  # for suppression: leaves of one plant overlap by more than the usual 0.45
_MOST_CANDIDATES = 3000  # before suppression, whose time grows with their square
_MOST_DETECTIONS = 1000
_BATCH_PIXELS = 8 * 320**2  # larger batches leave a processor's cache
_LEAST_BATCH = 4


class Outputs(NamedTuple):
    """For each image and anchor: x1 y1 x2 y2 in the input, each class's score, and each stage's probability."""

    boxes: Floats
    scores: Floats
    stages: Floats | None = None


class Network(Protocol):
    config: ModelConfig
    parameters: int
    runtime: str

    def __call__(self, images: Pixels, sensors: Floats) -> Outputs:
        """RGB images as (batch, height, width, 3), and readings as (batch, sensors) with NaN where missing."""


class Picture(Protocol):
    """What a network can be run on."""

    @property
    def size(self) -> Size: ...
    @property
    def sensors(self) -> list[Reading]: ...
    def rough_pixels(self, least_side: int) -> Pixels: ...


class InMemory(NamedTuple):
    """A picture that is decoded already: a caller's array, or a tile."""

    pixels: Pixels
    sensors: list[Reading]

    @property
    def size(self) -> Size:
        return self.pixels.shape[1], self.pixels.shape[0]

    def rough_pixels(self, least_side: int) -> Pixels:
        return self.pixels


class Detections(NamedTuple):
    """One photo's boxes in its own pixels, most confident first. A box with no stage has zeros in `stages`."""

    boxes: Floats
    scores: Floats
    classes: NDArray[np.intp]
    stages: Floats

    def take(self, rows: Any) -> "Detections":
        return Detections(self.boxes[rows], self.scores[rows], self.classes[rows], self.stages[rows])

    def confident(self, confidence: float) -> "Detections":
        """What a user is shown: one class for each object. mAP also credits the second guesses."""
        sure = self.take(self.scores >= confidence)
        return sure.take(_unsuppressed(sure.boxes, sure.scores))

    def to_objects(self, config: ModelConfig) -> list[Object]:
        objects = []
        for box, score, class_id, stages in zip(*(column.tolist() for column in self), strict=True):
            stage = STAGES[int(np.argmax(stages))] if any(stages) else None
            x1, y1, x2, y2 = (round(value, 2) for value in box)
            disease = config.disease(config.classes[class_id], stage)
            objects.append(Object(disease, (x1, y1, x2, y2), stage, "model", confidence=round(score, 4)))
        return objects


def fitted(size: Size, side: int) -> Size:
    return max(round(size[0] * side / max(size)), 1), max(round(size[1] * side / max(size)), 1)


def letterboxed(pixels: Pixels, size: Size, side: int) -> Pixels:
    """A photo of this size, decoded at any, in the top left of a grey square."""
    width, height = fitted(size, side)
    canvas = np.full((side, side, 3), GREY[0], np.uint8)
    canvas[:height, :width] = resize(pixels, (width, height))
    return canvas


def sensor_row(config: ModelConfig, readings: Sequence[Reading]) -> list[float]:
    values = {reading.name: reading.value for reading in readings}
    return [values.get(sensor.name, np.nan) for sensor in config.sensors]


def batch_of(config: ModelConfig, pictures: Sequence[Picture], each: Callable[..., Any] = map) -> tuple[Pixels, Floats]:
    def square(picture: Picture) -> Pixels:
        return letterboxed(picture.rough_pixels(config.imgsz), picture.size, config.imgsz)

    readings = [sensor_row(config, picture.sensors) for picture in pictures]
    return np.stack(list(each(square, pictures))), np.array(readings, np.float32)


def detect(network: Network, pictures: Sequence[Picture], label: str | None = None) -> Iterator[Detections]:
    """A picture larger than the config's tile is searched tile by tile. With a label, it shows its progress."""
    if label:
        with counting(label, len(pictures)) as advance:
            for found in detect(network, pictures):
                advance(1)
                yield found
        return
    tile = network.config.tile or 0
    for is_large, alike in groupby(pictures, lambda picture: 0 < tile < max(picture.size)):
        if is_large:
            yield from (_detect_in_tiles(network, picture, tile) for picture in alike)
        else:
            yield from _detect_whole(network, list(alike))


def _detect_whole(network: Network, pictures: Sequence[Picture]) -> Iterator[Detections]:
    config = network.config
    batch = max(_BATCH_PIXELS // config.imgsz**2, _LEAST_BATCH)
    with thread_pool() as threads:
        for start in range(0, len(pictures), batch):
            some = pictures[start : start + batch]
            outputs = network(*batch_of(config, some, threads.map))
            yield from (decode(config, outputs, index, picture.size) for index, picture in enumerate(some))


def _detect_in_tiles(network: Network, picture: Picture, side: int) -> Detections:
    pixels, windows = picture.rough_pixels(max(picture.size)), tile_windows(picture.size, side)
    tiles = [InMemory(pixels[y1:y2, x1:x2], picture.sensors) for x1, y1, x2, y2 in windows]
    by_tile = list(_detect_whole(network, tiles))
    found = Detections(*map(np.concatenate, zip(*by_tile, strict=True)))
    tile_of = np.repeat(np.arange(len(windows)), [len(own.scores) for own in by_tile])
    boxes = found.boxes + np.array(windows, np.float32)[tile_of][:, [0, 1, 0, 1]]
    rows, joined = join_tiles(boxes, found.scores, found.classes, tile_of, windows)
    return found.take(rows)._replace(boxes=joined)


def decode(config: ModelConfig, outputs: Outputs, index: int, size: Size) -> Detections:
    confidences = outputs.scores[index].max(1)
    anchors = np.flatnonzero(confidences > LEAST_CONFIDENCE)
    scale = np.tile(np.divide(size, fitted(size, config.imgsz)), 2)
    boxes = np.clip(outputs.boxes[index][anchors] * scale, 0, np.tile(size, 2)).astype(np.float32)
    with_area = np.flatnonzero((boxes[:, 2:] > boxes[:, :2]).all(1))
    kept = with_area[_best_candidates(confidences[anchors[with_area]])]
    anchors, scores = anchors[kept], outputs.scores[index][anchors[kept]]
    boxes, scores = voted_boxes(boxes[kept], scores), scores_in_context(scores, config.context_weight)
    rows, classes = np.nonzero(scores > LEAST_CONFIDENCE)
    best = _best_candidates(scores[rows, classes])
    rows, classes = rows[best], classes[best]
    if outputs.stages is None:
        stages = np.ones((len(rows), len(STAGES)), np.float32)
    else:
        stages = outputs.stages[index][anchors[rows]]
    stages = stages * _learned_stages(config, has_head=outputs.stages is not None)[classes]
    stages /= np.maximum(stages.sum(1, keepdims=True), np.finfo(np.float32).tiny)
    return _one_box_an_object(Detections(boxes[rows], scores[rows, classes], classes, stages))


def _best_candidates(scores: Floats) -> NDArray[np.intp]:
    return np.argsort(-scores, kind="stable")[:_MOST_CANDIDATES]


def _one_box_an_object(found: Detections) -> Detections:
    """For each class apart."""
    of_class = (np.flatnonzero(found.classes == class_id) for class_id in np.unique(found.classes))
    kept = [rows[_unsuppressed(found.boxes[rows], found.scores[rows])] for rows in of_class]
    return found.take(np.sort(np.concatenate([np.empty(0, np.intp), *kept]))[:_MOST_DETECTIONS])


def _learned_stages(config: ModelConfig, has_head: bool) -> NDArray[np.bool_]:
    """Which stages each class may be given. A disease that had none in training gets none."""
    seen = np.array([config.stage_counts.get(label, [0] * len(STAGES)) for label in config.classes]) > 0
    return seen if config.stage_classes else np.outer(seen.any(1), seen.any(0)) & has_head


def _unsuppressed(boxes: Floats, scores: Floats) -> NDArray[np.intp]:
    corners_and_sizes = np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]])
    return np.array(cv2.dnn.NMSBoxes(corners_and_sizes.tolist(), scores.tolist(), 0, _SAME_OBJECT_IOU), np.intp)
