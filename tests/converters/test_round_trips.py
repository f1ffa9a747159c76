import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import jpeg, labelme, merged, shape

from leafcurate import Dataset
from leafcurate.converters.formats import FORMATS

WRITABLE = [name for name, format in FORMATS.items() if format.write]
LABELS = ["tomato/early_blight", "tomato/late_blight", "apricot/scab", "unknown/odd_one", "杏/穿孔"]


@st.composite
def shapes(draw, size):
    x, y = (draw(st.floats(0, side - 3)) for side in size)
    right, bottom = draw(st.floats(x + 2, size[0])), draw(st.floats(y + 2, size[1]))
    polygon = [[x, y], [right, (y + bottom) / 2], [(x + right) / 2, bottom]]
    points, kind = draw(st.sampled_from([([[x, y], [right, bottom]], "rectangle"), (polygon, "polygon")]))
    flags = draw(st.sampled_from([{}, {"early": True}, {"middle": True}, {"late": True}]))
    return shape(draw(st.sampled_from(LABELS)), points, kind, flags=flags)


@st.composite
def sources(draw):
    files = {}
    for seed in range(draw(st.integers(1, 3))):
        size = draw(st.sampled_from([(40, 30), (31, 77), (3000, 24)]))
        drawn = draw(
            st.lists(shapes(size), min_size=seed == 0, max_size=4, unique_by=lambda s: tuple(np.round(s["points"][0])))
        )
        files |= {f"{seed}.jpg": jpeg(seed, size), f"{seed}.json": labelme(*drawn, size=size)}
    return files


def assert_same(before, after, tolerance, polygons=True):
    returned = {Path(image.origins[0].path).stem[-16:]: image for image in after}  # an exported name ends in the id
    assert sorted(returned) == sorted(image.id[:16] for image in before)
    for image in before:
        back = returned[image.id[:16]]
        assert (back.annotation, [(o.label, o.stage) for o in back.objects]) == (
            image.annotation,
            [(o.label, o.stage) for o in image.objects],
        )
        for ours, theirs in zip(image.objects, back.objects, strict=True):
            assert theirs.box == pytest.approx(ours.box, abs=tolerance)
            if polygons and ours.polygon:
                assert theirs.polygon[0] == pytest.approx(ours.polygon[0], abs=tolerance)


@pytest.mark.parametrize("format", WRITABLE)
@settings(max_examples=12)
@given(files=sources())
def test_the_formats_own_files_keep_every_image_label_stage_and_box(format, files):
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        dataset = merged(root, files)
        dataset.export(root / "out", format)
        (whole := Dataset(root / "whole")).merge(root / "out")
        assert [image.objects for image in sorted(whole.images(), key=lambda i: i.id)] == [
            image.objects for image in sorted(dataset.images(), key=lambda i: i.id)
        ]
        # Without the manifest, so that it cannot hide a writer's fault. YOLO has no place for a stage but the class.
        dataset.export(root / "out", format, stage_classes=format == "yolo")
        (root / "out/leafcurate-export.json").unlink()
        (bare := Dataset(root / "bare")).merge(root / "out")
        assert_same(dataset.images(), bare.images(), 1 if format == "voc" else 0.01, polygons=format != "voc")


@pytest.fixture(scope="module")
def real(tmp_path_factory, corpus):
    dataset = Dataset(tmp_path_factory.mktemp("real") / "dataset")
    dataset.merge(corpus / "field-labelme", corpus / "taiwan-layout", corpus / "plantdoc")
    return dataset


@pytest.mark.parametrize("format", WRITABLE)
def test_on_the_corpus(tmp_path, real, format):
    real.export(tmp_path / "out", format, stage_classes=format == "yolo")
    (tmp_path / "out/leafcurate-export.json").unlink()
    (back := Dataset(tmp_path / "back")).merge(tmp_path / "out")
    assert_same(
        [image for image in real.images() if image.status == "kept"], back.images(), 1 if format == "voc" else 0.01
    )
