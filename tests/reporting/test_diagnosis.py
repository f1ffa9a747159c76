import numpy as np
import pytest
from PIL import Image, ImageDraw
from support import BLIGHT, encoded, field_files, labelme, merged, picture, shape, write

from leafcurate.reporting.stats import background

CLASSES = ("Tomato___healthy", "Tomato___Late_blight", "Tomato___Leaf_Mold")


def diagnoses(dataset, where=None):
    return {source.source: {found.kind: found for found in source.diagnosis} for source in dataset.stats(where).sources}


def lab_photos(tints):
    """Every class has the same green leaves, on a grey card in varying light, with the class's tint."""
    rng, files = np.random.default_rng(0), {}
    for name, tint in zip(CLASSES, tints, strict=True):
        for number in range(25):
            card = np.clip(rng.normal(150, 12) + rng.normal(0, 3, 3) + tint, 0, 255)
            photo = Image.new("RGB", (64, 64), tuple(card.astype(int).tolist()))
            ImageDraw.Draw(photo).ellipse((12, 10, 52, 54), (50, 130, 40))
            files[f"{name}/leaf{chr(97 + number)}.png"] = encoded(photo, "PNG")
    return files


def test_a_class_with_its_own_backdrop_is_named_and_is_measured_once(tmp_path, monkeypatch):
    dataset = merged(tmp_path, lab_photos([0, (0, 0, 30), 0]))
    found = diagnoses(dataset)["source"]
    assert found.keys() == {"lab", "automatic_boxes", "background_bias"}
    assert found["background_bias"].labels == [BLIGHT]
    monkeypatch.setattr(background, "measure_files", None)
    assert diagnoses(dataset)["source"] == found


def test_a_shared_backdrop_predicts_nothing(tmp_path):
    assert "neutral_background" in diagnoses(merged(tmp_path, lab_photos([0, 0, 0])))["source"]


@pytest.mark.parametrize(
    ("corner", "options", "kind"),
    [((15, 25), {}, "lesion_boxes"), ((50, 60), {}, "leaf_boxes"), ((50, 60), {"boxes": "lesion"}, "lesion_boxes")],
)
def test_what_the_boxes_mark(tmp_path, corner, options, kind):
    files = field_files([0]) | {"p0.json": labelme(shape(points=((10, 20), corner)), image="p0.jpg")}
    assert diagnoses(merged(tmp_path, files, **options))["source"].keys() == {"field", kind}


def test_augmented_and_copied_sources(tmp_path):
    size = (240, 200)
    flipped = field_files(range(4, 8), ("tomato/healthy",), size)
    for seed in range(4, 8):
        flipped[f"f{seed}.jpg"] = encoded(picture(seed, size).transpose(Image.Transpose.FLIP_LEFT_RIGHT))
    dataset = merged(tmp_path, field_files(range(4), size=size), name="first")
    dataset.merge(write(tmp_path / "flipped", flipped))
    dataset.merge(
        write(tmp_path / "copied", field_files([9]) | {f"{n}.jpg": encoded(picture(n, size)) for n in range(3)})
    )
    dataset.dedupe()
    found = diagnoses(dataset)
    assert found["first"].keys() == {"field", "unclear_boxes"}
    assert "4 of its 8 files" in found["flipped"]["augmented"].message
    assert found["flipped"]["own_classes"].labels == ["tomato/healthy"]
    assert "3 of its 4 files show photos that are kept from first" in found["copied"]["mostly_copies"].message
    assert "own_classes" not in diagnoses(dataset, "source = 'first' OR path = 'p9.jpg'")["first"]
    dataset.exclude("source = 'first'")
    found = diagnoses(dataset)
    assert (list(found["first"]), "mostly_copies" in found["copied"]) == (["unused"], False)
