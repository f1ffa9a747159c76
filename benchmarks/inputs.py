"""Inputs for the benchmarks: the corpus, and what is made from it."""

import base64
import json
import os
import shutil
from pathlib import Path

import numpy as np
from PIL import Image

CORPUS = Path(os.environ.get("LEAFCURATE_CORPUS", Path(__file__).parents[2] / "shared" / "corpus")).resolve()
FOUR_SOURCES = [CORPUS / name for name in ("plantvillage-tomato", "plantdoc", "taiwan-layout", "field-labelme")]
LARGE = (4000, 3000)


def small(folder: Path, count: int = 50) -> Path:
    folder.mkdir(parents=True)
    for photo in sorted((CORPUS / "field-labelme").glob("*.jpg"))[::12][:count]:
        for file in (photo, photo.with_suffix(".json")):
            shutil.copyfile(file, folder / file.name)
    return folder


def large(folder: Path, count: int, *, embedded: bool = False) -> Path:
    """Field photos enlarged to 12 megapixels, with grain that brings them to a phone photo's 3 MB."""
    folder.mkdir(parents=True)
    grain = np.random.default_rng(0).integers(0, 12, (*LARGE[::-1], 1), dtype=np.uint8)
    for photo in sorted((CORPUS / "field-labelme").glob("*.jpg"))[::3][:count]:
        pixels = np.asarray(Image.open(photo).convert("RGB").resize(LARGE, Image.Resampling.BILINEAR))
        Image.fromarray(np.minimum(pixels, 243) + grain).save(folder / photo.name, quality=92)
        document = json.loads(photo.with_suffix(".json").read_text())
        scale = np.divide(LARGE, (document["imageWidth"], document["imageHeight"]))
        for shape in document["shapes"]:
            shape["points"] = (shape["points"] * scale).tolist()
        document["imageWidth"], document["imageHeight"] = LARGE
        if embedded:
            document["imageData"] = base64.b64encode((folder / photo.name).read_bytes()).decode()
            (folder / photo.name).unlink()
        (folder / f"{photo.stem}.json").write_text(json.dumps(document))
    return folder
