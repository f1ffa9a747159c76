"""Examples as batches of tensors, with the recipe's copies drawn afresh in each epoch."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset, Sampler

from leafcurate.augment.recipe import Recipe
from leafcurate.augment.sample import GREY, Donors, Sample
from leafcurate.converters.images import resize
from leafcurate.curation.parts import Example
from leafcurate.detectors.config import ModelConfig
from leafcurate.detectors.layers.latent_state import STATES
from leafcurate.detectors.models.staged_loss import NO_STAGE
from leafcurate.schemas.records import STAGES, Object

Draw = tuple[int, int, int]  # example, copy (0 is the original), epoch


class Draws(Sampler[Draw]):
    """One epoch's draws, shuffled: what an export with this recipe would hold."""

    def __init__(self, examples: list[Example], recipe: Recipe | None, originals: bool, seed: int) -> None:
        self.examples, self.recipe, self.originals, self.seed = examples, recipe, originals, seed
        self.epoch = 0

    def _draws(self) -> list[Draw]:
        copies = self.recipe.copies(self.examples, self.epoch) if self.recipe else [0] * len(self.examples)
        first = 0 if self.originals else 1
        return [(index, copy, self.epoch) for index, count in enumerate(copies) for copy in range(first, count + 1)]

    def __len__(self) -> int:
        return len(self._draws())

    def __iter__(self) -> Iterator[Draw]:
        draws = self._draws()
        return (draws[index] for index in np.random.default_rng((self.seed, self.epoch)).permutation(len(draws)))


class Examples(Dataset[dict[str, Any]]):
    def __init__(self, examples: list[Example], config: ModelConfig, recipe: Recipe | None = None) -> None:
        self.examples, self.config, self.recipe = examples, config, recipe
        self.donors = Donors(examples)
        self.class_ids = {name: index for index, name in enumerate(config.classes)}

    def __len__(self) -> int:
        return len(self.examples)

    def __getitem__(self, draw: Draw | int) -> dict[str, Any]:
        index, copy, epoch = (draw, 0, 0) if isinstance(draw, int) else draw
        example, side = self.examples[index], self.config.imgsz
        sample = (
            self.recipe.draw(example, self.donors, copy, epoch, side) if self.recipe and copy else Sample(example, side)
        )
        width, height = (max(round(length * side / max(sample.size)), 1) for length in sample.size)
        canvas = np.full((side, side, 3), GREY[0], np.uint8)
        canvas[:height, :width] = resize(sample.pixels, (width, height))
        corners = sample.layout.boxes * np.tile(np.divide((width, height), sample.size), 2) / side
        objects, readings = list(sample.layout.objects), {reading.name: reading.value for reading in example.sensors}
        return {
            "img": canvas,
            "bboxes": np.hstack([(corners[:, :2] + corners[:, 2:]) / 2, corners[:, 2:] - corners[:, :2]]),
            "cls": [self.class_ids[item.label] for item in objects],
            "stages": [STAGES.index(item.stage) if item.stage else NO_STAGE for item in objects],
            "states": allowed_states(objects),
            "sensors": [readings.get(sensor.name, np.nan) for sensor in self.config.sensors],
            "to_original": (example.size[0] / width, example.size[1] / height),
        }


def allowed_states(objects: list[Object]) -> list[bool]:
    """An image's state is its latest stage. A diseased leaf with no stated stage could be at any."""
    diseased = [item for item in objects if not item.label.endswith("/healthy")]
    if not diseased:
        return [state == "healthy" or not objects for state in STATES]
    latest = max(STATES.index(item.stage or "early") for item in diseased)
    open_ended = any(item.stage is None for item in diseased)
    return [index == latest or (open_ended and index > latest) for index in range(len(STATES))]


def collate(items: list[dict[str, Any]]) -> dict[str, torch.Tensor]:
    def joined(key: str, dtype: torch.dtype) -> torch.Tensor:
        return torch.tensor([value for item in items for value in item[key]], dtype=dtype)

    return {
        "img": torch.from_numpy(np.stack([item["img"] for item in items])).permute(0, 3, 1, 2),  # channels last
        "bboxes": torch.from_numpy(np.concatenate([item["bboxes"] for item in items])).float(),
        "cls": joined("cls", torch.float)[:, None],
        "stages": joined("stages", torch.long),
        "batch_idx": torch.tensor([float(index) for index, item in enumerate(items) for _ in item["cls"]]),
        **{key: torch.tensor([item[key] for item in items]) for key in ("states", "sensors", "to_original")},
    }


def loader(examples: Examples, batch: int, workers: int, draws: Draws | None = None) -> DataLoader[dict[str, Any]]:
    return DataLoader(
        examples, batch, sampler=draws, collate_fn=collate, num_workers=workers, persistent_workers=workers > 0
    )
