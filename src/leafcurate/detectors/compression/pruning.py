"""Structured pruning: whole channels leave the network, so that it is smaller and faster and not merely sparse."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from leafcurate.curation.resolve.groups import Components
from leafcurate.detectors.models.backbone import Backbone
from leafcurate.detectors.models.base import Detector
from leafcurate.detectors.run_folder import narrow

_MULTIPLE = 16  # of channels, which processors work on together
_LEAST = 32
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
        self.sets, self.slices = Components[int](), list[_Slice]()
        self.channels_of: dict[Tensor, int] = {}
        self.fixed = 0  # the set of all that reach an operation which is not understood

    def __torch_function__(self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result, name = function(*args, **(kwargs or {})), function.__name__
        inputs = [x for x in tree_leaves((args, kwargs)) if isinstance(x, Tensor)]
        own = [self.channels_of.get(x, self.fixed) for x in inputs]
        wide = [x for x in inputs if x.ndim > 2 and x.shape[-3] > 1]  # a single number or map serves any channels
        if name == "conv2d" and args[6] == 1:
            self.channels_of[result] = made = len(self.slices) + 1
            self.slices += [_Slice(own[0], args[1], 1, "use"), _Slice(made, args[1], 0, "filter")]
            self.slices += [_Slice(made, bias, 0) for bias in inputs[2:]]
        elif name == "batch_norm" or (name == "conv2d" and args[6] == args[0].shape[1] == result.shape[1]):
            self.channels_of[result] = own[0]
            self.slices += [_Slice(own[0], x, 0, "scale" * (x is (kwargs or {}).get("weight"))) for x in inputs[1:]]
        elif name in _CHANNEL_BY_CHANNEL and result.ndim == 4 and {x.shape[1] for x in wide} == {result.shape[1]}:
            self.channels_of[result] = made = self.channels_of.get(wide[0], self.fixed)
            for x in wide:
                self.sets.join(made, self.channels_of.get(x, self.fixed))
        elif name != "new_tensor" and any(isinstance(x, Tensor) for x in tree_leaves(result)):
            for channels in own:
                self.sets.join(self.fixed, channels)
        return result


@torch.no_grad()
def prune(model: Detector, share: float) -> None:
    """Take that share of the least important channels from each set that can lose some."""
    batch = {"img": torch.rand(2, 3, 64, 64), "sensors": torch.zeros(2, len(model.config.sensors))}
    with _Trace() as trace:
        model.eval().run(batch)
    if isinstance(backbone := model.model[0], Backbone):  # a small dataset cannot restore what ImageNet taught it
        pretrained = set(backbone.parameters())
        for part in (part for part in trace.slices if part.weight in pretrained):
            trace.sets.join(trace.fixed, part.channels)
    by_set = defaultdict(list)
    for part in trace.slices:
        by_set[trace.sets.find(part.channels)].append(part)
    del by_set[trace.fixed]
    for parts, importance in [(parts, _importance(parts)) for parts in by_set.values()]:
        count = max(round(len(importance) * (1 - share) / _MULTIPLE) * _MULTIPLE, _LEAST)
        kept = importance.argsort(descending=True)[:count].sort().values
        for part in parts:
            part.weight.data = part.weight.index_select(part.axis, kept)
    narrow(model, model.state_dict())
    model.config.pruned = True


def _importance(parts: list[_Slice]) -> Tensor:
    """How much each channel varies, by the scales that the L1 penalty shrinks, times how much it is used."""
    norms = defaultdict(list)
    for part in parts:
        norm = part.weight.abs().movedim(part.axis, 0).reshape(part.weight.shape[part.axis], -1).sum(1)
        norms[part.role].append(norm / norm.mean())
    return torch.stack(norms["scale"] or norms["filter"]).mean(0) * torch.stack(norms["use"]).mean(0)
