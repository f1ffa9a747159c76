"""Examples as batches of tensors, with the recipe's copies drawn afresh in each epoch."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset, Sampler

from leafcurate.augment.recipe import Recipe
from leafcurate.augment.sample import Donors, Sample
from leafcurate.curation.examples.splits import Example
from leafcurate.detectors.config import ModelConfig
from leafcurate.detectors.inference.detections import fitted, letterboxed, sensor_row
from leafcurate.detectors.models.staged_loss import NO_STAGE
from leafcurate.detectors.states import allowed_states
from leafcurate.schemas.records import STAGES

Draw = tuple[int, int, int]  # example, copy (0 is the original), epoch


class Draws(Sampler[Draw]):
    """One epoch's draws, shuffled: what an export with this recipe would hold. Each GPU takes an equal share."""

    def __init__(
        self,
        examples: list[Example],
        recipe: Recipe | None,
        originals: bool,
        seed: int,
        share: tuple[int, int] = (0, 1),
    ) -> None:
        self.examples, self.recipe, self.originals, self.seed, self.share = examples, recipe, originals, seed, share
        self.epoch = 0
        self.skip = 0  # the draws of this epoch that a resumed run has had

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def _draws(self) -> list[Draw]:
        copies = self.recipe.copies(self.examples, self.epoch) if self.recipe else [0] * len(self.examples)
        first = 0 if self.originals else 1
        draws = [(index, copy, self.epoch) for index, count in enumerate(copies) for copy in range(first, count + 1)]
        order = np.random.default_rng((self.seed, self.epoch)).permutation(len(draws))
        rank, ranks = self.share
        return [draws[index] for index in np.resize(order, -(-len(order) // ranks) * ranks)[rank::ranks]]

    def __len__(self) -> int:
        return len(self._draws())

    def __iter__(self) -> Iterator[Draw]:
        return iter(self._draws()[self.skip :])


class Examples(Dataset[dict[str, Any]]):
    def __init__(self, examples: list[Example], config: ModelConfig, recipe: Recipe | None = None) -> None:
        self.examples, self.config, self.recipe = examples, config, recipe
        self.donors = Donors(examples)
        self.class_ids = {name: index for index, name in enumerate(config.classes)}

    def __len__(self) -> int:
        return len(self.examples)

    def __getitem__(self, draw: Draw) -> dict[str, Any]:
        index, copy, epoch = draw
        example, side = self.examples[index], self.config.imgsz
        sample = (
            self.recipe.draw(example, self.donors, copy, epoch, side) if self.recipe and copy else Sample(example, side)
        )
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


def collate(items: list[dict[str, Any]]) -> dict[str, torch.Tensor]:
    def joined(key: str, dtype: torch.dtype) -> torch.Tensor:
        return torch.tensor([value for item in items for value in item[key]], dtype=dtype)

    return {
        "img": torch.from_numpy(np.stack([item["img"] for item in items])).permute(0, 3, 1, 2),  # channels last
        "bboxes": torch.from_numpy(np.concatenate([item["bboxes"] for item in items])).float(),
        "cls": joined("cls", torch.float)[:, None],
        "stages": joined("stages", torch.long),
        "batch_idx": torch.tensor([float(index) for index, item in enumerate(items) for _ in item["cls"]]),
        **{key: torch.tensor([item[key] for item in items]) for key in ("states", "sensors")},
    }


def loader(examples: Examples, draws: Draws, batch: int, workers: int) -> DataLoader[dict[str, Any]]:
    # With a generator of its own, starting an epoch does not disturb the random state that a resumed run restores.
    return DataLoader(
        examples, batch, sampler=draws, collate_fn=collate, num_workers=workers, persistent_workers=workers > 0,
        generator=torch.Generator(),
    )  # fmt: skip
