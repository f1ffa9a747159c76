import json

import pytest
from PIL import Image
from support import (
    BLIGHT,
    BOX,
    SIZE,
    boxes_of,
    by_path,
    encoded,
    field_files,
    hashes,
    jpeg,
    kinds,
    labelme,
    manifest,
    merged,
    shape,
    symlink,
    voc,
    write,
)

from leafcurate import CurateError, Dataset
from leafcurate.converters.labelme import document
from leafcurate.schemas.errors import UsageError
from leafcurate.schemas.records import Object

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


def test_only_judges_an_empty_photo_by_its_crop(tmp_path):
    files = {}
    for seed, (folder, label) in enumerate([("a", BLIGHT), ("b", "apple/scab"), ("Potato", BLIGHT), ("c", None)]):
        files |= {f"{folder}/empty.jpg": jpeg(seed), f"{folder}/empty.json": labelme(image="empty.jpg")}
        if label:
            files |= {f"{folder}/a.jpg": jpeg(10 + seed), f"{folder}/a.json": labelme(shape(label))}
    dataset = merged(tmp_path, files, only="tomato/late*")
    kept = [path for path, image in by_path(dataset).items() if image.status == "kept" and "empty" in path]
    assert kept == ["a/empty.jpg"]
    dataset.merge(tmp_path / "source", only="*")
    assert {image.status for image in dataset.images()} == {"kept"}


@pytest.mark.parametrize("into", ["dataset", "other"])
def test_a_datasets_own_folders_are_no_source(tmp_path, into):
    dataset = merged(tmp_path, field_files([0]))
    symlink(tmp_path / "link", dataset.path / "images")
    for folder in (dataset.path / "images", (dataset.path / dataset.images()[0].file).parent, tmp_path / "link"):
        with pytest.raises(CurateError, match="is part of the dataset"):
            Dataset(tmp_path / into).merge(folder)


def test_the_summary_starts_with_a_file_that_may_hold_the_missing_labels(tmp_path):
    files = {"images/a.jpg": jpeg(), "images/b.jpg": jpeg(1), "train.csv": "x,y\n1,2"}
    files |= {"more/c.jpg": jpeg(2), "more/c.xml": voc(BOX, image="c.jpg")}
    notes = Dataset(tmp_path / "dataset").merge(write(tmp_path / "source", files)).notes
    assert notes[0].startswith("source/train.csv")


@pytest.mark.parametrize(
    ("options", "message"),
    [({"setting": "farm"}, "lab or field"), ({"boxes": "spot"}, "leaf or lesion"), ({"name": "a/b"}, "without /")],
)
def test_a_wrong_option_is_named(tmp_path, options, message):
    with pytest.raises(UsageError, match=message):
        Dataset(tmp_path / "dataset").merge(write(tmp_path / "source", field_files([0])), **options)


def test_plantvillage_files_without_a_uuid_join_their_other_variants(tmp_path):
    rust, uuid = "Corn_(maize)___Common_rust_", "00000000-0000-4000-8000-000000000001"
    segmented = Image.new("RGB", (100, 80))
    segmented.paste("green", (10, 20, 50, 60))
    files = {
        f"color/{rust}/RS_Rust 1.JPG": jpeg(0),
        f"grayscale/{rust}/RS_Rust 1.JPG": jpeg(1),
        f"segmented/{rust}/{uuid}___RS_Rust 1_final_masked.png": encoded(segmented, "PNG"),
        f"color/{rust}/RS_Rust 2.JPG": jpeg(2),
        f"color/{rust}/RS_Rust 2_flipLR.JPG": jpeg(3),
        # One name in another class, or twice in one variant, is another photo.
        "color/Corn_(maize)___healthy/RS_Rust 1.JPG": jpeg(4),
        f"color/{rust}/3.jpg": jpeg(5),
        f"color/{rust}/3.jpeg": jpeg(6),
    }
    images = list(map(by_path(merged(tmp_path, files)).get, files))
    first, second = images[0].id, images[3].id
    assert [image.duplicate_of for image in images] == [None, first, first, None, second, None, None, None]
    assert (boxes_of(images[0]), images[0].setting) == ([BOX], "lab")


def test_a_predicted_box_stays_the_models_until_somebody_edits_it(tmp_path):
    predicted = [Object(BLIGHT, box, provenance="model", confidence=0.75) for box in (BOX, (60, 10, 90, 30))]
    stated = json.loads(json.dumps(document("a.jpg", SIZE, predicted)))
    stated["shapes"][1]["points"][0][0] = 55
    [image] = merged(tmp_path, {"a.jpg": jpeg(), "a.json": stated}).images()
    assert [(item.provenance, item.confidence) for item in image.objects] == [("model", 0.75), ("source", None)]


def test_a_difficult_object_is_kept_and_marked(tmp_path):
    stated = voc(BOX).replace("<bndbox>", "<difficult>1</difficult><bndbox>")
    [image] = merged(tmp_path, {"a.jpg": jpeg(), "a.xml": stated}).images()
    assert [item.difficult for item in image.objects] == [True]
