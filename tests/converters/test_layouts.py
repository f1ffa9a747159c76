"""Folder layouts, archives, and which photo an annotation belongs to."""

import base64
import io
import os
import re
import shutil
import tarfile
import uuid
import zipfile

import numpy as np
import py7zr
import pytest
from PIL import Image
from support import (
    BLIGHT,
    BOX,
    YOLO_ROW,
    boxes_of,
    by_path,
    coco,
    encoded,
    jpeg,
    kinds,
    labelme,
    merged,
    not_on_windows,
    picture,
    shape,
    symlink,
    voc,
    write,
)

from leafcurate import CurateError, Dataset

OTHER_BOX = (60.0, 10.0, 90.0, 30.0)
OTHER = shape(points=[OTHER_BOX[:2], OTHER_BOX[2:]])
FIELD = {"果园 一/a.jpg": jpeg(), "果园 一/a.json": labelme(shape())}


def boxes_by_path(dataset):
    return {path: boxes_of(image) for path, image in by_path(dataset).items()}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"a.jpg": 0, "a.json": labelme(shape(), image="D:\\photos\\wrong.jpg")}, {"a.jpg": [BOX]}),
        ({"a.jpg": 0, "renamed.json": labelme(shape(), image="..\\old\\A.JPG")}, {"a.jpg": [BOX]}),
        (
            {"a.jpg": 0, "b.jpg": 1, "a.json": labelme(shape()), "b.json": labelme(OTHER, image="a.jpg")},
            {"a.jpg": [BOX], "b.jpg": [OTHER_BOX]},
        ),
        ({"a.jpg": 0, "a.json": labelme(shape()), "gone.json": labelme(OTHER, image="a.jpg")}, {"a.jpg": [BOX]}),
        ({"Images/a.jpg": 0, "Labels/a.json": labelme(shape(), image="")}, {"Images/a.jpg": [BOX]}),
        ({"camera/a.jpg": 0, "done by me/a.xml": voc(BOX, image="x")}, {"camera/a.jpg": [BOX]}),
        ({"a.jpg": 0, "a.png": 1, "a.json": labelme(shape(), image="a.png")}, {"a.jpg": [], "a.png": [BOX]}),
        (
            {"x/1.jpg": 0, "x/1.json": labelme(shape()), "y/1.jpg": 1, "y/1.json": labelme(OTHER)},
            {"x/1.jpg": [BOX], "y/1.jpg": [OTHER_BOX]},
        ),
        (
            {"x/1.jpg": 0, "y/2.jpg": 1, "y/2.json": labelme(OTHER), "y/1.json": labelme(shape(), image="1.jpg")},
            {"x/1.jpg": [], "y/2.jpg": [OTHER_BOX]},
        ),
        (
            {"train/a.jpg": 0, "test/a.jpg": 1, "annotations/instances_test.json": coco({})},
            {"train/a.jpg": [], "test/a.jpg": [BOX]},
        ),
    ],
)
def test_an_annotation_finds_its_own_photo_and_no_other(tmp_path, files, expected):
    files = {name: jpeg(content) if isinstance(content, int) else content for name, content in files.items()}
    assert boxes_by_path(merged(tmp_path, files)) == expected


def test_a_label_that_fits_two_photos_is_given_to_neither(tmp_path):
    files = {
        "classes.txt": BLIGHT,
        "a.jpg": jpeg(),
        "a.png": jpeg(1),
        "a.txt": YOLO_ROW,
        "b.jpg": jpeg(2),
        "b.txt": YOLO_ROW,
    }
    dataset = merged(tmp_path, files)
    assert boxes_by_path(dataset) == {"a.jpg": [], "a.png": [], "b.jpg": [BOX]}
    assert "a.jpg or a.png" in dataset.findings()[0].cause


def test_embedded_image_data(tmp_path):
    dataset = merged(tmp_path, {"a.json": labelme(shape(), imageData=base64.b64encode(jpeg()).decode())})
    [image] = dataset.images()
    assert (boxes_of(image), (dataset.path / image.file).read_bytes()) == ([BOX], jpeg())


def test_litter_and_wrapping_folders_have_no_effect(tmp_path):
    litter = dict.fromkeys(
        [".DS_Store", "__MACOSX/a.jpg", "果园 一/._a.jpg", "果园 一/._a.json", "Thumbs.db"], b"\0\5\26\7"
    )
    dataset = merged(tmp_path, {f"download/{name}": content for name, content in (FIELD | litter).items()})
    assert (boxes_by_path(dataset), kinds(dataset)) == ({"download/果园 一/a.jpg": [BOX]}, [])


@pytest.mark.parametrize("zipped", [True, pytest.param(False, marks=not_on_windows("no folder there holds its names"))])
def test_plantdoc_as_published(tmp_path, zipped):
    names = ["latest?cb=1.jpg", "a%20b.JPG.jpg", "x.png.jpg", "n" * 200 + ".jpg", "CON.jpg"]
    files = {f"TRAIN/{name}": jpeg(seed) for seed, name in enumerate(names)}
    files |= {f"TRAIN/{name[:-4]}.xml": voc(BOX, name="Tomato leaf late blight", image=name) for name in names}
    rows = [f"{name},100,80,Tomato leaf late blight,10,20,50,60" for name in [*names, "absent.jpg"]]
    files["train_labels.csv"] = "\n".join(["filename,width,height,class,xmin,ymin,xmax,ymax", *rows])
    if zipped:
        with zipfile.ZipFile(tmp_path / "PlantDoc.zip", "w") as archive:
            for name, content in files.items():
                archive.writestr(name, content)
    dataset = Dataset(tmp_path / "dataset")
    dataset.merge(tmp_path / "PlantDoc.zip" if zipped else write(tmp_path / "PlantDoc", files))
    assert [(boxes_of(image), image.origins[0].split) for image in dataset.images()] == [([BOX], "train")] * 5
    assert kinds(dataset) == ["missing_image"]
    dataset.export(tmp_path / "out")
    exported = [path.name for path in (tmp_path / "out/images/train").iterdir()]
    assert len(exported) == 5
    assert all(re.fullmatch(r"\w{1,40}-[0-9a-f]{16}\.jpg", name) for name in exported)


@pytest.mark.parametrize(
    "files",
    [
        {"data.yaml": "train: ../train/images\nval: ../valid/images", "train/images/a.jpg": 0, "valid/images/b.jpg": 1},
        {"data.yaml": "train: images/first\nval: [images/second]", "images/first/a.jpg": 0, "images/second/b.jpg": 1},
        {"data.yaml": "train: one.txt\nval: two.txt", "images/a.jpg": 0, "images/b.jpg": 1}
        | {"one.txt": "./images/a.jpg", "two.txt": "/home/me/images/b.jpg\n"},
    ],
)
def test_yolo_parts(tmp_path, files):
    photos = [name for name in files if name.endswith(".jpg")]
    files = (
        files | {name: jpeg(files[name]) for name in photos} | {"data.yaml": files["data.yaml"] + "\nnames: {0: no}"}
    )
    dataset = merged(tmp_path, files | {name.replace("images", "labels")[:-3] + "txt": YOLO_ROW for name in photos})
    assert [(i.origins[0].split, i.objects[0].label) for i in dataset.images()] == [
        ("train", "unknown/no"),
        ("val", "unknown/no"),
    ]
    assert kinds(dataset) == ["unknown_label"]


def test_plantvillage_variants_are_one_photo_boxed_from_the_segmented_one(tmp_path):
    names = [f"{uuid.UUID(int=shot)}___RS_Late.B {shot}" for shot in (1, 2, 3)]
    files = {
        "leaf-map.json": {"rs_late.b 1": ["Tomato___Late_blight:::1.0"], "rs_late.b 2": ["Tomato___Late_blight:::1.0"]}
    }
    for seed, name in enumerate(names):
        colour, segmented = picture(seed, field=False), Image.new("RGB", (100, 80))
        segmented.paste((40, 140 + seed, 40), tuple(map(int, BOX)))
        files[f"raw/color/Tomato___Late_blight/{name}.JPG"] = encoded(colour)
        files[f"raw/color/Tomato___Late_blight/{name}_new30degFlipLR.JPG"] = encoded(colour.rotate(30))
        files[f"raw/grayscale/Tomato___Late_blight/{name}.JPG"] = encoded(colour.convert("L"))
        files[f"raw/segmented/Tomato___Late_blight/{name}_final_masked.jpg"] = encoded(segmented, "PNG")
    files["data_distribution_for_SVM/test/0/copy.JPG"] = files[f"raw/color/Tomato___Late_blight/{names[0]}.JPG"]
    files["data_distribution_for_SVM/test/0/other.JPG"] = jpeg(8, field=False)
    files["raw/color/Background_without_leaves/image (1).jpg"] = jpeg(9)
    images = sorted(merged(tmp_path, files).images(), key=lambda image: image.origins[-1].path)
    background, *kept = [image for image in images if image.status == "kept"]
    assert {image.annotation for image in kept} == {"boxed"}
    assert background.annotation == "empty"
    assert [image.origins[-1].path for image in kept] == [
        f"raw/color/Tomato___Late_blight/{name}.JPG" for name in names
    ]
    assert {(i.objects[0].label, i.objects[0].provenance, *boxes_of(i)) for i in kept} == {(BLIGHT, "auto", BOX)}
    assert kept[0].group == kept[1].group != kept[2].group


def test_taiwan_keeps_the_originals(tmp_path, synthetic_sources):
    (dataset := Dataset(tmp_path / "dataset")).merge(synthetic_sources[2])
    kept = [image for image in dataset.images() if image.status == "kept"]
    assert [image.origins[0].path.split("/")[0] for image in kept] == ["Preprocessed data"] * 9
    assert {image.objects[0].label for image in kept} == {BLIGHT, "tomato/healthy", "tomato/bacterial_spot"}


def test_class_folders(tmp_path):
    folders = ["train/Tomato leaf late blight", "tomato/Late blight/batch 2", "Tomato_Late_blight/early"]
    files = {f"{folder}/a.jpg": jpeg(seed, field=False) for seed, folder in enumerate(folders)}
    files["Tomato_Late_blight/clutter.jpg"] = encoded(
        Image.fromarray(np.random.default_rng(0).integers(0, 255, (80, 100, 3), "u1"))
    )
    dataset = merged(tmp_path, files)
    images = by_path(dataset)
    objects = [images[f"{folder}/a.jpg"].objects[0] for folder in folders]
    assert [(item.label, item.stage) for item in objects] == [(BLIGHT, None), (BLIGHT, None), (BLIGHT, "early")]
    clutter = images["Tomato_Late_blight/clutter.jpg"]
    assert (clutter.annotation, clutter.image_label, kinds(dataset)) == ("unlabelled", BLIGHT, ["doubtful_box"])


@pytest.mark.parametrize("suffix", ["zip", "tar.gz", "7z"])
def test_archives(tmp_path, suffix):
    folder, archive = write(tmp_path / "folder", FIELD), tmp_path / f"field.{suffix}"
    if suffix == "7z":
        with py7zr.SevenZipFile(archive, "w") as opened:
            opened.writeall(folder / "果园 一", "果园 一")
    else:
        shutil.make_archive(tmp_path / "field", "zip" if suffix == "zip" else "gztar", folder)
    (dataset := Dataset(tmp_path / "dataset")).merge(archive)
    assert (boxes_by_path(dataset), dataset.images()[0].origins[0].source) == ({"果园 一/a.jpg": [BOX]}, "field")
    archive.write_bytes(archive.read_bytes()[:200])
    with pytest.raises(CurateError, match=f"field.{suffix}: cannot be unpacked"):
        dataset.merge(archive)


def test_a_zip_from_chinese_windows(tmp_path):
    with zipfile.ZipFile(archive := tmp_path / "field.zip", "w") as opened:
        opened.writestr("XXXXXX\\a.jpg", jpeg(field=False))
    archive.write_bytes(archive.read_bytes().replace(b"XXXXXX", "褐腐病".encode("gbk")))
    (dataset := Dataset(tmp_path / "dataset")).merge(archive)
    assert dataset.images()[0].objects[0].label == "apricot/brown_rot"


@pytest.mark.parametrize("suffix", ["zip", "tar"])
def test_members_that_leave_the_archive_are_refused(tmp_path, suffix):
    members, archive = (
        {"a.jpg": jpeg(), "a.xml": voc(BOX).encode(), "../../../out.jpg": jpeg(1)},
        tmp_path / f"s.{suffix}",
    )
    with zipfile.ZipFile(archive, "w") if suffix == "zip" else tarfile.open(archive, "w") as opened:
        for name, data in members.items():
            (member := tarfile.TarInfo(name)).size = len(data)
            opened.writestr(name, data) if suffix == "zip" else opened.addfile(member, io.BytesIO(data))
    (dataset := Dataset(tmp_path / "dataset")).merge(archive)
    assert (list(by_path(dataset)), kinds(dataset), list(tmp_path.rglob("out.jpg"))) == (["a.jpg"], ["refused"], [])


def test_paths_and_links_that_leave_the_source_are_not_followed(tmp_path):
    write(tmp_path, {"secret.jpg": jpeg(5)})
    source = write(tmp_path / "source", FIELD | {"b.json": labelme(shape(), image="../secret.jpg")})
    symlink(source / "link.jpg", tmp_path / "secret.jpg")
    (dataset := Dataset(tmp_path / "dataset")).merge(source)
    assert (len(dataset.images()), kinds(dataset)) == (1, ["missing_image", "refused"])


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"notes.doc": "x"}, "Looked for:\n  LabelMe JSON"),
        ({"a.jpg": jpeg(), "boxes.json": {"my own": "format"}}, "boxes.json: not annotations in a format that is read"),
        ({"images/a.jpg": jpeg(), "labels/a.txt": YOLO_ROW}, "no data.yaml or classes.txt"),
        ({"Tomato_healthy/a.jpg": b"x"}, "none of its 1 images can be read"),
    ],
)
def test_a_source_that_gives_nothing_is_an_error_and_leaves_no_dataset(tmp_path, files, message):
    with pytest.raises(CurateError, match=message):
        merged(tmp_path, files)
    assert not (tmp_path / "dataset").exists()


NO_QUERY = not_on_windows("no file there can have ? in its name")


@pytest.mark.parametrize(
    "name",
    [pytest.param("b.jpg?w=300", marks=NO_QUERY), pytest.param("b.jpg?v=1.5", marks=NO_QUERY), "b.JPG_w=300", "b"],
)
def test_a_photo_saved_from_the_web_without_a_true_suffix(tmp_path, name):
    dataset = merged(tmp_path, {name: jpeg(), "b.xml": voc(BOX, image=name), "LICENSE": "text", "b.jpg.bak": jpeg(1)})
    assert (boxes_by_path(dataset), kinds(dataset)) == ({name: [BOX]}, [])


@not_on_windows("its paths are far longer than Windows allows")
def test_folders_nested_past_the_limit_are_refused_and_the_rest_is_read(tmp_path):
    source = write(tmp_path / "source", FIELD)
    folders = [f"{source}{'/d' * depth}" for depth in range(1, 1101)]
    for folder in folders:
        os.mkdir(folder)  # noqa: PTH102
    try:
        (dataset := Dataset(tmp_path / "dataset")).merge(source)
    finally:
        os.removedirs(folders[-1])  # pytest's own clean-up would recurse too deeply
    assert (len(dataset.images()), kinds(dataset)) == (1, ["refused"])
