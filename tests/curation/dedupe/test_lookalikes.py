"""Photos that look like copies and are not. The scenes, lesions and backdrops are synthetic."""

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps
from support import boxes_of, by_path, encoded, labelme, merged, picture, shape, write

from leafcurate import Dataset, audit
from leafcurate.curation.dedupe.mosaics import find_tiles
from leafcurate.curation.dedupe.search import matching_ids
from leafcurate.files.images import StoredFile

SIZE = (640, 480)
SCAB = "apricot/scab"
BROWN = (95, 55, 25)


def foliage(seed, size=SIZE):
    """Green texture from edge to edge."""
    return ImageOps.colorize(picture(seed, size).convert("L"), (10, 40, 10), (150, 230, 110))


def shot(image, seed):
    """Another exposure by a fixed camera: it shakes, the light changes, and the sensor's noise is new."""
    rng = np.random.default_rng(seed)
    shaken = image.transform(image.size, Image.Transform.AFFINE, (1, 0, rng.uniform(-2, 2), 0, 1, rng.uniform(-2, 2)))
    pixels = np.asarray(shaken) * rng.uniform(0.9, 1.1) + rng.normal(0, 2, (image.height, image.width, 1))
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


def with_lesion(image, radius, colour=BROWN):
    x, y = image.width // 2, image.height // 2
    image, box = image.copy(), (x - radius, y - radius, x + radius, y + radius)
    ImageDraw.Draw(image).ellipse(box, colour)
    return image, box


def labelled(name, image, boxes):
    shapes = [shape(SCAB, (box[:2], box[2:])) for box in boxes]
    return {
        f"{name}.jpg": encoded(image, quality=90),
        f"{name}.json": labelme(*shapes, image=f"{name}.jpg", size=image.size),
    }


def deduped(tmp_path, files):
    dataset = merged(tmp_path, files)
    dataset.dedupe()
    return by_path(dataset)


@pytest.mark.parametrize("boxed", [True, False])
@pytest.mark.parametrize("colour", [BROWN, (225, 225, 200)], ids=["rot", "mildew"])
def test_a_fixed_camera_keeps_every_day_of_a_growing_lesion(tmp_path, colour, boxed):
    scene = foliage(0)
    files, boxes = labelled("day0", shot(scene, 0), []), {"day0.jpg": []}
    for day, radius in enumerate((9, 18, 40, 70), 1):
        image, box = with_lesion(scene, radius, colour)
        files |= labelled(f"day{day}", shot(image, day), [box])
        boxes[f"day{day}.jpg"] = [box]
    images = deduped(tmp_path, {name: file for name, file in files.items() if boxed or name.endswith(".jpg")})
    assert {(image.status, image.group) for image in images.values()} == {("kept", images["day0.jpg"].group)}
    if boxed:
        assert {path: boxes_of(image) for path, image in images.items()} == boxes


def test_a_lesion_of_a_few_pixels_shows_once_it_is_boxed(tmp_path, monkeypatch):
    monkeypatch.setattr("leafcurate.curation.dedupe.exposure._MOST_USUAL_SIDE", 160)  # as if the photo were far larger
    scene = foliage(0)
    spotted, box = with_lesion(scene, 2, (70, 50, 25))
    before, after = labelled("before", scene, []), labelled("after", spotted, [box])
    dataset = merged(tmp_path, {"before.jpg": before["before.jpg"], "after.jpg": after["after.jpg"]})
    dataset.dedupe()
    assert sorted(image.status for image in dataset.images()) == ["duplicate", "kept"]
    dataset.merge(write(tmp_path / "source", before | after))
    dataset.dedupe()
    assert {path: (i.status, boxes_of(i)) for path, i in by_path(dataset).items()} == {
        "before.jpg": ("kept", []),
        "after.jpg": ("kept", [box]),
    }


def test_an_unchanged_scene_is_kept_when_the_camera_says_another_day(tmp_path):
    files = {}
    for day in (1, 2):
        exif = Image.Exif()
        exif.get_ifd(0x8769)[0x9003] = f"2024:06:0{day} 10:00:00"
        files[f"{day}.jpg"] = encoded(picture(0, SIZE), exif=exif)
    first, second = deduped(tmp_path, files).values()
    assert (first.status, second.status, first.group) == ("kept", "kept", second.group)


def on_graph_paper(seed):
    sheet = Image.new("RGB", SIZE, "gainsboro")
    pen = ImageDraw.Draw(sheet)
    for at in range(0, SIZE[0], 24):
        pen.line((at, 0, at, SIZE[1]), (120, 150, 200))
        pen.line((0, at, SIZE[0], at), (120, 150, 200))
    pen.rectangle((20, 410, 620, 470), (250, 240, 180), "black")
    outline = Image.new("L", (120, 120))
    ImageDraw.Draw(outline).ellipse((0, 10, 120, 110), 255)
    sheet.paste(foliage(seed, (300, 300)).crop((0, 0, 120, 120)), (300, 150), outline)
    return sheet


def test_leaves_on_one_sheet_stay_apart_but_a_copy_among_them_is_found(tmp_path):
    files = {f"leaf{seed}.jpg": encoded(shot(on_graph_paper(seed), seed), quality=90) for seed in range(6)}
    files["copy.jpg"] = encoded(shot(on_graph_paper(0), 0).resize((480, 360)), quality=70)
    images = deduped(tmp_path, files)
    assert {path: image.duplicate_of for path, image in images.items() if image.status != "kept"} == {
        "copy.jpg": images["leaf0.jpg"].id
    }
    assert len({image.group for image in images.values()}) == 6


def mosaic_of(tiles, x, y, side=480):
    mosaic = Image.new("RGB", (side, side))
    for tile, box in zip(tiles, [(0, 0, x, y), (x, 0, side, y), (0, y, x, side), (x, y, side, side)], strict=True):
        mosaic.paste(tile.resize((box[2] - box[0], box[3] - box[1])), box)
    return mosaic


def test_tiles_are_found_at_their_seams_and_a_photo_has_none():
    photos = [picture(seed, (300, 300)) for seed in range(4)]
    tiles = find_tiles(np.asarray(mosaic_of(photos, 144, 336).convert("L").reduce(2)))
    expected = [(0, 0, 0.3, 0.7), (0.3, 0, 1, 0.7), (0, 0.7, 0.3, 1), (0.3, 0.7, 1, 1)]
    assert np.array(tiles) == pytest.approx(np.array(expected), abs=0.01)
    assert find_tiles(np.asarray(photos[0].convert("L"))) == []


@pytest.mark.parametrize("seam", [(240, 240), (150, 170)])
def test_a_mosaic_is_grouped_with_its_photos_and_displaces_none(tmp_path, seam):
    photos = [picture(seed, (300, 300)) for seed in range(5)]
    tiles = [
        photos[0],
        photos[1].transpose(Image.Transpose.FLIP_LEFT_RIGHT),
        photos[2],
        photos[3].crop((40, 30, 300, 280)),
    ]
    files = {f"test/apricot scab/{number}.jpg": encoded(photo, quality=90) for number, photo in enumerate(photos)}
    files["train/apricot scab/mosaic.jpg"] = encoded(mosaic_of(tiles, *seam), quality=85)
    images = deduped(tmp_path, files)
    mosaic = images.pop("train/apricot scab/mosaic.jpg")
    assert [(image.status, image.group == mosaic.group) for image in images.values()] == [("kept", True)] * 4 + [
        ("kept", False)
    ]
    assert audit(Dataset(tmp_path / "source")).leakage


def test_a_photo_is_no_duplicate_of_a_mosaic_whose_seams_do_not_show(tmp_path, monkeypatch):
    photos = [picture(seed, (300, 300)) for seed in range(4)]
    mosaic = mosaic_of(photos, 370, 370)
    monkeypatch.setattr("leafcurate.curation.dedupe.fingerprints.find_tiles", lambda _: [])
    first, second = deduped(tmp_path, {"mosaic.jpg": encoded(mosaic), "photo.jpg": encoded(photos[0])}).values()
    assert (first.status, second.status, first.group) == ("kept", "kept", second.group)


def test_one_photo_in_a_corner_gives_away_the_other_tiles(tmp_path, monkeypatch):
    monkeypatch.setattr("leafcurate.curation.dedupe.fingerprints.find_tiles", lambda _: [])
    photos = [picture(seed, (300, 300)) for seed in range(4)]
    files = {f"{number}.jpg": encoded(photo, quality=90) for number, photo in enumerate(photos)}
    images = deduped(tmp_path, files | {"mosaic.jpg": encoded(mosaic_of(photos, 340, 340), quality=90)})
    assert {(image.status, image.group) for image in images.values()} == {("kept", images["mosaic.jpg"].group)}


@pytest.mark.parametrize("step", [40, 150])
def test_overlapping_tiles_are_all_kept_in_one_group(tmp_path, step):
    strip, lefts = foliage(0, (900, 300)), range(0, 4 * step + 1, step)
    images = deduped(tmp_path, {f"{x}.jpg": encoded(strip.crop((x, 0, x + 300, 300)), quality=90) for x in lefts})
    assert {(image.status, image.group) for image in images.values()} == {("kept", images["0.jpg"].group)}


def test_matching_ids_names_the_copies_of_known_images(tmp_path):
    images = {"known": picture(0, SIZE), "copy": picture(0, SIZE).rotate(180), "other": picture(1, SIZE)}
    write(tmp_path, {f"{name}.jpg": encoded(image) for name, image in images.items()})
    files = {name: StoredFile(str(tmp_path / f"{name}.jpg"), SIZE, True) for name in images}
    assert matching_ids({"known": files.pop("known")}, files) == {"copy"}
