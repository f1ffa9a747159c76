"""Which source a folder is, and what becomes of corrections."""

import shutil

import pytest
from support import BLIGHT, BOX, boxes_of, by_path, field_files, jpeg, labelme, merged, shape, write

from leafcurate import CurateError, Dataset
from leafcurate.curation.store import Store

MOVED = (20, 25, 60, 65)


def sources(dataset):
    return sorted({origin.source for image in dataset.images() for origin in image.origins})


def p0(*shapes):
    return {"p0.json": labelme(*shapes, image="p0.jpg")}


def test_two_sources_with_one_name_do_not_replace_each_other(tmp_path):
    first = write(tmp_path / "may/photos", {"a.jpg": jpeg(0), "a.json": labelme(shape())})
    second = write(tmp_path / "june/photos", {"a.jpg": jpeg(1), "a.json": labelme(shape())})
    dataset = Dataset(tmp_path / "dataset")
    for source in (first, second, second, first):
        dataset.merge(source)
    assert [(i.origins[0].source, i.status) for i in dataset.images()] == [("photos", "kept"), ("photos-2", "kept")]
    assert len(dataset.log()) == 2


def test_one_shared_photo_does_not_make_two_folders_one_source(tmp_path):
    dataset = merged(tmp_path, field_files([0]), name="may/photos", licence="CC0")
    dataset.merge(write(tmp_path / "june/photos", field_files([0, 1])), licence="private", only="tomato/*")
    settings = Store(dataset.path).head().settings
    assert [facts.credits[0].licence for facts in settings.facts.values()] == ["CC0", "private"]
    assert [rules.only for rules in settings.sources.values()] == [[], ["tomato/*"]]


def test_two_labellings_of_the_same_photos_are_a_conflict(tmp_path):
    dataset = merged(tmp_path, field_files(range(2)), name="first/photos")
    summary = dataset.merge(write(tmp_path / "second/photos", field_files(range(2)) | p0(shape("tomato/healthy"))))
    assert [image.annotation for image in dataset.images()] == ["conflict", "boxed"]
    assert any(note.startswith("photos-2 is a new source") for note in summary.notes)


def test_a_folder_filled_with_other_photos_replaces_none(tmp_path):
    dataset = merged(tmp_path, field_files([0]))
    dataset.merge(write(tmp_path / "source", {"p0.jpg": jpeg(9)}))
    assert (sources(dataset), {image.status for image in dataset.images()}) == (["source", "source-2"], {"kept"})
    with pytest.raises(CurateError, match="choose another --name"):
        dataset.merge(tmp_path / "source", name="source")


def test_a_folder_that_keeps_only_one_of_its_photos_among_new_ones_is_a_new_source(tmp_path):
    merged(tmp_path, field_files(range(3)))
    shutil.rmtree(tmp_path / "source")
    assert sources(merged(tmp_path, field_files(range(2, 5)))) == ["source", "source-2"]


def test_a_source_is_known_when_moved_unchanged_moved_with_its_dataset_or_named(tmp_path):
    merged(tmp_path / "old", field_files(range(2)))
    (tmp_path / "old").rename(tmp_path / "new")
    dataset = Dataset(tmp_path / "new/dataset")
    dataset.merge(write(tmp_path / "new/source", p0(shape("tomato/healthy"))))
    assert "unchanged" in dataset.merge(shutil.copytree(tmp_path / "new/source", tmp_path / "copy/source")).title
    dataset.merge(write((tmp_path / "copy/source").rename(tmp_path / "v2"), p0(shape("apple/scab"))), name="source")
    dataset.merge(write(tmp_path / "v2", p0(shape("tomato/leaf_mold"))))
    assert (sources(dataset), dataset.images()[0].objects[0].label) == (["source"], "tomato/leaf_mold")


def test_a_source_whose_place_was_not_stored_is_known_by_its_name_and_photos(tmp_path):
    dataset = merged(tmp_path, field_files(range(3)))
    store = Store(dataset.path)
    with store.locked():
        contents = store.read()
        contents.settings.facts.clear()
        store.commit(contents, "forget")
    dataset.merge(write(tmp_path / "a/source", field_files([0, 7])))
    dataset.merge(write(tmp_path / "source", {"p1.json": labelme(shape("tomato/healthy"), image="p1.jpg")}))
    assert (sources(dataset), dataset.images()[1].objects[0].label) == (["source", "source-2"], "tomato/healthy")


@pytest.mark.parametrize("new_name", ["a", "z"])
def test_a_box_corrected_in_a_renamed_folder_comes_into_force(tmp_path, new_name):
    dataset = merged(tmp_path, field_files(range(2)))
    shutil.copytree(tmp_path / "source", tmp_path / new_name)
    dataset.merge(write(tmp_path / new_name, p0(shape(points=[MOVED[:2], MOVED[2:]]))))
    dataset.merge(tmp_path / "source")  # unchanged, so it is not the later word
    assert [boxes_of(image) for image in dataset.images()] == [[MOVED], [BOX]]


@pytest.mark.parametrize("format", ["yolo", "coco", "voc", "labelme"])
def test_an_export_that_nobody_edited_corrects_nothing(tmp_path, format):
    triangle = shape("odd spot late", [[3.3, 4.4], [40.1, 9], [20, 33.7]], "polygon")
    dataset = merged(tmp_path, field_files(range(2)) | p0(triangle, shape()))
    dataset.export(tmp_path / "out", format, stage_classes=True)
    dataset.merge(write(tmp_path / "source", p0(shape("tomato/healthy"))))
    dataset.merge(tmp_path / "out")
    assert not any(origin.corrected for origin in Store(dataset.path).read().origins)
    assert [item.label for item in by_path(dataset)["p0.jpg"].objects] == ["tomato/healthy"]


def test_a_correction_in_an_export_outlasts_the_next_export(tmp_path):
    dataset, out = merged(tmp_path, field_files([0])), tmp_path / "out"
    dataset.export(out, "labelme")
    [file] = out.glob("images/*/*.json")
    file.write_text(file.read_text("utf-8").replace(BLIGHT, "tomato/early_blight"))
    for _ in range(2):
        dataset.merge(out)
        [image] = dataset.images()
        assert (image.annotation, image.objects[0].label) == ("boxed", "tomato/early_blight")
        dataset.export(out, "labelme")
