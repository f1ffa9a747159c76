"""Copies of a photo as they turn up in public datasets, for measuring what dedupe finds."""

import io
import random
from collections.abc import Callable

from PIL import Image, ImageDraw, ImageEnhance, ImageFont

Change = Callable[[Image.Image, random.Random], Image.Image]


def _re_encoded(image: Image.Image, rng: random.Random) -> Image.Image:
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=rng.randint(25, 70))
    return Image.open(buffer)


def _resized(image: Image.Image, rng: random.Random) -> Image.Image:
    scale = rng.uniform(0.4, 1.8)
    return image.resize((round(image.width * scale), round(image.height * scale)), rng.choice([0, 2, 3]))


def _stretched(image: Image.Image, rng: random.Random) -> Image.Image:
    return image.resize((round(image.width * rng.uniform(0.6, 1.6)), round(image.height * rng.uniform(0.6, 1.6))))


def _relit(image: Image.Image, rng: random.Random) -> Image.Image:
    image = ImageEnhance.Brightness(image).enhance(rng.uniform(0.55, 1.5))
    return ImageEnhance.Contrast(image).enhance(rng.uniform(0.7, 1.3))


def _watermarked(image: Image.Image, rng: random.Random) -> Image.Image:
    image = image.copy()
    place = (image.width * rng.uniform(0, 0.3), image.height * rng.uniform(0.1, 0.8))
    ImageDraw.Draw(image).text(place, "stock photo", "white", ImageFont.load_default(image.width // 8))
    return image


def _masked(image: Image.Image, rng: random.Random) -> Image.Image:
    image = image.copy()
    for _ in range(rng.randint(1, 4)):
        width, height = (side * rng.uniform(0.1, 0.3) for side in image.size)
        x, y = rng.uniform(0, image.width - width), rng.uniform(0, image.height - height)
        ImageDraw.Draw(image).rectangle((x, y, x + width, y + height), rng.choice(["black", "gray"]))
    return image


def _turned(image: Image.Image, rng: random.Random) -> Image.Image:
    return image.rotate(rng.uniform(5, 355), Image.Resampling.BILINEAR, expand=rng.random() < 0.5)


def _cropped(image: Image.Image, rng: random.Random) -> Image.Image:
    width, height = (round(side * rng.choice([0.7, rng.uniform(0.7, 0.95)])) for side in image.size)
    x, y = rng.randint(0, image.width - width), rng.randint(0, image.height - height)
    return image.crop((x, y, x + width, y + height))


def _mixed(image: Image.Image, rng: random.Random) -> Image.Image:
    for kind in rng.sample([kind for kind in CHANGES if kind != "mixed"], 2):
        image = CHANGES[kind](image, rng)
    return image


CHANGES: dict[str, Change] = {
    "re-encoded": _re_encoded,
    "resized": _resized,
    "stretched": _stretched,
    "relit": _relit,
    "greyed": lambda image, _: image.convert("L").convert("RGB"),
    "watermarked": _watermarked,
    "masked": _masked,
    "flipped": lambda image, rng: image.transpose(Image.Transpose(rng.randrange(7))),
    "turned": _turned,
    "cropped": _cropped,
    "mixed": _mixed,
}
# These may change what the photo shows, so the copy need only be grouped with its original.
RETOUCHED = ("watermarked", "masked", "mixed")
