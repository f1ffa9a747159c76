import os
import shutil
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil
import pytest

from leafcurate import CurateError
from leafcurate.augment.recipe import recipe_from_dict
from leafcurate.curation.examples.splits import Example
from leafcurate.curation.examples.stream import ExampleStream
from leafcurate.detectors.config import ModelConfig
from leafcurate.detectors.training.batches import EpochSampler, StreamDataset
from leafcurate.detectors.training.loader import Loader
from leafcurate.detectors.training.resized import copies_folder, copies_removed_after, with_resized_copies
from leafcurate.files.images import encode_jpeg, resize
from leafcurate.parallel.executors import shared_workers
from leafcurate.schemas.records import Object

SIDE = 64


@pytest.fixture
def photos(tmp_path):
    """Large enough to get copies, both wide and upright."""
    examples = []
    for number, size in enumerate([(1200, 900), (900, 1200)] * 3):
        colours = np.random.default_rng(number).integers(256, size=(4, 4, 3), dtype=np.uint8)
        file = tmp_path / f"{number}.jpg"
        file.write_bytes(encode_jpeg(resize(colours, size)))
        examples.append(Example(f"id{number}", str(file), size, True, [Object("x/a", (100, 200, 700, 800))], []))
    return examples


def loader_of(examples, workers=0):
    stream = ExampleStream(examples, recipe_from_dict({"growth": 3, "steps": ["mosaic", "cutmix", "flip"]}))
    dataset = StreamDataset(stream, ModelConfig(model="", classes=["x/a"], imgsz=SIDE))
    return Loader(dataset, EpochSampler(stream, 0), 4, workers)


def test_batches_are_the_same_with_workers_or_none_and_with_copies_made_missing_or_damaged(tmp_path, photos):
    expected = list(loader_of(with_resized_copies(photos, SIDE, tmp_path / "first")))
    assert [len(batch["img"]) for batch in expected] == [4, 4, 4, 4, 2]
    shared_workers(2).shutdown()  # those of an earlier test may have loaded torch, through albumentations
    shared = loader_of(with_resized_copies(photos, SIDE, tmp_path / "second"), workers=2)
    np.testing.assert_equal(list(shared), expected)
    (tmp_path / "second/id0-64").write_bytes(b"")
    for photo in photos[1:]:
        Path(photo.file).unlink()  # after one pass, it is never read again
    np.testing.assert_equal(list(shared), expected)
    assert not shared._executor.submit(lambda: "torch" in sys.modules).result()
    worker = shared._executor.submit(os.getpid).result()
    (tmp_path / "second/id1-64").unlink()
    with pytest.raises(CurateError, match=r"1\.jpg: missing from the dataset"):
        list(shared)
    assert not psutil.pid_exists(worker)


def test_a_copy_shows_what_the_photo_does_and_a_tile_still_gets_every_pixel(tmp_path, photos):
    [example] = with_resized_copies(photos[:1], SIDE, tmp_path / "copies")
    for _ in ("made", "read"):
        np.testing.assert_equal(example.pixels(SIDE), photos[0].pixels(SIDE))
    np.testing.assert_equal(example.rough_pixels(1200), photos[0].pixels(None))
    assert with_resized_copies(photos, 640, tmp_path / "copies") == photos


def test_no_photo_is_read_before_its_batch_is_asked_for(tmp_path, photos):
    loader = loader_of(with_resized_copies(photos, SIDE, tmp_path / "copies"), workers=2)
    iter(loader)  # as Ultralytics does once in each epoch
    assert not loader._slots
    assert not (tmp_path / "copies").exists()


def test_copies_leave_room_on_the_disk(tmp_path, photos, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1e9))
    [example] = with_resized_copies(photos[:1], SIDE, tmp_path / "copies")
    np.testing.assert_equal(example.pixels(SIDE), photos[0].pixels(SIDE))
    assert not any((tmp_path / "copies").iterdir())


def test_a_runs_copies_go_when_it_stops_and_a_killed_runs_go_a_day_later(tmp_path, photos):
    own, running, killed = (copies_folder(tmp_path / name) for name in ("own", "running", "killed"))
    for folder in (own, running, killed):
        with_resized_copies(photos, SIDE, folder)[0].pixels(SIDE)
    os.utime(killed, (0, time.time() - 25 * 3600))
    with pytest.raises(KeyboardInterrupt), copies_removed_after(tmp_path / "own"):
        raise KeyboardInterrupt
    assert [folder.exists() for folder in (own, running, killed)] == [False, True, False]
