"""A faster weight gradient for depthwise convolutions on a CPU.

oneDNN has a tuned kernel for it only at 3×3 and stride 1, and is ten times slower otherwise. But that gradient is
itself a depthwise convolution, of the input with the output's gradient, and forward kernels are tuned at any size.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode


class _Depthwise(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, stride: Sequence[int], padding: Sequence[int]) -> Tensor:
        ctx.save_for_backward(x, weight)
        ctx.stride, ctx.padding = stride, padding
        return F.conv2d(x, weight, None, stride, padding, groups=len(weight))

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight), (gradient,) = ctx.saved_tensors, gradients
        batch, channels, height, width = x.shape
        of_input = None
        if ctx.needs_input_grad[0]:
            # With a stride, this is slow too; with zeros in the gaps, it is the same sum at stride 1.
            sides = (
                side + 2 * pad - k + 1
                for side, pad, k in zip((height, width), ctx.padding, weight.shape[2:], strict=True)
            )
            spread = gradient
            if ctx.stride != (1, 1):
                spread = gradient.new_zeros(batch, *sides, channels).permute(0, 3, 1, 2)
                spread[..., :: ctx.stride[0], :: ctx.stride[1]] = gradient
            of_input = torch.ops.aten.convolution_backward(
                spread,
                x,
                weight,
                None,
                [1, 1],
                ctx.padding,
                [1, 1],
                False,
                [0, 0],
                channels,
                [True, False, False],
            )[0]
        as_one_image = x.permute(2, 3, 0, 1).reshape(1, height, width, -1).permute(0, 3, 1, 2)
        as_kernels = gradient.reshape(-1, 1, *gradient.shape[2:])
        each = F.conv2d(as_one_image, as_kernels, None, 1, ctx.padding, ctx.stride, groups=batch * channels)
        of_weight = each[..., : weight.shape[2], : weight.shape[3]].reshape(batch, *weight.shape).sum(0)
        return of_input, of_weight, None, None


class FastDepthwiseGradients(TorchFunctionMode):
    """Within this context, every `nn.Conv2d` that would take the slow path takes ours. The model is left as it is."""

    def __torch_function__(self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function is torch.conv2d and len(args) == 7:
            x, weight, bias, stride, padding, dilation, groups = args
            depthwise = x.is_cpu and 1 < groups == len(weight) == x.shape[1] and dilation == (1, 1)
            tuned = weight.shape[2:] == (3, 3) and stride == (1, 1)
            if depthwise and not tuned and weight.requires_grad and isinstance(padding, tuple):
                kind = torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else weight.dtype
                y = _Depthwise.apply(x.to(kind), weight.to(kind), stride, padding)
                return y if bias is None else y + bias.to(kind)[:, None, None]
        return function(*args, **(kwargs or {}))
