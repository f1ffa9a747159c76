"""The losses of compression: an L1 penalty (ASLVN paper, equation 20) and distillation (equation 21)."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from leafcurate.detectors import run_folder
from leafcurate.detectors.hardware import memory_format, reduced_precision
from leafcurate.detectors.models.base import Detector
from leafcurate.detectors.training.job import Compression

_TEMPERATURE = 2.0
_BOX_BINS = 16
_GAINS = {"scores": 0.5, "boxes": 0.5, "stages": 0.5, "feats": 2.0}


@lru_cache(1)
def _teacher(run: str, device: torch.device) -> Detector:
    """Kept out of the model, which is copied and saved."""
    teacher = run_folder.load(Path(run)).requires_grad_(False)
    return teacher.to(device, memory_format=memory_format(device))


def _head_widths(model: Detector) -> list[int]:
    return [next(m for m in branch.modules() if isinstance(m, nn.Conv2d)).in_channels for branch in model.head.cv2]


class CompressionLoss(nn.Module):
    def __init__(self, settings: Compression, student: Detector) -> None:
        super().__init__()
        self.settings = settings
        _teacher.cache_clear()  # a folder of that name may have held another run
        if settings.teacher:
            widths = zip(_head_widths(student), _head_widths(run_folder.load(Path(settings.teacher))), strict=True)
            self.adapters = nn.ModuleList(
                nn.Identity() if student.config.pruned and own == wide else nn.Conv2d(own, wide, 1)
                for own, wide in widths
            )

    def forward(self, student: Detector, outputs: dict[str, Any], batch: dict[str, Any]) -> dict[str, Tensor]:
        losses = {}
        if self.settings.sparsity:
            scales: list[Tensor] = [module.weight for module in student.modules() if isinstance(module, nn.BatchNorm2d)]
            losses["l1_loss"] = self.settings.sparsity * torch.cat(scales).abs().sum()
        if self.settings.teacher:
            device = batch["img"].device
            with reduced_precision(device, student.precision):
                with torch.no_grad():
                    teachers = _teacher(self.settings.teacher, device).run(batch)[1]
                adapted = [adapter(x) for adapter, x in zip(self.adapters, outputs["feats"], strict=True)]
            terms = _differences(outputs | {"feats": adapted}, teachers)
            losses["distil_loss"] = torch.stack([_GAINS[name] * value for name, value in terms.items()]).sum()
        return losses


def _differences(own: dict[str, Any], teachers: dict[str, Any]) -> dict[str, Tensor]:
    # Nearly every anchor is background, so each counts as much as the teacher sees in it.
    weight = teachers["scores"].float().amax(1).sigmoid()
    weight = weight / weight.sum().clamp(min=1)

    def softened(key: str, choices: int) -> Tensor:
        """KL(teacher, student) between softmaxes over that many choices."""
        student, teacher = (
            (x[key].float().unflatten(1, (-1, choices)) / _TEMPERATURE).log_softmax(2) for x in (own, teachers)
        )
        divergence = F.kl_div(student, teacher, reduction="none", log_target=True).sum(2).mean(1)
        return _TEMPERATURE**2 * (divergence * weight).sum()

    # A softmax cannot say that nothing is there, so the classes' own sigmoids are matched too.
    targets = teachers["scores"].float().sigmoid()
    presence = F.binary_cross_entropy_with_logits(own["scores"], targets, reduction="none")
    presence = (presence * (own["scores"].sigmoid() - targets).abs()).sum() / targets.sum().clamp(min=1)
    features = [
        1 - F.cosine_similarity(a.float(), b.float()).mean()
        for a, b in zip(own["feats"], teachers["feats"], strict=True)
    ]
    terms = {
        "scores": softened("scores", own["scores"].shape[1]) + presence,
        "boxes": softened("boxes", _BOX_BINS),
        "feats": torch.stack(features).mean(),
    }
    return terms | ({"stages": softened("stages", own["stages"].shape[1])} if "stages" in own else {})
