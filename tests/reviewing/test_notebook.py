import subprocess
from pathlib import Path

import pytest
from reviews import MONGODB
from support import field_files, need, write

nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")

EXAMPLE = Path(__file__).parents[2] / "examples" / "leafcurate.ipynb"
SMALL = {"model": "yolov8n", "epochs": 1, "imgsz": 64, "pretrained": False}


def repository_of(folder):
    author = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    for command in (["init"], ["add", "."], [*author, "commit", "-m", "Synthetic photos"]):
        subprocess.run([need("git", "git"), *command], cwd=folder, check=True, capture_output=True)
    return folder.as_uri()


def test_the_example_goes_from_a_download_to_scores_and_shows_the_app_in_a_cell(tmp_path, monkeypatch):
    need(*MONGODB)
    monkeypatch.delenv("FIFTYONE_CONTEXT", raising=False)  # FiftyOne leaves it wherever it has been imported
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # so small a model only waits on a second thread
    notebook = nbformat.read(EXAMPLE, 4)
    cells = {cell.id: cell for cell in notebook.cells}
    source = repository_of(write(tmp_path / "upstream", field_files(range(12))))
    cells["install"].source, cells["settings"].source = "", f"SOURCE, TRAINING = {source!r}, {SMALL}"
    nbclient.execute(notebook, cwd=str(tmp_path), timeout=300)

    def shown(name):
        return "".join(output.get("data", {}).get("text/html", "") for output in cells[name].outputs)

    assert "<iframe" in shown("review")
    assert "notebook=True" in shown("review")
    assert "is unchanged" in shown("review")
    assert "mAP50" in shown("evaluate")
