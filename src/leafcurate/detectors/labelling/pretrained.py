"""Labelling with no drawn boxes to learn from: OWL-ViT finds what a text describes (Minderer et al. 2022)."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from leafcurate.curation.examples.splits import Example
from leafcurate.detectors.hardware import choose_device, reduced_precision, tune_own_process
from leafcurate.detectors.labelling.finder import Candidates, Finder, candidates_from
from leafcurate.files.images import resize
from leafcurate.parallel.progress import counting, progress_is_shown
from leafcurate.schemas.errors import CurateError, require_extra
from leafcurate.schemas.records import Labeller
from leafcurate.schemas.telemetry import telemetry_off

MODEL = "google/owlvit-base-patch32"
_QUERIES = ["a leaf"]  # "a diseased leaf" and "a photo of a leaf" did no better
_USUAL_THRESHOLD = 0.1  # on PlantDoc, a box of about this score is right half the time


def pretrained_finder(drawn: Sequence[Example]) -> Finder:
    """It knows only leaves. Drawn boxes, if there are any, show for which classes that is what is wanted."""
    require_extra("train", "transformers")
    classes = {item.label for photo in drawn for item in photo.objects}
    return Finder(Labeller(MODEL, f"the pretrained {MODEL}"), _LeafFinder(), classes, _USUAL_THRESHOLD, [])


class _LeafFinder:
    def __init__(self) -> None:
        tune_own_process()
        self._device = torch.device(choose_device())
        tokenizer, model = _download()
        self._model = model.eval().to(self._device)
        self._queries = tokenizer(_QUERIES, padding="max_length", return_tensors="pt").to(self._device)

    def __call__(self, photos: Sequence[Example]) -> Iterator[Candidates]:
        with counting("Finding leaves", len(photos)) as advance:
            for photo in photos:
                advance(1)
                yield self._leaves_in(photo)

    @torch.no_grad()
    def _leaves_in(self, photo: Example) -> Candidates:
        from transformers.image_utils import OPENAI_CLIP_MEAN, OPENAI_CLIP_STD

        side = self._model.config.vision_config.image_size
        square = resize(photo.rough_pixels(side), (side, side))  # stretched, as the model's own processor does
        standard = torch.from_numpy((square / 255 - OPENAI_CLIP_MEAN) / OPENAI_CLIP_STD).float()
        with reduced_precision(self._device):
            output = self._model(pixel_values=standard.permute(2, 0, 1)[None].to(self._device), **self._queries)
        centres, sides = np.hsplit(output.pred_boxes[0].float().cpu().numpy(), 2)
        boxes = np.hstack([centres - sides / 2, centres + sides / 2]).clip(0, 1) * np.tile(photo.size, 2)
        scores = output.logits[0].float().sigmoid().amax(1).cpu().numpy()
        has_area = (boxes[:, 2:] > boxes[:, :2]).all(1)
        return candidates_from(boxes[has_area], scores[has_area], np.zeros(has_area.sum(), int))


def _download() -> tuple[Any, Any]:
    with telemetry_off():
        from transformers import AutoTokenizer, OwlViTForObjectDetection
    try:
        with _own_progress_setting():
            model = OwlViTForObjectDetection.from_pretrained(MODEL, use_safetensors=True)
            return AutoTokenizer.from_pretrained(MODEL), model
    except OSError as error:
        cause = str(error).partition("\n")[0]
        raise CurateError(
            f"cannot download {MODEL} ({cause}). HF_ENDPOINT names a mirror, and a copy of ~/.cache/huggingface from "
            "a machine that has it works offline"
        ) from error


@contextmanager
def _own_progress_setting() -> Iterator[None]:
    """transformers draws its bars also into a log file, or in a program that has asked for none."""
    from transformers.utils import logging

    silenced = logging.is_progress_bar_enabled() and not (progress_is_shown() and sys.stderr.isatty())
    if silenced:
        logging.disable_progress_bar()
    try:
        yield
    finally:
        if silenced:
            logging.enable_progress_bar()
