"""Choosing the most varied images of each class, for `exclude --cap`."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from leafcurate.curation.resolve.precedence import DRAWN, trust
from leafcurate.curation.store import Contents, Store
from leafcurate.curation.store.array_cache import Batches, Records, cached
from leafcurate.files.images import StoredFile
from leafcurate.parallel.pool import Workers, stream_shards
from leafcurate.schemas.records import STAGES, Image

Features = NDArray[np.float32]

_CACHE = "cache/appearance-1"  # a change to `_appearance` takes a new name
_THUMBNAIL_SIDE = 32
_GRID_SIDE = 4  # coarse enough that moving the camera a little changes little
_RECORD = np.dtype([("id", "S32"), ("appearance", np.uint8, 3 * _GRID_SIDE**2 + 3 * 5)])
_PERCENTILES = (2, 25, 50, 75, 98)
_STAGE_DISTANCE = 100  # in Lab levels: about as far as two unrelated photos are, so that every stage is represented


def beyond_cap(store: Store, contents: Contents, among: Collection[str], cap: int, workers: Workers) -> set[str]:
    """The kept images to exclude, so that no class is in more than `cap` of those that are left."""
    images = [image for _, image in sorted(contents.images.items()) if image.status == "kept" and image.id in among]
    totals = Counter(label for image in images for label in image.labels)
    crowded = [image for image in images if any(totals[label] > cap for label in image.labels)]
    if not crowded:
        return set()
    features = _features(store, crowded, workers)
    # Drawn boxes go first, and rare classes choose first, as a photo of two classes counts for both.
    rows_by_turn: dict[tuple[int, int, str], list[int]] = defaultdict(list)
    for row, image in enumerate(crowded):
        for label in image.labels:
            rows_by_turn[_tier(image), totals[label], label].append(row)
    rows_kept: dict[str, list[int]] = defaultdict(list)
    excluded = {image.id for image in crowded}
    for (_, _, label), rows in sorted(rows_by_turn.items()):
        if len(rows_kept[label]) >= cap:
            continue
        for row in _most_varied_first(crowded, features, rows, rows_kept[label]):
            classes = crowded[row].labels
            if crowded[row].id in excluded and all(len(rows_kept[own]) < cap for own in classes):
                excluded.remove(crowded[row].id)
                for own in classes:
                    rows_kept[own].append(row)
            if len(rows_kept[label]) >= cap:
                break
    return excluded


def _tier(image: Image) -> int:
    if image.waiting:
        return 2
    return 0 if trust(image) >= DRAWN else 1


def _most_varied_first(images: list[Image], features: Features, rows: list[int], kept: list[int]) -> Iterator[int]:
    """Each next row is the farthest from all before it, and no leaf or tree comes twice before each has come once."""
    candidates = features[rows]
    squares = (candidates**2).sum(axis=1)

    def squared_distances(point: Features) -> Features:
        return squares - 2 * candidates @ point + point @ point

    group_numbers = {images[row].group: number for number, row in enumerate(rows)}
    groups = np.array([group_numbers[images[row].group] for row in rows])
    nearest, turns = np.full(len(rows), np.inf, np.float32), np.zeros(len(rows))

    def take(row: int) -> None:
        np.minimum(nearest, squared_distances(features[row]), out=nearest)
        turns[groups == group_numbers.get(images[row].group, -1)] += 1

    for row in list(kept):
        take(row)
    for _ in rows:
        if np.isinf(nearest[0]):  # start from the most typical photo
            position = int(squared_distances(candidates.mean(axis=0)).argmin())
        else:
            position = int(np.where(turns == turns.min(), nearest, -np.inf).argmax())
        yield rows[position]
        take(rows[position])
        turns[position] = np.inf


def _features(store: Store, images: list[Image], workers: Workers) -> Features:
    def work_out(missing: list[int]) -> Batches:
        files = store.files_of(images[row] for row in missing)
        rows = [(images[row].id, file) for row, file in zip(missing, files, strict=True)]
        return stream_shards(_measure_files, rows, "Measuring variety", workers.sharing(store.root))

    appearance = cached(store.root / _CACHE, _RECORD, [image.id for image in images], work_out, save=True)["appearance"]
    stages = np.array([[any(item.stage == stage for item in image.objects) for stage in STAGES] for image in images])
    features = np.hstack([appearance, _STAGE_DISTANCE * stages]).astype(np.float32)
    return features - features.mean(axis=0)


def _measure_files(files: Sequence[tuple[str, StoredFile]]) -> list[Records]:
    return [np.array([(image_id, _appearance(file)) for image_id, file in files], _RECORD)]


def _appearance(file: StoredFile) -> NDArray[np.uint8]:
    """The layout of a photo's colours, and their range."""
    small = cv2.resize(file.decode(_THUMBNAIL_SIDE), (_THUMBNAIL_SIDE,) * 2, interpolation=cv2.INTER_AREA)
    lab = cv2.cvtColor(small, cv2.COLOR_RGB2Lab)
    layout = cv2.resize(lab, (_GRID_SIDE,) * 2, interpolation=cv2.INTER_AREA)
    levels = np.sort(lab.reshape(-1, 3), axis=0)[[share * _THUMBNAIL_SIDE**2 // 100 for share in _PERCENTILES]]
    return np.concatenate([layout.ravel(), levels.ravel()])
