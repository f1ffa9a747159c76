"""Seconds for `report`, `eval` and `predict`, on the command line and (in brackets) in Python.

Usage: python benchmarks/model_commands.py RUN ONNX
"""

import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import inputs
from commands import curate, seconds

from leafcurate import Dataset, evaluate, load_detector, predict

if __name__ == "__main__":
    run, onnx = sys.argv[1:]
    load_detector(run)  # a notebook has imported torch already
    with TemporaryDirectory() as folder:
        scratch = Path(folder)
        small, large = inputs.small(scratch / "small"), inputs.large(scratch / "large", 10)
        (dataset := Dataset(scratch / "leaves")).merge(inputs.CORPUS / "field-labelme")
        dataset.split()
        jobs = {
            "report, 617 files": (["report", dataset.path], dataset.report, ".html"),
            "eval": (["eval", run], partial(evaluate, run), ""),
            "predict, 50 photos": (["predict", run, small], partial(predict, run, small), ""),
            "predict from ONNX, 50 photos": (["predict", onnx, small], partial(predict, onnx, small), ""),
            "predict from ONNX, 10 of 12 MP": (["predict", onnx, large], partial(predict, onnx, large), ""),
        }
        for number, (name, (command, call, suffix)) in enumerate(jobs.items()):
            whole = seconds(partial(curate, *command, "--out", scratch / f"cli{number}{suffix}"))
            print(f"{name}: {whole:.1f} ({seconds(partial(call, out=scratch / f'api{number}{suffix}')):.1f})")
