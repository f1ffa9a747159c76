"""The commands of docs/walkthrough.md, as they stand there, on synthetic sources under the downloads' names."""

import re
import shlex
import shutil
from importlib.util import find_spec
from pathlib import Path

import pytest
from support import field_files, write
from typer.testing import CliRunner

from leafcurate import Dataset
from leafcurate.cli.app import app

PAGE = Path(__file__).parents[1] / "docs" / "walkthrough.md"
RARE = "tomato/black_mold"
# A later option overrules an earlier one. The review finds no conflict here, and so opens no window.
SMALL = {"train": ["--epochs", "1", "--imgsz", "64", "--no-pretrained"], "review": ["--with", "labelme"]}


@pytest.mark.skipif(not find_spec("labelme"), reason="its review needs the labelme extra")
def test_the_walkthrough_runs_from_downloads_to_a_scored_detector(tmp_path, monkeypatch, synthetic_sources):
    for source, name in zip(synthetic_sources, ("PlantVillage-Dataset", "PlantDoc", "taiwan"), strict=False):
        shutil.copytree(source, tmp_path / name)
    shutil.copytree(tmp_path / "PlantDoc/images/test", tmp_path / "new-photos")
    write(tmp_path / "PlantDoc/more", field_files([0], labels=[RARE]))
    monkeypatch.chdir(tmp_path)

    printed = {}
    for block in re.findall(r"```sh\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL):
        for line in block.splitlines():
            program, command, *arguments = shlex.split(line)
            done = CliRunner().invoke(app, [command, *arguments, *SMALL.get(command, [])], catch_exceptions=False)
            assert (program, done.exit_code) == ("curate", 0), f"{line}\n{done.output}"
            printed[command] = done.stdout

    assert [image.status for image in Dataset("leaves").images(f"label = '{RARE}'")] == ["excluded"]
    assert "no leakage" in printed["audit"]
    assert "mAP50" in printed["eval"]
    assert all(Path(made).exists() for made in ("sheet.jpg", "out/data.yaml", "predictions", "leaves-report.html"))
