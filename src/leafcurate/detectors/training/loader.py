"""Batches for the training loop, drawn in this process or by our own workers.

torch's DataLoader cannot start workers inside a loky process, where `curate run` trains. On Windows and macOS each of
its workers also loads torch, which takes a gigabyte, and runs the user's script again. Ours do neither.
"""

import math
import pickle
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import ExitStack, closing
from functools import lru_cache
from itertools import cycle
from multiprocessing.shared_memory import SharedMemory
from typing import Any

import numpy as np

from leafcurate.detectors.training.batches import Batch, EpochSampler, Key, StreamDataset
from leafcurate.parallel.executors import PROCESS_DIED, shared_workers
from leafcurate.schemas.errors import WorkerDied

_Drawn = tuple[Batch, tuple[int, ...]]  # a batch without its images, and their shape


class Loader:
    """What Ultralytics asks of a DataLoader. No photo is read until a batch is, so an unused iterator costs nothing."""

    drop_last = False

    def __init__(self, dataset: StreamDataset, sampler: EpochSampler, batch_size: int, workers: int) -> None:
        self.dataset, self.sampler, self.batch_size, self.num_workers = dataset, sampler, batch_size, workers
        self._resources = ExitStack()
        self._slots: list[SharedMemory] = []

    def __len__(self) -> int:
        return math.ceil(len(self.sampler) / self.batch_size)

    def __iter__(self) -> Iterator[Batch]:
        keys = list(self.sampler)
        batches = [keys[start : start + self.batch_size] for start in range(0, len(keys), self.batch_size)]
        if not self.num_workers:
            yield from map(self.dataset.batch, batches)
            return
        try:
            yield from self._from_workers(batches)
        except BaseException as error:
            self.close()  # or they would still be writing into the slots when the next epoch starts
            if isinstance(error, PROCESS_DIED):
                cause = "out of memory, or of /dev/shm in a container?"
                raise WorkerDied(f"a loader worker died ({cause}). Add --resume, with fewer --workers") from error
            raise

    def close(self) -> None:
        self._slots = []
        self._resources.close()

    def _from_workers(self, batches: list[list[Key]]) -> Iterator[Batch]:
        if not self._slots:
            self._start()
        queue: deque[tuple[Future[_Drawn], SharedMemory]] = deque()
        for keys, slot in zip(batches, cycle(self._slots)):
            queue.append((self._executor.submit(_draw_into, slot.name, self._pickled.name, keys), slot))
            if len(queue) == len(self._slots):
                yield _received(*queue.popleft())
        while queue:
            yield _received(*queue.popleft())

    def _start(self) -> None:
        """Images come back through shared memory: through a pipe, they would take a fast GPU's whole step."""
        pickled = pickle.dumps(self.dataset)
        self._pickled = self._shared_memory(len(pickled))
        _bytes_in(self._pickled, (len(pickled),))[:] = np.frombuffer(pickled, np.uint8)
        size = self.batch_size * self.dataset.config.imgsz**2 * 3
        self._slots = [self._shared_memory(size) for _ in range(self.num_workers + 1)]
        self._executor = shared_workers(self.num_workers)
        self._resources.callback(self._executor.shutdown, kill_workers=True)

    def _shared_memory(self, size: int) -> SharedMemory:
        memory = self._resources.enter_context(closing(SharedMemory(create=True, size=size)))
        self._resources.callback(memory.unlink)
        return memory


def _bytes_in(memory: SharedMemory, shape: tuple[int, ...]) -> np.ndarray[Any, Any]:
    return np.ndarray(shape, np.uint8, memory.buf)


def _received(future: Future[_Drawn], slot: SharedMemory) -> Batch:
    batch, shape = future.result()
    return batch | {"img": _bytes_in(slot, shape).copy()}


def _draw_into(slot_name: str, dataset_name: str, keys: list[Key]) -> _Drawn:
    batch = _dataset_in(dataset_name).batch(keys)
    images = batch.pop("img")
    with closing(SharedMemory(slot_name)) as slot:
        _bytes_in(slot, images.shape)[:] = images
    return batch, images.shape


@lru_cache(1)
def _dataset_in(name: str) -> StreamDataset:
    with closing(SharedMemory(name)) as memory:
        dataset: StreamDataset = pickle.loads(_bytes_in(memory, (memory.size,)).tobytes())
    return dataset
