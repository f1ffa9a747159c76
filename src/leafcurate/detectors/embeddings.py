"""Each box as a vector from DINOv2, for finding labels that disagree with their look-alikes."""

import hashlib
from collections.abc import Sequence
from contextlib import nullcontext
from functools import cached_property
from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np
import torch

from leafcurate.curation.store import Store
from leafcurate.curation.store.array_cache import Batches, Records, cached
from leafcurate.detectors.hardware import choose_device, memory_format, reduced_precision
from leafcurate.detectors.pretrained import timm_model
from leafcurate.files.images import Pixels, StoredFile, resize
from leafcurate.schemas import boxes
from leafcurate.schemas.records import Box, Image

MODEL = "vit_small_patch14_dinov2.lvd142m"
_SIDE = 98  # seven of its patches
_WIDTH = 384
_RECORD = np.dtype([("id", "S32"), ("vector", np.float16, _WIDTH)])
_BATCH = 64
_SAVED_EVERY = 2048  # boxes: a review may be closed long before the last


def embed_boxes(store: Store, images: Sequence[Image]) -> Records:
    """A row for each box of the images, in order."""
    crops = [
        (file, item.box) for image, file in zip(images, store.files_of(images), strict=True) for item in image.objects
    ]
    keys = [f"{image.id} {item.box} {index}" for image in images for index, item in enumerate(image.objects)]
    ids, embed = [hashlib.sha256(key.encode()).hexdigest()[:32] for key in keys], _Embedder()

    def block(start: int) -> Records:
        def work_out(missing: list[int]) -> Batches:
            vectors = embed([crops[start + row] for row in missing])
            records = np.array([(ids[start + row], v) for row, v in zip(missing, vectors, strict=True)], _RECORD)
            return nullcontext([[records]])

        folder = store.root / "cache" / "embeddings-1"
        return cached(folder, _RECORD, ids[start : start + _SAVED_EVERY], work_out, save=True)["vector"]

    return np.concatenate([np.empty((0, _WIDTH), np.float16), *map(block, range(0, len(ids), _SAVED_EVERY))])


class _Embedder:
    @cached_property
    def model(self) -> Any:
        return timm_model(MODEL, img_size=_SIDE).eval().to(choose_device())

    @torch.no_grad()
    def __call__(self, crops: list[tuple[StoredFile, Box]]) -> Records:
        device, stated = next(self.model.parameters()).device, self.model.pretrained_cfg
        cut = []
        for file, own in groupby(crops, itemgetter(0)):
            cut += _cut(file, [box for _, box in own])
        vectors = []
        with reduced_precision(device):
            for batch in torch.from_numpy(np.stack(cut)).split(_BATCH):
                standard = (batch / 255 - torch.tensor(stated["mean"])) / torch.tensor(stated["std"])
                images = standard.permute(0, 3, 1, 2).to(device, memory_format=memory_format(device))
                vectors.append(self.model(images).float().cpu())
        return torch.cat(vectors).numpy()


def _cut(file: StoredFile, own: list[Box]) -> list[Pixels]:
    smallest = min(max(box[2] - box[0], box[3] - box[1]) for box in own)
    pixels = file.decode(round(_SIDE * max(file.size) / max(smallest, _SIDE)))
    crops = []
    for box in own:
        x1, y1, x2, y2 = map(int, boxes.scaled(box, *np.divide(pixels.shape[1::-1], file.size)))
        crops.append(
            resize(pixels[min(y1, len(pixels) - 1) : y2 + 1, min(x1, pixels.shape[1] - 1) : x2 + 1], (_SIDE, _SIDE))
        )
    return crops
