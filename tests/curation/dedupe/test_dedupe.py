import random
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont
from support import BLIGHT, boxes_of, by_path, encoded, field_files, kinds, labelme, merged, picture, shape, write

sys.path.append(str(Path(__file__).parents[3] / "benchmarks"))
from planted import CHANGES, RETOUCHED

SIZE = (320, 240)


def photos(images):
    return {f"{name}.jpg": encoded(image, quality=90) for name, image in images.items()}


def deduped(tmp_path, files):
    dataset = merged(tmp_path, files)
    dataset.dedupe()
    return dataset, {path.removesuffix(".jpg"): image for path, image in by_path(dataset).items()}


@pytest.mark.parametrize("kind", CHANGES)
def test_each_kind_of_copy_is_found_and_nothing_else(tmp_path, kind):
    originals = {f"original{seed}": picture(seed, SIZE) for seed in range(5)}
    copies = {f"copy{seed}": CHANGES[kind](image, random.Random(seed)) for seed, image in enumerate(originals.values())}
    _, images = deduped(tmp_path, photos(originals | copies))
    assert len({image.group for image in images.values()}) == 5
    for seed in range(5):
        original, copy = images[f"original{seed}"], images[f"copy{seed}"]
        assert original.group == copy.group
        if kind not in RETOUCHED:
            assert copy.duplicate_of == original.id or original.duplicate_of == copy.id
        assert original.status == "kept" or kind not in ("cropped", "turned", "masked")


def test_the_original_is_the_drawn_then_the_uncropped_then_the_larger(tmp_path):
    one, two, three = (picture(seed, SIZE) for seed in range(3))
    files = photos({"plain": one, "drawn": one.resize((160, 120))})
    files |= photos({"whole": two, "enlarged crop": two.crop((30, 20, 290, 215)).resize((640, 480))})
    files |= photos({"large": three, "small": three.resize((200, 150))})
    _, images = deduped(tmp_path, files | {"drawn.json": labelme(shape(), size=(160, 120))})
    assert {name for name, image in images.items() if image.status == "kept"} == {"drawn", "whole", "large"}


def test_a_copys_stages_pass_to_the_original(tmp_path):
    image = picture(0, SIZE)
    files = photos({"large": image, "mirrored": image.resize((160, 120)).transpose(Image.Transpose.FLIP_LEFT_RIGHT)})
    files["large.json"] = labelme(shape(points=[[40, 40], [200, 160]]), size=SIZE)
    files["mirrored.json"] = labelme(shape(points=[[60, 20], [140, 80]], flags={"late": True}), size=(160, 120))
    large = deduped(tmp_path, files)[1]["large"]
    assert (large.status, [item.stage for item in large.objects]) == ("kept", ["late"])
    assert boxes_of(large)[0] == pytest.approx((40, 40, 200, 160), abs=1)


def test_copies_that_disagree_wait_for_review(tmp_path):
    files = photos({"a": picture(0, SIZE), "b": picture(0, SIZE).resize((200, 150))})
    files |= {"a.json": labelme(shape(BLIGHT), size=SIZE), "b.json": labelme(shape("tomato/healthy"), size=(200, 150))}
    dataset, images = deduped(tmp_path, files)
    assert (images["a"].annotation, kinds(dataset)) == ("conflict", ["label_conflict"])
    assert images["b"].objects[0].label == "tomato/healthy"


def test_a_hundred_files_with_the_same_pixels_leave_one(tmp_path):
    image = picture(0, (160, 120))
    _, images = deduped(tmp_path, {f"{n}.jpg": encoded(image, comment=f"copy {n}") for n in range(100)})
    [kept] = [image for image in images.values() if image.status == "kept"]
    assert {image.duplicate_of for image in images.values()} == {None, kept.id}


def test_a_shared_background_or_watermark_makes_no_match(tmp_path):
    images = {}
    for seed in range(6):
        staged, marked = picture(99, SIZE), picture(10 + seed, SIZE)
        staged.paste(picture(seed, (170, 150)), (75, 45))
        ImageDraw.Draw(marked).text((20, 90), "stock photo", "white", ImageFont.load_default(50))
        images |= {f"staged{seed}": staged, f"marked{seed}": marked}
    assert len({image.group for image in deduped(tmp_path, photos(images))[1].values()}) == 12


def test_flat_pictures(tmp_path):
    images = {colour: Image.new("RGB", SIZE, colour) for colour in ("black", "white", "green")}
    for seed in range(4):
        rng, images[seed] = np.random.default_rng(seed), Image.new("RGB", SIZE, "white")
        for x, y in rng.integers(0, 200, (5, 2)).tolist():
            ImageDraw.Draw(images[seed]).ellipse((x, y, x + 70, y + 40), tuple(rng.integers(0, 160, 3).tolist()))
    _, found = deduped(tmp_path, photos(images | {"copy": images[0].resize((240, 180))}))
    assert found["copy"].duplicate_of == found["0"].id
    assert len({image.group for image in found.values()}) == 7


def test_newcomers_are_compared_with_what_is_there(tmp_path):
    dataset = merged(tmp_path, field_files(range(4), size=SIZE))
    dataset.dedupe()
    assert "unchanged" in dataset.dedupe().title
    dataset.merge(write(tmp_path / "later", photos({"new": picture(2, SIZE).rotate(180)})))
    dataset.dedupe()
    assert by_path(dataset)["new.jpg"].duplicate_of == by_path(dataset)["p2.jpg"].id
