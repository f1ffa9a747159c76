"""Photos with mask files."""

import numpy as np
import pytest
from converters.reading import PHOTO, Reading
from PIL import Image, ImageFilter
from support import BOX, boxes_of, encoded, jpeg, merged, voc

from leafcurate import CurateError

FIRST, SECOND = (10, 20, 50, 60), (62, 12, 92, 36)


def drawn(*fills, mode="L", ground=0):
    image = Image.new(mode, (100, 80), ground)
    if mode == "P":
        image.putpalette([index for index in range(256) for _ in range(3)])
    for fill, box in zip(fills, (FIRST, SECOND), strict=False):
        image.paste(fill, box)
    return image


def mask(*fills, **options):
    return encoded(drawn(*fills, **options), "PNG")


def of_a(tmp_path, files):
    reading = Reading(tmp_path, {"images/a.jpg": PHOTO} | files)
    assert list(reading.photos) == ["images/a.jpg"]
    return reading.photos["images/a.jpg"], reading.kinds


@pytest.mark.parametrize(
    "files",
    [
        {"masks/a.png": mask(255, 255)},
        {"annotations/a.png": mask(7, 7)},
        {"GroundTruth/a.png": mask(1, 1, mode="1")},
        {"images/a_mask.png": mask((128, 0, 0), (128, 0, 0), mode="RGB")},
        {"labels/a_label.png": mask((0, 0, 0, 255), (0, 0, 0, 255), mode="RGBA")},
        {"masks/a.jpg.png": mask(0, 0, ground=255)},
        {"masks/a.tif": encoded(Image.fromarray(np.asarray(drawn(1, 1), np.uint16) * 300), "TIFF")},
        {"masks/a.jpg": encoded(drawn(255, 255), quality=70)},
        {"masks/a.png": encoded(drawn(255, 255).filter(ImageFilter.GaussianBlur(0.8)), "PNG")},
        {"instance_masks/a.png": mask(1, 2)},
    ],
)
def test_a_binary_mask_gives_an_object_for_each_region(tmp_path, files):
    assert of_a(tmp_path, files) == ([("foreground", *FIRST), ("foreground", *SECOND)], [])


RED_GREEN = mask((128, 0, 0), (0, 128, 0), mode="RGB")


@pytest.mark.parametrize(
    "files",
    [
        {"masks/a.png": mask(1, 2, mode="P"), "class_names.txt": "_background_\nscab\nrust"},
        {"masks/a.png": mask(1, 2), "classes.txt": "scab\nrust"},
        {"masks/a.png": mask(1, 2), "labelmap.txt": "background:::\nscab:::\nrust:::"},
        {"masks/a.png": mask(5, 3), "masks/_classes.csv": "Pixel Value, Class\n0, background\n3, rust\n5, scab"},
        {"masks/a.png": mask(1, 2), "id2label.json": {"0": "background", "1": "scab", "2": "rust"}},
        {"masks/a.png": RED_GREEN, "labelmap.txt": "# label:color\nbackground:0,0,0::\nrust:0,128,0::\nscab:128,0,0::"},
        {"masks/a.png": RED_GREEN, "label_colors.txt": "0 128 0\trust\n128 0 0\tscab"},
        {"masks/a.png": RED_GREEN, "class_dict.csv": "name,r,g,b\nrust,0,128,0\nscab,128,0,0"},
        {"masks/a.png": RED_GREEN, "colors.json": {"scab": "#800000", "rust": [0, 128, 0]}},
        {"masks/a.png": RED_GREEN, "class_names.txt": "_background_\nscab\nrust"},
        {"masks/scab/a.png": mask(255), "masks/rust/a.png": mask(0, 255)},
        {
            "SegmentationClass/a.png": mask(1, 2, mode="P"),
            "SegmentationObject/a.png": mask(2, 1, mode="P"),
            "SegmentationClassVisualization/a.jpg": jpeg(3),
            "class_names.txt": "_background_\nscab\nrust",
        },
    ],
)
def test_values_and_colours_get_their_names(tmp_path, files):
    found, findings = of_a(tmp_path, files)
    assert (sorted(found), findings) == ([("rust", *SECOND), ("scab", *FIRST)], [])


def test_values_with_no_names_stay_apart_and_the_outline_is_no_class(tmp_path):
    image = drawn(1, 2)
    image.paste(255, (8, 18, 52, 20))
    found, _ = of_a(tmp_path, {"masks/a.png": encoded(image, "PNG")})
    assert found == [("mask value 1", *FIRST), ("mask value 2", *SECOND)]


def test_a_list_that_may_or_may_not_start_with_the_background_is_not_guessed_at(tmp_path):
    found = of_a(tmp_path, {"masks/a.png": mask(1, 2), "classes.txt": "soil\nscab\nrust"})
    assert found == ([("mask value 1", *FIRST), ("mask value 2", *SECOND)], ["class_numbers"])


def test_a_lesion_inside_a_ring_is_an_object_of_its_own(tmp_path):
    image = drawn(255)
    image.paste(0, (15, 25, 45, 55))
    image.paste(255, (28, 38, 29, 39))
    found, _ = of_a(tmp_path, {"masks/a.png": encoded(image, "PNG")})
    assert found == [("foreground", *FIRST), ("foreground", 28, 38, 29, 39)]


def test_on_a_white_background_zero_is_a_class(tmp_path):
    files = {"masks/a.png": mask(0, 1, ground=255), "classes.txt": "scab\nrust"}
    assert of_a(tmp_path, files) == ([("scab", *FIRST), ("rust", *SECOND)], [])


def test_words_in_the_sets_own_name_mean_nothing(tmp_path):
    files = {"human object masks/images/a.jpg": PHOTO, "human object masks/labels/a.png": mask(1, 2)}
    assert list(Reading(tmp_path, files).photos.values()) == [[("mask value 1", *FIRST), ("mask value 2", *SECOND)]]


def test_plantseg(tmp_path):
    files = {
        "images/train/a.jpg": PHOTO,
        "images/test/a.jpg": PHOTO,
        "annotations/train/a.png": mask(4),
        "annotations/test/a.png": mask(0, 97),
        "Metadatav2.csv": "Name,Index,Plant,Disease,Label file,Split\n"
        "a.jpg,3,Apple,apple scab,a.png,Training\na.jpg,96,Tomato,tomato leaf mold,a.png,Test",
    }
    reading = Reading(tmp_path, {f"plant seg/{path}": data for path, data in files.items()})
    assert list(reading.photos.values()) == [[("Tomato/tomato leaf mold", *SECOND)], [("Apple/apple scab", *FIRST)]]
    assert (reading.formats, reading.kinds) == (["masks"], [])


def test_class_folders_name_their_masks(tmp_path):
    files = {"Blast/images/1.jpg": PHOTO, "Blast/masks/1.png": mask(255)}
    files |= {"Tungro/images/1.jpg": PHOTO, "Tungro/masks/1.png": mask(0, 255)}
    assert list(Reading(tmp_path, files).photos.values()) == [[("Blast", *FIRST)], [("Tungro", *SECOND)]]


def test_drawn_boxes_outrank_masks_which_are_still_no_photos(tmp_path):
    files = {"Annotations/a.xml": voc(BOX, name="scab"), "SegmentationClass/a.png": mask(1, 1)}
    assert of_a(tmp_path, files) == ([("scab", *FIRST)], [])


@pytest.mark.parametrize("content", [b"not a mask", jpeg(4), encoded(drawn("red", "blue", mode="RGB"))])
def test_a_mask_that_cannot_be_read_holds_its_photo_back(tmp_path, content):
    assert of_a(tmp_path, {"masks/a.png": content}) == ("held back", ["broken_annotation"])


def test_a_mask_without_a_photo_is_not_a_photo(tmp_path):
    assert of_a(tmp_path, {"masks/a.png": mask(1), "masks/gone.png": mask(1)})[1] == ["missing_image"]
    with pytest.raises(CurateError, match="no photo has this mask's name"):
        of_a(tmp_path / "none", {"masks/other.png": mask(1)})


def test_namesakes_that_are_photos_stay_photos(tmp_path):
    files = {"images/a.jpg": PHOTO, "segmentation/a.jpg": jpeg(1), "images/a.png": jpeg(2)}
    assert set(Reading(tmp_path, files).photos) == set(files)


@pytest.mark.parametrize("size", [(50, 40), (200, 200)])
def test_a_resized_mask_covers_the_whole_photo(tmp_path, size):
    small = encoded(drawn(255).resize(size, Image.Resampling.NEAREST), "PNG")
    [image] = merged(tmp_path, {"images/a.jpg": jpeg(), "masks/a.png": small}).images()
    assert boxes_of(image) == [BOX]
