"""Detections, and their mAP by pycocotools."""

import io
import math
from collections.abc import Iterable, Sequence
from contextlib import redirect_stdout
from typing import Any

import numpy as np
import torch
from msgspec import Struct
from numpy.typing import NDArray
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from ultralytics.utils.nms import non_max_suppression

from leafcurate.converters import coco
from leafcurate.converters.entries import Exported
from leafcurate.curation.parts import Example
from leafcurate.detectors.models.base import Detector

Detections = NDArray[np.float32]  # rows of x1 y1 x2 y2 in the original image, confidence, class


class Score(Struct):
    images: int
    boxes: int
    map50: float
    map50_95: float


@torch.no_grad()
def detect(model: Detector, batches: Iterable[dict[str, Any]]) -> list[Detections]:
    model.eval()
    device, found = next(model.parameters()).device, []
    for batch in batches:
        outputs = model.run({"img": batch["img"].to(device) / 255, "sensors": batch["sensors"].to(device)})
        # Its default time limit empties the rest of a batch on a busy processor.
        kept = non_max_suppression(
            outputs, 0.001, 0.7, multi_label=True, max_time_img=math.inf, max_nms=3000, end2end=model.end2end
        )
        for rows, scale in zip(kept, batch["to_original"], strict=True):
            rows = rows.cpu()
            rows[:, :4] = rows[:, :4].clamp(min=0) * scale.repeat(2)
            found.append(rows.numpy())
    return found


def score(classes: list[str], examples: Sequence[Example], detections: Sequence[Detections]) -> Score:
    described = [
        Exported(path="", id=e.id, split="val", width=e.size[0], height=e.size[1], objects=e.objects, group="")
        for e in examples
    ]
    results = [
        (image_id, x1, y1, min(x2, example.size[0]) - x1, min(y2, example.size[1]) - y1, confidence, class_id + 1)
        for image_id, (example, rows) in enumerate(zip(examples, detections, strict=True), 1)
        for x1, y1, x2, y2, confidence, class_id in rows.tolist()
        if x1 < example.size[0] and y1 < example.size[1]
    ]
    boxes = sum(len(example.objects) for example in examples)
    if not results or not boxes:
        return Score(len(examples), boxes, 0.0, 0.0)
    with redirect_stdout(io.StringIO()):
        truth = COCO()
        truth.dataset = coco.document(classes, described)
        truth.createIndex()
        evaluation = COCOeval(truth, truth.loadRes(np.array(results)), "bbox")
        evaluation.params.areaRng, evaluation.params.areaRngLbl = evaluation.params.areaRng[:1], ["all"]
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    return Score(len(examples), boxes, float(evaluation.stats[1]), float(evaluation.stats[0]))
