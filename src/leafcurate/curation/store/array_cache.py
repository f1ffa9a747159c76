"""Per-image results that a dataset remembers, as arrays of records with an `id` field. Safe to delete."""

import io
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leafcurate.files.atomic import write_atomically

Records = NDArray[Any]
Batches = AbstractContextManager[Iterable[Sequence[Records]]]

_FILE_ROWS = 4096  # a kill loses no more than these


def cached(
    folder: Path, record: np.dtype[Any], ids: Sequence[str], work_out: Callable[[list[int]], Batches], *, save: bool
) -> Records:
    """A record for each id. `work_out` gets the positions of those that no earlier command has stored."""
    place = {key.encode(): index for index, key in enumerate(ids)}
    records = np.zeros(len(ids), record)
    whole_rows = records.view(f"V{record.itemsize}")  # these copy several times faster than field by field

    def fill(batch: Records) -> list[int]:
        places = np.array([place.get(key, -1) for key in batch["id"].tolist()], int)
        wanted = np.flatnonzero(places >= 0)
        rows = batch.view(whole_rows.dtype)
        whole_rows[places[wanted]] = rows if len(wanted) == len(batch) else rows[wanted]  # indexing makes a copy
        return places[wanted].tolist()

    def store(rows: list[int]) -> None:
        if save and rows:
            folder.mkdir(parents=True, exist_ok=True)
            buffer = io.BytesIO()
            np.save(buffer, whole_rows[rows].view(record))
            write_atomically(folder / f"{ids[rows[0]]}.npy", buffer.getvalue())

    for file in sorted(folder.glob("*.npy")):
        with suppress(ValueError, EOFError):  # what a damaged file held is worked out again
            fill(np.load(file, mmap_mode="r"))
    missing = np.flatnonzero(records["id"] == b"").tolist()
    if missing:
        unsaved: list[int] = []
        with work_out(missing) as shards:
            for batch in (batch for shard in shards for batch in shard):
                unsaved += fill(batch)
                while len(unsaved) >= _FILE_ROWS:
                    store(unsaved[:_FILE_ROWS])
                    del unsaved[:_FILE_ROWS]
        store(unsaved)
    return records
