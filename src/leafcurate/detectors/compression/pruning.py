"""Structured pruning: whole channels leave the network, so that it is smaller and faster and not merely sparse."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from scipy.cluster.hierarchy import DisjointSet
from torch import Tensor
from torch.overrides import TorchFunctionMode

from leafcurate.detectors.libraries.torch_internals import tree_leaves
from leafcurate.detectors.models.backbone import Backbone
from leafcurate.detectors.models.base import Detector
from leafcurate.detectors.run_folder import narrow

_MULTIPLE = 16  # of channels, which processors work on together
_LEAST = 32  # channels that any set keeps
_CHANNEL_BY_CHANNEL = {
    "add", "add_", "addcmul", "sigmoid_", "mul", "mul_", "sub", "div", "square", "silu", "relu", "gelu", "sigmoid",
    "hardswish", "hardsigmoid", "interpolate", "avg_pool2d", "max_pool2d", "adaptive_avg_pool2d", "mean", "sum", "to",
    "contiguous",
}  # fmt: skip


class _Slice(NamedTuple):
    """A weight that has one entry for each channel of a set, along `axis`."""

    channels: int
    weight: Tensor
    axis: int
    role: str = ""  # how it speaks of a channel's worth: as its "filter", its "scale" or its "use"


class _Trace(TorchFunctionMode):
    """Follows one forward pass, and joins the sets of channels that must be cut together, as a residual's are."""

    def __init__(self) -> None:
        super().__init__()
        self.channels_of: dict[Tensor, int] = {}
        self.fixed = 0  # the set of all that reach an operation which is not understood
        self.sets = DisjointSet([self.fixed])
        self.slices: list[_Slice] = []

    def __torch_function__(self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result, name = function(*args, **(kwargs or {})), function.__name__
        inputs = [x for x in tree_leaves((args, kwargs)) if isinstance(x, Tensor)]
        own = [self.channels_of.get(x, self.fixed) for x in inputs]
        wide = [x for x in inputs if x.ndim > 2 and x.shape[-3] > 1]  # a single number or map serves any channels
        groups = args[6] if name == "conv2d" else None
        if groups == 1:
            self.channels_of[result] = made = len(self.slices) + 1
            self.sets.add(made)
            self.slices += [_Slice(own[0], args[1], 1, "use"), _Slice(made, args[1], 0, "filter")]
            self.slices += [_Slice(made, bias, 0) for bias in inputs[2:]]
        elif name == "batch_norm" or (groups and groups == args[0].shape[1] == result.shape[1]):
            self.channels_of[result] = own[0]
            scale = (kwargs or {}).get("weight")
            self.slices += [_Slice(own[0], x, 0, "scale" if x is scale else "") for x in inputs[1:]]
        elif name in _CHANNEL_BY_CHANNEL and result.ndim == 4 and {x.shape[1] for x in wide} == {result.shape[1]}:
            self.channels_of[result] = made = self.channels_of.get(wide[0], self.fixed)
            for x in wide:
                self.sets.merge(made, self.channels_of.get(x, self.fixed))
        elif name != "new_tensor" and any(isinstance(x, Tensor) for x in tree_leaves(result)):
            for channels in own:
                self.sets.merge(self.fixed, channels)
        return result


@torch.no_grad()
def prune(model: Detector, share: float) -> None:
    """Take that share of the least important channels from each set that can lose some."""
    batch = {"img": torch.rand(2, 3, 64, 64), "sensors": torch.zeros(2, len(model.config.sensors))}
    with _Trace() as trace:
        model.eval().run(batch)
    backbone = model.model[0]
    if isinstance(backbone, Backbone):  # a small dataset cannot restore what ImageNet taught it
        pretrained = set(backbone.parameters())
        for piece in trace.slices:
            if piece.weight in pretrained:
                trace.sets.merge(trace.fixed, piece.channels)
    by_set = defaultdict(list)
    for piece in trace.slices:
        by_set[trace.sets[piece.channels]].append(piece)
    del by_set[trace.sets[trace.fixed]]
    importances = list(map(_importance, by_set.values()))  # all before any weight is cut
    for slices, importance in zip(by_set.values(), importances, strict=True):
        count = max(round(len(importance) * (1 - share) / _MULTIPLE) * _MULTIPLE, _LEAST)
        kept = importance.argsort(descending=True)[:count].sort().values
        for piece in slices:
            piece.weight.data = piece.weight.index_select(piece.axis, kept)
    narrow(model, model.state_dict())
    model.config.pruned = True


def _importance(slices: list[_Slice]) -> Tensor:
    """How much each channel varies, by the scales that the L1 penalty shrinks, times how much it is used."""
    norms = defaultdict(list)
    for piece in slices:
        norm = piece.weight.abs().movedim(piece.axis, 0).reshape(piece.weight.shape[piece.axis], -1).sum(1)
        norms[piece.role].append(norm / norm.mean())
    return torch.stack(norms["scale"] or norms["filter"]).mean(0) * torch.stack(norms["use"]).mean(0)
