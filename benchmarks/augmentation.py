"""Augmented images a second on two workers, decode to encode, beside albumentations and the floor of doing nothing.

Usage: python benchmarks/augmentation.py
"""

import statistics
import time
from collections.abc import Callable
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cv2
import inputs
import loky
import numpy as np

from leafcurate import Dataset
from leafcurate.augment.recipe import load_recipe, recipe_from_dict
from leafcurate.augment.sample import Donors
from leafcurate.curation.examples.copies import Decoded
from leafcurate.curation.examples.splits import Example, splits_of
from leafcurate.curation.store import Store
from leafcurate.files.images import JPEG_QUALITY, encode_jpeg
from leafcurate.parallel.process import LARGE_PHOTOS, ONE_BLAS_THREAD, claim_process

WORKERS = 2
ROUNDS = 3


def ours(chain: str, copies: int, examples: list[Example], indices: range) -> None:
    mosaic = {"steps": [{"mosaic": {"form": "scaled"}}]}
    recipe, donors = load_recipe("tomato") if chain == "tomato" else recipe_from_dict(mosaic), Donors(examples)
    for index in indices:
        example = Decoded(examples[index]) if copies > 1 else examples[index]
        for copy in range(copies):
            sample = recipe.draw(example, donors, copy)
            encode_jpeg(sample.pixels)
            sample.layout.to_objects()


def decoded(example: Example) -> np.ndarray:
    return cv2.imdecode(np.fromfile(example.file, np.uint8), cv2.IMREAD_COLOR)  # faster than imread


@cache
def their_chain(chain: str, size: tuple[int, int]) -> Any:
    import albumentations as A
    from peers.albumentations_copies import TOMATO

    mosaic = [A.Mosaic(target_size=size[::-1], cell_shape=(size[1] * 2 // 3, size[0] * 2 // 3), p=1)]
    return A.Compose(TOMATO if chain == "tomato" else mosaic, A.BboxParams("pascal_voc", min_visibility=0.25), seed=0)


def theirs(chain: str, copies: int, examples: list[Example], indices: range) -> None:
    def loaded(example: Example) -> dict[str, Any]:
        boxes = np.array([(*item.box, 0) for item in example.objects], np.float32).reshape(-1, 5)
        return {"image": decoded(example), "bboxes": boxes}

    rng = np.random.default_rng(0)
    for index in indices:
        own = loaded(examples[index])
        for _ in range(copies):
            donors = (
                {"mosaic_metadata": [loaded(examples[i]) for i in rng.integers(len(examples), size=3)]}
                if chain == "mosaic"
                else {}
            )
            result = their_chain(chain, examples[index].size)(**own, **donors)
            cv2.imencode(".jpg", result["image"], [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])


def floor(chain: str, copies: int, examples: list[Example], indices: range) -> None:
    for index in indices:
        pixels = decoded(examples[index])
        for _ in range(copies):
            cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])


def rate(pool: Any, work: Callable[..., None], chain: str, copies: int, examples: list[Example]) -> float:
    started = time.perf_counter()
    list(pool.map(partial(work, chain, copies, examples), [range(w, len(examples), WORKERS) for w in range(WORKERS)]))
    return copies * len(examples) / (time.perf_counter() - started)


def start_worker(tuned: bool) -> None:
    cv2.setNumThreads(1)
    if tuned:
        claim_process(LARGE_PHOTOS)


def main() -> None:
    def new_pool(tuned: bool) -> Any:
        return loky.ProcessPoolExecutor(WORKERS, initializer=start_worker, initargs=(tuned,), env=ONE_BLAS_THREAD)

    contenders = {
        "ours": (new_pool(tuned=True), ours),
        "albumentations": (new_pool(tuned=False), theirs),
        "albumentations with our allocator settings": (new_pool(tuned=True), theirs),
        "floor": (new_pool(tuned=True), floor),
    }
    with TemporaryDirectory() as folder:
        sources = {"plantdoc": inputs.CORPUS / "plantdoc", "12 MP": inputs.large(Path(folder, "large"), 20)}
        for name, source in sources.items():
            dataset = Dataset(Path(folder, name))
            dataset.merge(source)
            store = Store(dataset.path)
            examples = splits_of(store, store.read(), None)["train"][:1000]
            for chain, copies in (("tomato", 1), ("tomato", 2), ("mosaic", 1)):
                for pool, work in contenders.values():
                    rate(pool, work, chain, copies, examples[: len(examples) // 5])  # imports are not timed
                rounds = [[rate(*each, chain, copies, examples) for each in contenders.values()] for _ in range(ROUNDS)]
                rates = zip(contenders, map(statistics.median, zip(*rounds, strict=True)), strict=True)
                print(f"{name}, {chain}, {copies} a photo:", ", ".join(f"{who} {count:.1f}" for who, count in rates))


if __name__ == "__main__":
    import_module("augmentation").main()  # the workers find its functions by the module's name
