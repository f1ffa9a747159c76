"""A recipe: which steps make a copy, and how many copies the training split gets."""

import difflib
import hashlib
from collections.abc import Sequence
from importlib.resources import as_file, files
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Meta, Struct

from leafcurate.augment.balancing import balanced_copies
from leafcurate.augment.sample import Donors, Labelled, Rng, Sample
from leafcurate.augment.steps import STEPS
from leafcurate.augment.steps.albumentations_step import AlbumentationsStep, albumentations_step
from leafcurate.augment.steps.base import Step
from leafcurate.files.text import read_yaml
from leafcurate.schemas.errors import FileError
from leafcurate.schemas.settings import DEFAULT_RECIPE

BUILT_IN = (DEFAULT_RECIPE, "tomato", "apricot")
_NAME_OF = {step: name for name, step in STEPS.items()}
_TRIES = 20  # a step with something to do is all but sure to be drawn by then


class _RecipeFile(Struct, kw_only=True, forbid_unknown_fields=True):
    name: str = ""
    growth: Annotated[float, Meta(ge=1, le=50)] = 2.0
    one_step: bool = False
    balance: bool = False
    change_originals: bool = False
    seed: Annotated[int, Meta(ge=0)] = 0
    steps: Annotated[list[str | dict[str, dict[str, Any] | None]], Meta(min_length=1)]


class Recipe(Struct, kw_only=True):
    name: str
    growth: float  # the training split's size afterwards, originals included
    steps: list[Step]
    one_step: bool = False  # each copy gets one step, chosen in proportion to `p`
    balance: bool = False  # the copies go to rare classes and stages
    change_originals: bool = False  # in training; an export still holds them as they are
    seed: int = 0

    def to_dict(self) -> dict[str, Any]:
        """With every default written out, so that a saved recipe does not change when a default does."""
        steps = [{_name(step): _settings(step)} for step in self.steps]
        return msgspec.json.decode(msgspec.json.encode(msgspec.structs.asdict(self) | {"steps": steps}))

    def copies(self, images: Sequence[Labelled], epoch: int = 0) -> list[int]:
        """How many copies each image gets. A fraction goes to images chosen by seed and id, not by position."""
        budget = round(len(images) * (self.growth - 1))
        order = sorted(range(len(images)), key=lambda index: _hash(self.seed, images[index].id, epoch))
        if self.balance:
            return balanced_copies(images, order, budget)
        each, spare = divmod(budget, max(len(images), 1))
        copies = [each] * len(images)
        for index in order[:spare]:
            copies[index] += 1
        return copies

    def draw(self, image: Labelled, donors: Donors, copy: int, epoch: int = 0, max_side: int | None = None) -> Sample:
        """One augmented copy. It depends on the seed, the image, `copy` and `epoch` alone, never on the worker."""
        rng = np.random.default_rng(_hash(self.seed, image.id, copy, epoch))
        sample = Sample(image, max_side)
        for _ in range(_TRIES):  # a copy that no step changed would be a plain duplicate
            for step in self._choose(rng):
                drawn = step.apply(sample, rng, donors)
                if drawn is not None:
                    sample.steps.append(f"{_name(step)} {drawn}".strip())
            if sample.steps:
                break
        sample.paint_out_remnants()
        return sample

    def _choose(self, rng: Rng) -> list[Step]:
        chances = np.array([step.p for step in self.steps])
        if not self.one_step:
            chosen = np.flatnonzero(rng.random(len(chances)) < chances)
            if chosen.size:
                return [self.steps[index] for index in chosen]
        return [self.steps[rng.choice(len(chances), p=chances / chances.sum())]]


def _name(step: Step) -> str:
    return step.name if isinstance(step, AlbumentationsStep) else _NAME_OF[type(step)]


def _settings(step: Step) -> dict[str, Any]:
    if isinstance(step, AlbumentationsStep):
        return {"p": step.p, **step.settings}
    return msgspec.structs.asdict(step)


def _hash(*values: object) -> int:
    return int.from_bytes(hashlib.blake2b(repr(values).encode(), digest_size=16).digest())


def load_recipe(name_or_file: str | Path) -> Recipe:
    if name_or_file in BUILT_IN:
        with as_file(files("leafcurate.augment") / "recipes" / f"{name_or_file}.yaml") as path:
            return load_recipe(path)
    path = Path(name_or_file)
    if not path.is_file():
        raise FileError(path, f"no such recipe file, and not a built-in recipe ({', '.join(BUILT_IN)})")
    return _build(read_yaml(path, _RecipeFile), path)


def recipe_from_dict(saved: dict[str, Any]) -> Recipe:
    return _build(msgspec.convert(saved, _RecipeFile), Path("the dataset's recipe"))


def _build(stated: _RecipeFile, path: Path) -> Recipe:
    steps = []
    for number, item in enumerate(stated.steps, 1):
        if isinstance(item, dict) and len(item) != 1:
            raise FileError(
                path, f"step {number} must be one name with its settings, as in `- rotate: {{degrees: 20}}`"
            )
        name, settings = (item, None) if isinstance(item, str) else next(iter(item.items()))
        try:
            steps.append(_step(name, settings or {}))
        except ValueError as error:
            raise FileError(path, f"step {number} ({name}): {error}") from error
    if not any(step.p for step in steps):
        raise FileError(path, "every step has p: 0, so the copies would be duplicates")
    fields = msgspec.structs.asdict(stated)
    fields.update(name=stated.name or path.stem, steps=steps)
    return Recipe(**fields)


def _step(name: str, settings: dict[str, Any]) -> Step:
    if name[:1].isupper():
        return albumentations_step(name, settings)
    if name not in STEPS:
        raise ValueError(f"no such step. Try: {', '.join(difflib.get_close_matches(name, STEPS) or STEPS)}")
    try:
        return msgspec.convert(settings, STEPS[name], strict=False)
    except msgspec.ValidationError as error:
        raise ValueError(f"{error}. Its settings are: {', '.join(STEPS[name].__struct_fields__)}") from error
