import json
import re

import numpy as np
import pytest
from support import BLIGHT, field_files, hashes, merged, write

from leafcurate import CurateError, Dataset, run_pipeline

LABELS = (BLIGHT, "tomato/healthy", "tomato/leaf_mold")


def checksum(dataset, page):
    dataset.report(page)
    return re.search('id="checksum">(.*?)<', page.read_text("utf-8"))[1]


def exported(out):
    """The card and the manifest name the revision, which `undo` moves on."""
    return {name: digest for name, digest in hashes(out).items() if "/" in name or name == "data.yaml"}


def test_the_pipeline_file_rebuilds_the_same_split_and_export(tmp_path):
    table = "file,tree,humidity\n" + "".join(f"p{seed}.jpg,{seed // 2},{50 + seed}\n" for seed in range(18))
    side = write(tmp_path / "side", {"t.csv": table, "mine.yaml": "growth: 2\nsteps:\n  - rotate: {p: 1}\n"})
    dataset = Dataset(tmp_path / "work/leaves")
    dataset.merge(write(tmp_path / "a/train", field_files(range(18), LABELS)), sensors=side / "t.csv")
    dataset.split(np.array([4, 1, 1]), seed=3)
    dataset.merge(write(tmp_path / "b/train", field_files(range(18, 33), LABELS)))
    dataset.split()  # places the newcomers only, so one split of both sources would differ
    dataset.exclude("label = 'tomato/healthy'")
    dataset.undo()
    dataset.exclude("path IN ('p1.jpg', 'p20.jpg')")
    dataset.include("path = 'p20.jpg'")
    for renaming in ("tomato/leaf_mold: tomato/early_blight", "tomato/early_blight: tomato/late_blight"):
        dataset.relabel(write(side, {"map.yaml": renaming}) / "map.yaml")
    dataset.exclude(cap=12)
    dataset.augment(side / "mine.yaml", seed=2)
    dataset.export(tmp_path / "out", max_side=64)
    side.rename(tmp_path / "moved")

    expected = checksum(dataset, tmp_path / "paper/report.html")
    run_pipeline(tmp_path / "paper/report-rebuild.yaml")
    rebuilt = Dataset(tmp_path / "paper/leaves-rebuilt")
    assert rebuilt.images() == dataset.images()
    assert exported(tmp_path / "paper/out-rebuilt") == exported(tmp_path / "out")
    assert checksum(rebuilt, tmp_path / "second.html") == expected
    rebuilt.split(seed=4)
    assert checksum(rebuilt, tmp_path / "second.html") != expected
    assert str(tmp_path) not in (tmp_path / "paper/report.html").read_text("utf-8")


def test_revisions_that_recorded_no_step_are_rebuilt_from_their_settings(tmp_path):
    dataset = merged(tmp_path, field_files(range(12)), credit="A")
    dataset.split("4:1:1", seed=3)
    dataset.augment("apricot")
    for file in dataset.path.glob("revisions/*.json"):
        file.write_text(json.dumps(json.loads(file.read_text("utf-8")) | {"step": None}))
    dataset.report(tmp_path / "report.html")
    run_pipeline(tmp_path / "report-rebuild.yaml")
    rebuilt = Dataset(tmp_path / "dataset-rebuilt")
    assert rebuilt.images() == dataset.images()
    ours, theirs = dataset.log()[0].settings, rebuilt.log()[0].settings
    assert (theirs.recipe, theirs.facts["source"].credits) == (ours.recipe, ours.facts["source"].credits)


def test_a_missing_source_is_named_and_a_users_own_file_is_not_replaced(tmp_path):
    dataset = merged(tmp_path, field_files(range(3)))
    (tmp_path / "source").rename(tmp_path / "elsewhere")
    assert "merged from: source." in " ".join(dataset.report(tmp_path / "a.html").notes)
    write(tmp_path, {"b-rebuild.yaml": "mine"})
    with pytest.raises(CurateError, match=r"b-rebuild\.yaml"):
        dataset.report(tmp_path / "b.html")
    assert (tmp_path / "b-rebuild.yaml").read_text("utf-8") == "mine"
