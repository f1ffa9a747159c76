from datetime import datetime

import pytest
from PIL import Image
from support import (
    BLIGHT,
    BOX,
    boxes_of,
    by_path,
    field_files,
    hashes,
    jpeg,
    kinds,
    labelme,
    manifest,
    merged,
    shape,
    voc,
    write,
)

from leafcurate import CurateError, Dataset

OTHER = [[60, 10], [90, 30]]


def labels(dataset):
    return {path: [item.label for item in image.objects] for path, image in by_path(dataset).items()}


def test_merging_an_unchanged_source_again_changes_nothing(leaves, synthetic_sources):
    before = hashes(leaves.path)
    assert "unchanged" in leaves.merge(*synthetic_sources).title
    assert hashes(leaves.path) == before


def test_a_source_merged_again_brings_in_its_changes(tmp_path):
    dataset = merged(tmp_path, field_files(range(6)))
    (tmp_path / "source/p2.jpg").unlink()
    (tmp_path / "source/p2.json").unlink()
    edits = {"p0.json": labelme(shape("tomato/healthy", OTHER)), "p1.jpg": jpeg(50)} | field_files([6])
    summary = dataset.merge(write(tmp_path / "source", edits))
    assert "1 changed, 2 new, 1 replaced, 1 gone from the source but kept" in summary.notes[0]
    images = by_path(dataset)
    assert (labels(dataset)["p0.jpg"], boxes_of(images["p0.jpg"])) == (["tomato/healthy"], [(60, 10, 90, 30)])
    assert images["p2.jpg"].status == images["p6.jpg"].status == "kept"
    assert sorted(image.status for image in dataset.images() if image.origins[0].path == "p1.jpg") == [
        "excluded",
        "kept",
    ]
    assert "unchanged" in dataset.merge(tmp_path / "source").title


def test_two_sources_with_one_name_do_not_replace_each_other(tmp_path):
    first = write(tmp_path / "may/photos", {"a.jpg": jpeg(0), "a.json": labelme(shape())})
    second = write(tmp_path / "june/photos", {"a.jpg": jpeg(1), "a.json": labelme(shape())})
    dataset = Dataset(tmp_path / "dataset")
    for source in (first, second, second, first):
        dataset.merge(source)
    assert [(i.origins[0].source, i.status) for i in dataset.images()] == [("photos", "kept"), ("photos-2", "kept")]
    assert len(dataset.log()) == 2


def test_identical_files_are_one_image_with_the_richer_annotations_in_force(tmp_path):
    files = {
        "a.jpg": jpeg(),
        "a.xml": voc(BOX, (60, 10, 90, 30)),
        "b.jpg": jpeg(),
        "b.json": labelme(shape(flags={"late": True})),
    }
    [image] = merged(tmp_path, files).images()
    assert ([origin.path for origin in image.origins], [item.stage for item in image.objects]) == (
        ["a.jpg", "b.jpg"],
        ["late"],
    )


def test_drawn_boxes_come_before_automatic_ones(tmp_path):
    merged(tmp_path, {"Tomato_Late_blight/a.jpg": jpeg(field=False)}, name="classes")
    [image] = merged(tmp_path, {"a.jpg": jpeg(field=False), "a.xml": voc(BOX)}).images()
    assert (boxes_of(image), image.objects[0].provenance) == ([BOX], "source")


def test_one_photo_under_two_classes_waits_for_review(tmp_path):
    photo = jpeg(field=False)
    files = {
        "train/Tomato leaf/a.jpg": photo,
        "test/Potato leaf/b.jpg": photo,
        "test/Potato leaf/c.jpg": jpeg(1, field=False),
    }
    dataset = merged(tmp_path, files)
    assert (by_path(dataset)["train/Tomato leaf/a.jpg"].annotation, kinds(dataset)) == ("conflict", ["label_conflict"])
    assert dataset.export(tmp_path / "out").table["train"]["images"] == 1


def half_broken():
    files = field_files(range(8)) | {"copy.jpg": jpeg(7), "tiny.jpg": jpeg(size=(8, 8))}
    return files | {"p0.jpg": b"", "p1.jpg": b"", "p2.jpg": b"text", "p3.jpg": jpeg(3)[:900], "p4.json": '{"shapes": ['}


def test_the_counts_add_up_when_half_the_files_are_broken(tmp_path):
    row = Dataset(tmp_path / "dataset").merge(write(tmp_path / "source", half_broken())).table["source"]
    assert row == {
        "files": 10,
        "kept": 4,
        "duplicate": 1,
        "excluded": 1,
        "unreadable": 4,
        "boxes": 3,
        "auto": 0,
        "staged": 0,
    }


def test_strict_stops_and_leaves_the_dataset_as_it_was(tmp_path):
    dataset = merged(tmp_path, field_files([20]))
    before = hashes(dataset.path)
    with pytest.raises(CurateError, match=r"broken/p4\.json.*unchanged"):
        dataset.merge(
            write(tmp_path / "good", field_files([21])), write(tmp_path / "broken", half_broken()), strict=True
        )
    assert hashes(dataset.path) == before


def test_merging_a_folder_into_a_dataset_inside_it(tmp_path):
    dataset = Dataset(write(tmp_path, field_files([0])) / "leaves")
    dataset.merge(tmp_path)
    assert "unchanged" in dataset.merge(tmp_path).title


def test_an_unknown_label_is_kept_in_one_spelling_with_suggestions(tmp_path):
    dataset = merged(tmp_path, field_files(range(3), ["Tomato late blihgt", "tomato_LateBlihgt", BLIGHT]))
    assert list(labels(dataset).values()) == [["tomato/late_blihgt"], ["tomato/late_blihgt"], [BLIGHT]]
    [finding] = dataset.findings()
    assert f"nearest: {BLIGHT}" in finding.action


def test_a_missing_crop_is_not_guessed(tmp_path):
    dataset = merged(tmp_path, field_files([0], ["Late blight"]))
    assert (labels(dataset), "--crop" in dataset.findings()[0].action) == ({"p0.jpg": ["unknown/late_blight"]}, True)
    dataset.merge(tmp_path / "source", crop="Potato")
    dataset.merge(tmp_path / "source")
    assert (labels(dataset), dataset.findings()) == ({"p0.jpg": ["potato/late_blight"]}, [])


def test_the_users_taxonomy(tmp_path):
    write(tmp_path, {"more.yaml": "crops:\n  rice:\n    names: [paddy]\n    conditions:\n      blast: [稻瘟病]\n"})
    dataset = merged(
        tmp_path, field_files(range(2), ["Paddy leaf blast", "rice 稻瘟病"]), taxonomy=tmp_path / "more.yaml"
    )
    assert (list(labels(dataset).values()), dataset.findings()) == ([["rice/blast"]] * 2, [])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("map.yaml", "LB: tomato/late_blight\ntomato/early_blight: late blight\nWeed: drop\n"),
        ("map.csv", "My labels\n\nFrom;To\nlb;tomato/late_blight\ntomato/early_blight;Late blight\nweed;DROP\n"),
    ],
)
def test_map_renames_joins_and_drops(tmp_path, name, content):
    files = field_files(range(3), ["LB_early", "Tomato___Early_blight", "weed"])
    dataset = merged(tmp_path, files, label_map=write(tmp_path, {name: content}) / name)
    images = dataset.images()
    assert [(i.objects[0].label, i.objects[0].stage) for i in images[:2]] == [(BLIGHT, "early"), (BLIGHT, None)]
    assert images[2].status == "excluded"  # and not "empty": it shows something


def test_only_selects_and_holds_back_what_would_teach_that_a_kept_class_is_background(tmp_path):
    files = field_files(range(4), [BLIGHT, BLIGHT, BLIGHT, "potato/late_blight"])
    files["p1.json"] = labelme(shape(), shape("apple/scab", OTHER))
    files["p2.json"] = labelme(shape(), shape("Late blight", OTHER))
    images = merged(tmp_path, files, only="tomato/*").images()
    assert [(i.status, i.annotation) for i in images[:3]] == [
        ("kept", "boxed"),
        ("kept", "boxed"),
        ("kept", "incomplete"),
    ]
    assert ([len(image.objects) for image in images[:3]], images[3].status) == ([1, 1, 1], "excluded")


def test_only_that_selects_nothing_names_the_labels(tmp_path):
    with pytest.raises(CurateError, match=BLIGHT):
        merged(tmp_path, field_files([0]), only="tomatoes/*")


def test_an_estimated_stage_is_never_exported(tmp_path):
    dataset = merged(tmp_path, {"Tomato_Late_blight/a.jpg": jpeg(size=(200, 200), field=False)})
    [item] = dataset.images()[0].objects
    assert 0.15 < item.lesion_share < 0.6
    assert (item.stage, item.suggested_stage in ("middle", "late")) == (None, True)
    dataset.export(tmp_path / "out", stage_classes=True)
    assert manifest(tmp_path / "out")["classes"] == [BLIGHT]


def taken_at(seed, time):
    exif = Image.Exif()
    exif.get_ifd(0x8769)[0x9003] = datetime.fromisoformat(time).strftime("%Y:%m:%d %H:%M:%S")
    return jpeg(seed, exif=exif)


def test_sensors_by_file_name(tmp_path):
    table = "Orchard log\nFile name;Tree;Plot;Temperature (°C);Light\n"
    table += "P0.JPG;7;A;21,5;n/a\np1;7;A;-3;800\nlost.jpg;8;A;20;1\n"
    dataset = merged(tmp_path, field_files(range(3)), sensors=write(tmp_path, {"s.csv": table}) / "s.csv")
    first, second, third = dataset.images()
    assert [i.sensors for i in (first, second, third)] == [
        {"temperature_c": 21.5},
        {"temperature_c": -3, "light": 800},
        {},
    ]
    assert first.keys == {"tree": "7", "plot": "A"}
    assert first.group == second.group != third.group
    assert [(finding.kind, finding.line) for finding in dataset.findings()] == [("unmatched_row", 5)]
    assert "unchanged" in dataset.merge(tmp_path / "source").title
    dataset.export(tmp_path / "out")
    (back := Dataset(tmp_path / "back")).merge(tmp_path / "out")
    assert back.images()[0].sensors == first.sensors


@pytest.mark.parametrize("row", ["21,5;12.500", "21,5 °C;12\N{NO-BREAK SPACE}500 lux", "21.5;12,500.0", "21.5;1.25e4"])
def test_sensor_numbers_as_spreadsheets_write_them(tmp_path, row):
    write(tmp_path, {"s.csv": f"file;temp;light\np0.jpg;{row}"})
    assert merged(tmp_path, field_files([0]), sensors=tmp_path / "s.csv").images()[0].sensors == {
        "temp": 21.5,
        "light": 12500,
    }


def test_a_sensor_table_inside_the_source_is_not_reported_as_unread(tmp_path):
    dataset = merged(tmp_path, field_files([0]) | {"s.csv": "file,t\np0,1"}, sensors=tmp_path / "source/s.csv")
    assert (dataset.images()[0].sensors, dataset.findings()) == ({"t": 1}, [])


def test_sensors_by_plot_and_nearest_time(tmp_path):
    photos = {"plot A/a": "2024-05-31 10:20", "B/b": "2024-05-31 10:40", "B/c": "2024-06-15 10:00"}
    files = {f"{name}.jpg": taken_at(seed, time) for seed, (name, time) in enumerate(photos.items())}
    files |= {f"{name}.json": labelme(shape()) for name in photos}
    rows = [f"{plot},31/05/2024,{hour}:00,{base + hour}" for plot, base in (("A", 40), ("B", 70)) for hour in (10, 11)]
    write(tmp_path, {"s.csv": "\n".join(["plot,date,time,humidity", *rows])})
    images = by_path(merged(tmp_path, files, sensors=tmp_path / "s.csv"))
    assert [images[f"{name}.jpg"].sensors for name in photos] == [{"humidity": 50}, {"humidity": 81}, {}]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("plot,time,t\nA,01/02/2024 10:00,5", "line 2: is '01/02/2024 10:00' day or month first"),
        ('file,light\np0.jpg,"12,500"', "line 2: is light '12,500' a decimal or thousands"),
        ("file,t\np0.jpg,1\na,2\nb,broken", "line 4: t 'broken' is not a number"),
        ("file,t\np0.jpg,1\np0.jpg,2", "lines 2 and 3 give different values"),
        ("file,t\nother.jpg,1", "no row matches a photo"),
        ("a,b\n1,2", "no rows under a header"),
    ],
)
def test_a_doubtful_sensor_table_is_an_error(tmp_path, table, message):
    with pytest.raises(CurateError, match=message):
        merged(tmp_path, field_files([0]), sensors=write(tmp_path, {"s.csv": table}) / "s.csv")
