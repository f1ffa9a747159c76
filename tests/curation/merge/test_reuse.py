"""No command redoes what an earlier one stored, and no result depends on what was stored."""

import os
import shutil

import pytest
from support import by_path, encoded, hashes, jpeg, merged, picture

from leafcurate import CurateError, Dataset, audit
from leafcurate.curation.merge import intake
from leafcurate.files.images import Photo


def lab_photos(seeds):
    return {f"Tomato___Late_blight/{seed}.jpg": jpeg(seed, (128, 128), field=False) for seed in seeds}


@pytest.fixture
def opened(monkeypatch):
    """The names of the files that a merge opens as images."""
    names = []
    monkeypatch.setattr(intake, "Photo", lambda data, name: names.append(name) or Photo(data, name))
    return names


def test_a_repeated_merge_decodes_only_what_changed(tmp_path, opened):
    dataset = merged(tmp_path, lab_photos(range(4)))
    edited = tmp_path / "source/Tomato___Late_blight/1.jpg"
    times = edited.stat()
    edited.write_bytes(jpeg(9, (128, 128), field=False))
    os.utime(edited, ns=(times.st_atime_ns, times.st_mtime_ns))
    opened.clear()
    dataset.merge(tmp_path / "source")
    assert opened == ["Tomato___Late_blight/1.jpg"]
    (fresh := Dataset(tmp_path / "fresh")).merge(tmp_path / "source")
    assert [image for image in dataset.images() if image.status == "kept"] == fresh.images()


def test_an_interrupted_merge_goes_on_where_it_stopped(tmp_path, opened, monkeypatch):
    def interrupt_the_fourth(pixels, find_leaf=intake.find_leaf):
        if len(opened) == 4:
            raise KeyboardInterrupt
        return find_leaf(pixels)

    monkeypatch.setattr(intake, "find_leaf", interrupt_the_fourth)
    with pytest.raises(KeyboardInterrupt):
        merged(tmp_path, lab_photos(range(5)))
    with pytest.raises(CurateError, match="run it again"):
        Dataset(tmp_path / "dataset").dedupe()
    (dataset := Dataset(tmp_path / "dataset")).merge(tmp_path / "source")
    assert [name[-5] for name in opened] == list("012334")
    assert [image.annotation for image in dataset.images()] == ["boxed"] * 5
    assert not (dataset.path / ".incoming").exists()


def test_merging_again_mends_stored_files_that_are_short_or_gone(tmp_path):
    dataset = merged(tmp_path, lab_photos(range(3)))
    whole, (short, gone, _) = hashes(dataset.path), dataset.images()
    (dataset.path / short.file).write_bytes(b"")
    (dataset.path / gone.file).unlink()
    dataset.merge(tmp_path / "source")
    assert hashes(dataset.path) == whole


def test_large_photos_are_compared_by_their_previews_with_or_without_the_cache(tmp_path):
    large = picture(0, (400, 300)).resize((2000, 1500))
    dataset = merged(tmp_path, {"large.jpg": encoded(large), "small.jpg": encoded(large.resize((300, 225)).rotate(90))})
    shutil.copytree(dataset.path, tmp_path / "bare", ignore=shutil.ignore_patterns("cache"))
    (dataset.path / by_path(dataset)["large.jpg"].file).unlink()
    for each in (dataset, bare := Dataset(tmp_path / "bare")):
        each.dedupe()
    assert by_path(dataset)["small.jpg"].duplicate_of == by_path(dataset)["large.jpg"].id
    assert dataset.log()[0].tables == bare.log()[0].tables
    assert audit(dataset) == audit(bare)


def test_a_preview_is_upright(tmp_path):
    stored = picture(0, (400, 300)).resize((2000, 1500))
    (exif := stored.getexif())[0x0112] = 6
    dataset = merged(tmp_path, {"a.jpg": encoded(stored, exif=exif)})
    assert Photo.open(next((dataset.path / "cache").glob("previews-*/*/*"))).size == (288, 384)
