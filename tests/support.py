"""Small sources to test with."""

import hashlib
import io
import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from leafcurate import Dataset
from leafcurate.pipeline.demo.drawing import BROWN_PATCHES, draw_scene

BLIGHT = "tomato/late_blight"
BOX = (10.0, 20.0, 50.0, 60.0)
SIZE = (100, 80)
YOLO_ROW = "0 0.3 0.5 0.4 0.5"  # BOX, in an image of SIZE
WINDOWS = sys.platform == "win32"
KILLED = signal.SIGTERM if WINDOWS else -signal.SIGKILL  # the exit status of a killed process


def picture(seed=0, size=SIZE, field=True):
    """A textured scene that no other seed gives."""
    return Image.fromarray(draw_scene(np.random.default_rng(seed), [BROWN_PATCHES], size, field=field)[0])


def encoded(image, format="JPEG", **options):
    buffer = io.BytesIO()
    image.save(buffer, format, **options)
    return buffer.getvalue()


def jpeg(seed=0, size=SIZE, field=True, **options):
    return encoded(picture(seed, size, field), quality=92, **options)


def write(root, files):
    """Bytes and text are written as they are; anything else, as JSON."""
    for name, content in files.items():
        text = content if isinstance(content, bytes | str) else json.dumps(content, ensure_ascii=False)
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return root


def shape(label=BLIGHT, points=(BOX[:2], BOX[2:]), kind="rectangle", **more):
    return {"label": label, "points": points, "shape_type": kind, "group_id": None, "flags": {}} | more


def labelme(*shapes, image="a.jpg", size=SIZE, **more):
    return {"shapes": shapes, "imagePath": image, "imageWidth": size[0], "imageHeight": size[1]} | more


def voc(*boxes, name=BLIGHT, image="a.jpg", size=SIZE):
    corners = [
        "".join(f"<{k}>{v}</{k}>" for k, v in zip(("xmin", "ymin", "xmax", "ymax"), b, strict=True)) for b in boxes
    ]
    objects = "".join(f"<object><name>{name}</name><bndbox>{text}</bndbox></object>" for text in corners)
    declared = f"<size><width>{size[0]}</width><height>{size[1]}</height></size>" if size else ""
    return f"<annotation><filename>{image}</filename>{declared}{objects}</annotation>"


def coco(*annotations, images=({"id": 1, "file_name": "a.jpg"},), categories=({"id": 1, "name": BLIGHT},)):
    return {
        "images": [{"width": SIZE[0], "height": SIZE[1]} | image for image in images],
        "categories": categories,
        "annotations": [{"id": 1, "image_id": 1, "category_id": 1, "bbox": [10, 20, 40, 40]} | a for a in annotations],
    }


def field_files(seeds, labels=(BLIGHT,), size=SIZE):
    """A LabelMe folder with one box a photo."""
    files = {}
    for seed in seeds:
        files[f"p{seed}.jpg"] = jpeg(seed, size)
        files[f"p{seed}.json"] = labelme(shape(labels[seed % len(labels)]), image=f"p{seed}.jpg", size=size)
    return files


def merged(tmp_path, files, name="source", **options):
    dataset = Dataset(tmp_path / "dataset")
    dataset.merge(write(tmp_path / name, files), **options)
    return dataset


def by_path(dataset):
    return {origin.path: image for image in dataset.images() for origin in image.origins}


def boxes_of(image):
    return [tuple(round(value, 2) for value in item.box) for item in image.objects]


def kinds(dataset):
    return sorted(finding.kind for finding in dataset.findings())


def hashes(root):
    return {
        path.relative_to(root).as_posix(): hashlib.sha256(path.read_bytes()).hexdigest()
        for path in Path(root).rglob("*")
        if path.is_file()
    }


def manifest(out):
    return json.loads((out / "leafcurate-export.json").read_text("utf-8"))


def curate(*arguments, cwd=None, encoding="utf-8"):
    """`encoding` is that of its pipes, which on Windows would be the machine's code page."""
    command = [sys.executable, "-m", "leafcurate", *map(str, arguments)]
    environment = os.environ | {"PYTHONIOENCODING": encoding}
    return subprocess.run(command, capture_output=True, encoding=encoding, env=environment, cwd=cwd, check=False)


def not_on_windows(reason):
    return pytest.mark.skipif(WINDOWS, reason=reason)


def symlink(link, target):
    with suppress(OSError):
        link.symlink_to(target)
    if not link.is_symlink():
        pytest.skip("this account may not make symbolic links; on Windows, turn on Developer Mode")


def need(program, how):
    path = shutil.which(program)
    if not path:
        pytest.skip(f"{program} is not on PATH. Install {how}")
    return path
