"""Synthetic videos, and other long series from one camera."""

import numpy as np
import pytest
from PIL import Image, ImageDraw
from support import by_path, encoded, merged, picture

from leafcurate.curation.dedupe import search

SIZE = (200, 150)


def deduped(tmp_path, images):
    dataset = merged(tmp_path, {f"{name}.jpg": encoded(image, quality=90) for name, image in images.items()})
    dataset.dedupe()
    return {path.removesuffix(".jpg"): image for path, image in by_path(dataset).items()}


def frame(scene, left, seed):
    view = scene.transform(SIZE, Image.Transform.AFFINE, (1, 0, left, 0, 1, 0), Image.Resampling.BILINEAR)
    noise = np.random.default_rng(seed).normal(0, 2, (*SIZE[::-1], 1))
    return Image.fromarray((view + noise).clip(0, 255).astype(np.uint8))


@pytest.mark.parametrize(("speed", "count"), [(0, 40), (0.5, 70), (6, 40)], ids=["still", "pan", "walk"])
def test_a_video_is_one_group_after_about_one_comparison_a_frame(tmp_path, monkeypatch, speed, count):
    compared, map_shards = [], search.map_shards

    def counted(work, pairs, *arguments):
        compared.append(len(pairs))
        return map_shards(work, pairs, *arguments)

    monkeypatch.setattr(search, "map_shards", counted)
    scene = picture(0, (640, 150))
    frames = {number: frame(scene, speed * number, number) for number in range(count)}
    images = deduped(tmp_path, frames | {"crop": frames[33].crop((20, 10, 190, 135)), "other": picture(1, SIZE)})
    assert [name for name, image in images.items() if image.group != images["0"].group] == ["other"]
    assert sum(compared) < 1.4 * len(frames)


def test_a_long_series_keeps_every_day_and_loses_its_copies(tmp_path):
    scene, images = picture(0, SIZE), {}
    for day in range(20):
        x, y = 20 + 35 * (day % 5), 20 + 30 * (day // 5)
        ImageDraw.Draw(scene).ellipse((x, y, x + 9, y + 9), "red" if scene.getpixel((x, y))[0] < 128 else "cyan")
        images[f"day{day}"] = frame(scene, 0, day)
        images[f"copy{day}"] = images[f"day{day}"].resize((180, 135))
    found = deduped(tmp_path, images)
    assert len({image.group for image in found.values()}) == 1
    assert {found[f"day{day}"].status for day in range(20)} == {"kept"}
    assert [day for day in range(20) if found[f"copy{day}"].duplicate_of != found[f"day{day}"].id] == []
