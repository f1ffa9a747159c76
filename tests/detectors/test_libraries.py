import inspect
import json
import subprocess
import sys

import torch
from support import field_files, write

from leafcurate.detectors.libraries import torch_internals, ultralytics_trainer


def test_the_private_names_of_torch_are_where_we_expect_them():
    nested = {"a": [torch.ones(1), "text"]}
    assert torch_internals.tree_leaves(torch_internals.tree_map_only(torch.Tensor, len, nested)) == [1, "text"]
    assert torch_internals.processor_has_bfloat16() in (True, False)


def test_ultralytics_still_calls_the_private_names_that_we_override():
    base = ultralytics_trainer.BaseTrainer
    assert list(inspect.signature(base.__init__).parameters) == ["self", "cfg", "overrides", "_callbacks"]
    assert callable(base._build_train_pipeline)
    assert "self._build_train_pipeline()" in inspect.getsource(base)


HOST = """
import json, logging, os, random, sys
import cv2, numpy, PIL.Image, polars, torch, torch._dynamo

def state():
    return dict(
        environment=dict(os.environ), threads=[torch.get_num_threads(), cv2.getNumThreads()], random=random.getstate(),
        functions=[id(PIL.Image.open), id(torch.save)], printing=str(numpy.get_printoptions()),
        logging=[len(logging.root.handlers), logging.getLogger("timm").level],
    )

torch.set_num_threads(2), cv2.setNumThreads(3)
before = state()
import leafcurate
leafcurate.train(sys.argv[1], "yolov8n", sys.argv[2], epochs=1, imgsz=64, pretrained=False)
leafcurate.Predictor(sys.argv[2])(numpy.zeros((64, 64, 3), "uint8"))
print(json.dumps([before, state()]), end="")
"""


def test_training_and_predicting_print_nothing_and_leave_a_users_program_as_it_was(tmp_path):
    command = [sys.executable, "-c", HOST, write(tmp_path / "source", field_files(range(6))), tmp_path / "run"]
    ended = subprocess.run(command, capture_output=True, text=True, check=False)
    assert ended.stderr == ""
    before, after = json.loads(ended.stdout)
    assert after["environment"].items() ^ before["environment"].items() == set()
    assert after == before
