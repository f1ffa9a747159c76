import json
import subprocess
import sys

from support import field_files, write

PIPELINE = """
dataset: leaves
merge: {sources: [field]}
split: {ratios: "7:2:1"}
train: {model: yolov8n, out: run, epochs: 2, imgsz: 64, pretrained: false, workers: 2}
"""


def test_run_trains_with_two_loader_workers_as_on_a_gpu(tmp_path):
    write(tmp_path / "field", field_files(range(10)))
    command = [sys.executable, "-m", "leafcurate", "run", write(tmp_path, {"p.yaml": PIPELINE}) / "p.yaml"]
    ended = subprocess.run(command, capture_output=True, text=True, check=False)
    assert ended.returncode == 0, ended.stderr
    assert "Warning" not in ended.stderr
    written = json.loads((tmp_path / "run/metrics.json").read_text("utf-8"))
    assert (written["schedule"]["workers"], written["epochs_run"]) == (2, 2)
