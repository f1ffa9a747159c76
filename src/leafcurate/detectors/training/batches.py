"""Examples as batches, with the recipe's copies drawn afresh in each epoch. The loader's workers load no torch."""

import math
from collections.abc import Iterator
from itertools import cycle, islice
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from leafcurate.augment.sample import Sample
from leafcurate.curation.examples.stream import ExampleStream
from leafcurate.detectors.config import ModelConfig
from leafcurate.detectors.inference.detections import fitted, letterboxed, sensor_row
from leafcurate.detectors.states import NO_STAGE, allowed_states
from leafcurate.schemas.records import STAGES

Key = tuple[int, int, int]  # example, copy (0 is the original), epoch
Batch = dict[str, NDArray[Any]]


class EpochSampler:
    """The stream's epochs. Each GPU takes an equal share."""

    def __init__(self, stream: ExampleStream, seed: int, rank: int = 0, ranks: int = 1) -> None:
        self.stream, self.seed, self.rank, self.ranks = stream, seed, rank, ranks
        self.epoch = 0
        self.skip = 0  # the draws of this epoch that a resumed run has had

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __len__(self) -> int:
        return math.ceil(self.stream.epoch_size() / self.ranks)

    def __iter__(self) -> Iterator[Key]:
        draws = islice(cycle(self.stream.epoch(self.epoch, self.seed)), len(self) * self.ranks)
        own = list(draws)[self.rank :: self.ranks]
        return ((draw.row, draw.copy, self.epoch) for draw in own[self.skip :])


class StreamDataset:
    def __init__(self, stream: ExampleStream, config: ModelConfig) -> None:
        self.examples, self.recipe, self.donors, self.config = stream.examples, stream.recipe, stream.donors(), config
        self.class_ids = {name: index for index, name in enumerate(config.classes)}

    def __len__(self) -> int:
        return len(self.examples)

    def __getitem__(self, key: Key) -> dict[str, Any]:
        row, copy, epoch = key
        example, side = self.examples[row], self.config.imgsz
        if self.recipe and (copy or self.recipe.change_originals):
            sample = self.recipe.draw(example, self.donors, copy, epoch, side)
        else:
            sample = Sample(example, side)
        corners = sample.layout.boxes * np.tile(np.divide(fitted(sample.size, side), sample.size), 2) / side
        objects = list(sample.layout.objects)
        return {
            "img": letterboxed(sample.pixels, sample.size, side),
            "bboxes": np.hstack([(corners[:, :2] + corners[:, 2:]) / 2, corners[:, 2:] - corners[:, :2]]),
            "cls": [self.class_ids[item.label] for item in objects],
            "stages": [STAGES.index(item.stage) if item.stage else NO_STAGE for item in objects],
            "states": allowed_states(objects),
            # One photo's readings say nothing of the leaves pasted in from others.
            "sensors": sensor_row(self.config, example.sensors if len(set(sample.parents)) == 1 else []),
        }

    def batch(self, keys: list[Key]) -> Batch:
        """Its images are (batch, height, width, 3)."""
        items = [self[key] for key in keys]

        def joined(name: str, dtype: DTypeLike) -> NDArray[Any]:
            return np.concatenate([item[name] for item in items]).astype(dtype)

        return {
            "img": np.stack([item["img"] for item in items]),
            "bboxes": joined("bboxes", np.float32),
            "cls": joined("cls", np.float32)[:, None],
            "stages": joined("stages", np.int64),
            "batch_idx": np.array([index for index, item in enumerate(items) for _ in item["cls"]], np.float32),
            "states": np.array([item["states"] for item in items], bool),
            "sensors": np.array([item["sensors"] for item in items], np.float32),
        }
