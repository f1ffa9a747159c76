"""Per-image results that a dataset remembers, as arrays of records with an `id` field. Safe to delete."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
from numpy.typing import NDArray

Records = NDArray[Any]


def cached(
    folder: Path, record: np.dtype[Any], ids: Sequence[str], work_out: Callable[[list[int]], Records], *, save: bool
) -> Records:
    """A record for each id. `work_out` gets the positions of those that no earlier command has stored."""
    place = {key.encode(): index for index, key in enumerate(ids)}
    records = np.zeros(len(ids), record)

    def fill(batch: Records) -> None:
        places = np.array([place.get(key, -1) for key in batch["id"].tolist()], int)
        records[places[places >= 0]] = batch[places >= 0]

    for file in folder.glob("*.npy"):
        with suppress(ValueError, EOFError):  # what a damaged file held is worked out again
            fill(np.load(file, mmap_mode="r"))
    if missing := np.flatnonzero(records["id"] == b"").tolist():
        records[missing] = fresh = work_out(missing)
        if save:
            folder.mkdir(parents=True, exist_ok=True)
            with (partial := folder / f"{uuid4().hex}.part").open("wb") as stream:
                np.save(stream, fresh)
            partial.replace(folder / f"{ids[missing[0]]}.npy")
    return records
