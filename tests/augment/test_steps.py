"""The contract that every step keeps, checked on pictures whose objects are patches of marker colours."""

from dataclasses import dataclass

import cv2
import numpy as np
import pytest
import shapely
from support import write

from leafcurate import CurateError
from leafcurate.augment.recipe import BUILT_IN, Recipe, load_recipe, recipe_from_dict
from leafcurate.augment.sample import Donors, mask_of
from leafcurate.augment.steps import STEPS
from leafcurate.augment.steps.mixing import CutMix, Mosaic
from leafcurate.files.images import resize, shrunk
from leafcurate.pipeline.demo.drawing import HEALTHY, draw_scene
from leafcurate.schemas.records import STAGES, Object

CHANNELS = ["x/red", "x/green", "x/blue"]
RECIPES = {name: Recipe(name=name, growth=2, steps=[step()]) for name, step in STEPS.items()}
RECIPES["scaled mosaic"] = Recipe(name="", growth=2, steps=[Mosaic(form="scaled")])
RECIPES["chain"] = Recipe(
    name="", growth=2, steps=[STEPS[name]() for name in ("cutout", "rotate", "zoom", "cutmix", "flip")]
)
RECIPES |= {name: load_recipe(name) for name in BUILT_IN}
ALBUMENTATIONS = {
    "Affine": {"rotate": [-40, 40], "translate_percent": [-0.3, 0.3], "shear": [-10, 10]},
    "Perspective": {},
    "RandomRotate90": {},
    "RandomResizedCrop": {"size": [96, 128], "scale": [0.2, 0.6]},
    "ElasticTransform": {"alpha": 60, "sigma": 12},
    "CoarseDropout": {"hole_height_range": [0.3, 0.6], "hole_width_range": [0.2, 0.4]},
    "RandomGamma": {},
    "Morphological": {"scale": [2, 2]},
}
RECIPES |= {name: recipe_from_dict({"steps": [{name: settings}]}) for name, settings in ALBUMENTATIONS.items()}


@dataclass
class Marked:
    id: str
    size: tuple
    objects: list
    picture: np.ndarray

    def pixels(self, max_side):
        return resize(self.picture, shrunk(self.size, max_side))

    rough_pixels = pixels


def marked(seed, size=(240, 160), count=3):
    """One ellipse in each third of a grey picture. Those of even seeds have polygons."""
    rng, picture, objects = np.random.default_rng(seed), np.full((size[1], size[0], 3), 60, np.uint8), []
    for channel in range(count):
        radii = rng.uniform(0.1, 0.16) * size[0], rng.uniform(0.1, 0.3) * size[1]
        centre = (channel + 0.5) * size[0] / 3, rng.uniform(radii[1], size[1] - radii[1])
        angles = np.linspace(0, 2 * np.pi, 32, endpoint=False)
        outline = shapely.Polygon(np.stack([np.cos(angles), np.sin(angles)], axis=1) * radii + centre)
        picture[mask_of(np.array([outline]), size) > 0] = np.eye(3)[channel] * 250
        polygon = None if seed % 2 else [shapely.get_coordinates(outline)[:-1].ravel().tolist()]
        objects.append(Object(CHANNELS[channel], outline.bounds, STAGES[channel], polygon=polygon, difficult=True))
    picture.flags.writeable = False
    return Marked(str(seed), size, objects, picture)


def marker(pixels, channel):
    return pixels[..., channel].astype(int) - np.delete(pixels, channel, axis=2).max(axis=2) > 110


@pytest.mark.parametrize("name", RECIPES)
def test_boxes_sit_on_their_objects_with_no_ghost_and_none_missing(name):
    images = [marked(seed, size) for seed in range(0, 16, 2) for size in ((240, 160), (150, 210))]
    for image in images:
        for copy in range(1, 5):
            sample = RECIPES[name].draw(image, Donors(images), copy)
            objects = sample.layout.to_objects()
            if any(step.startswith("greyscale") for step in sample.steps):
                assert len(objects) == 3
                continue
            covered = np.zeros((3, *sample.pixels.shape[:2]), bool)
            for item in objects:
                channel, (x1, y1, x2, y2) = CHANNELS.index(item.label), np.round(item.box).astype(int)
                assert (item.stage, item.polygon is not None, item.difficult) == (STAGES[channel], True, True)
                assert 0 <= x1 < x2 <= sample.size[0] and 0 <= y1 < y2 <= sample.size[1]
                shown = cv2.boundingRect(marker(sample.pixels, channel)[y1:y2, x1:x2].astype(np.uint8))
                assert shown[2] >= 0.8 * (x2 - x1) - 3 and shown[3] >= 0.8 * (y2 - y1) - 3, (sample.steps, item.box)
                covered[channel, max(y1 - 2, 0) : y2 + 2, max(x1 - 2, 0) : x2 + 2] = True
            assert sum((marker(sample.pixels, c) & ~covered[c]).sum() for c in range(3)) <= 8, sample.steps
            assert (sample.layout.visible >= 0.2499).all()


def test_a_turned_box_stays_tight_without_a_polygon():
    image, recipe = marked(1), Recipe(name="", growth=2, steps=[STEPS["rotate"](degrees=45)])
    for copy in range(1, 9):
        sample = recipe.draw(image, Donors([image]), copy)
        x, y, width, height = cv2.boundingRect(marker(sample.pixels, 1).astype(np.uint8))
        green = next(item for item in sample.layout.to_objects() if item.label == "x/green")
        assert green.box == pytest.approx((x, y, x + width, y + height), abs=2)
        assert green.polygon is None


@pytest.mark.parametrize("name", RECIPES)
def test_empty_tiny_and_thin_images(name):
    images = [marked(1, count=0), marked(2, (10, 10)), marked(3, (400, 10)), marked(4, (10, 300))]
    for image in images:
        for copy in range(1, 6):
            sample = RECIPES[name].draw(image, Donors(images), copy)
            assert (sample.pixels.shape, sample.pixels.dtype) == ((*sample.size[::-1], 3), np.uint8)
            assert all(item.box[0] < item.box[2] and item.box[1] < item.box[3] for item in sample.layout.to_objects())


def test_a_draw_depends_on_seed_copy_and_epoch_alone():
    image, recipe = marked(0), load_recipe("tomato")

    def drawn(copy, epoch):
        return recipe.draw(image, Donors([image]), copy, epoch).pixels.tobytes()

    assert drawn(1, 0) == drawn(1, 0)
    assert len({drawn(1, 0), drawn(2, 0), drawn(1, 1)}) == 3


def test_cutmix_records_its_lambda_and_its_donor():
    image, donor = marked(0, count=0), marked(1, count=0)
    donor.picture = donor.picture + 100
    sample = Recipe(name="", growth=2, steps=[CutMix()]).draw(image, Donors([donor]), 1)
    assert float(sample.steps[0].partition("=")[2]) == pytest.approx((sample.pixels == 60).mean(), abs=1e-4)
    assert sample.parents == ["0", "1"]


def test_noise_has_the_stated_strength():
    image = marked(0, (1200, 900), count=0)
    recipe = Recipe(name="", growth=2, steps=[STEPS["gaussian_noise"](sigma=(8, 8))])
    noise = recipe.draw(image, Donors([]), 1).pixels - 60.0
    assert (noise.mean(), noise.std()) == pytest.approx((0, 8), abs=0.1)


def test_balance_spends_the_same_budget_on_rare_classes_and_stages():
    def image(number, label, stage=None):
        return Marked(str(number), (9, 9), [Object(label, (0, 0, 5, 5), stage)], None)

    images = [image(n, "x/common", "late") for n in range(40)] + [image(40 + n, "x/rare") for n in range(10)]
    images += [image(50 + n, "x/common", "early") for n in range(10)]
    copies = Recipe(name="", growth=2, steps=[], balance=True).copies(images)
    assert copies == [0] * 40 + [3] * 20


def test_a_lab_leaf_moves_onto_a_field_photo_whose_objects_keep_their_boxes():
    pixels, [box] = draw_scene(np.random.default_rng(0), [HEALTHY], (200, 200), field=False)
    lab, field = Marked("lab", (200, 200), [Object("x/leaf", box, provenance="auto")], pixels), marked(2, (200, 200), 1)
    recipe = Recipe(name="", growth=2, steps=[STEPS["lab_to_field"]()])
    for copy in range(1, 9):
        sample = recipe.draw(lab, Donors([lab, field]), copy)
        leaf, red = sample.layout.to_objects()
        x, y, width, height = cv2.boundingRect((sample.pixels[..., 1] > sample.pixels[..., 0] + 20.0).astype(np.uint8))
        assert (sample.parents, leaf.label, red.label) == (["lab", "2"], "x/leaf", "x/red")
        assert leaf.box == pytest.approx((x, y, x + width, y + height), abs=6)
        assert (sample.pixels.min(axis=2) > 115).mean() < 0.005  # none of the grey card is left
    assert recipe.draw(lab, Donors([lab]), 1).steps == []


def test_a_saved_recipe_comes_back_the_same():
    assert all(recipe_from_dict(recipe.to_dict()).steps == recipe.steps for recipe in RECIPES.values())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("steps: [rotat]", "rotat.: no such step. Try: rotate"),
        ("steps: [Clahe2]", "albumentations has no such transform"),
        ("steps:\n- Blur: {radius: 3}", "no setting `radius`.*blur_limit"),
        ("steps:\n- Rotate: {border_mode: 4}", "objects that have no box"),
        ("steps: [RandomCrop]", "height"),
        ("steps:\n- rotate: {angle: 5}", "step 1 .rotate.*`angle`.*degrees"),
        ("steps:\n- flip: {p: 2}", "<= 1"),
        ("steps:\n- zoom: {scale: [2, 1]}", "smaller value comes first"),
        ("steps:\n- flip: {p: 0}", "every step has p: 0"),
        ("growth: 0.5\nsteps: [flip]", "growth"),
        ("steps: [flip", "line 1"),
        ("", "steps"),
    ],
)
def test_recipe_errors_name_the_file_and_the_cause(tmp_path, text, message):
    with pytest.raises(CurateError, match=rf"mine\.yaml: .*{message}"):
        load_recipe(write(tmp_path, {"mine.yaml": text}) / "mine.yaml")
