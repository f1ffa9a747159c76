"""The structured state space dual scan (Dao and Gu 2024, "Transformers are SSMs", section 6)."""

import torch
from torch import Tensor
from torch.nn import functional as F

CHUNK = 64


def ssd_scan(x: Tensor, log_decay: Tensor, b: Tensor, c: Tensor, chunk: int = CHUNK) -> Tensor:
    """For each head, `state[t] = exp(log_decay[t]) * state[t-1] + outer(b[t], x[t])` and `y[t] = c[t] @ state[t]`.

    x and y: (batch, length, heads, head size). log_decay: (batch, length, heads). b and c: (batch, length, state size).
    Given float16, it works and answers in float32: the state is a long sum, and y a product of three activations.
    """
    if x.dtype == torch.float16:
        with torch.autocast(x.device.type, enabled=False):
            return ssd_scan(x.float(), log_decay, b.float(), c.float(), chunk)
    batch, length, heads, size = x.shape
    spare = -length % chunk  # the scan runs forward, so padding at the end changes nothing before it
    x = F.pad(x, (0, 0, 0, 0, 0, spare)).reshape(batch, -1, chunk, heads, size).transpose(2, 3)
    b, c = (F.pad(t, (0, 0, 0, spare)).reshape(batch, -1, 1, chunk, t.shape[-1]) for t in (b, c))
    # Decays are summed over thousands of steps, which half precision cannot do.
    log_decay = log_decay.to(torch.promote_types(log_decay.dtype, torch.float32))
    log_decay = F.pad(log_decay, (0, 0, 0, spare)).reshape(batch, -1, chunk, heads).transpose(2, 3)
    since_start = log_decay.cumsum(-1)

    # Inside a chunk, the scan is attention with a mask of decays.
    decays = _decays(log_decay).to(x.dtype)
    within = (decays * (c @ b.transpose(-1, -2))) @ x

    # What each chunk adds to the state by its end, and from that the state with which each chunk starts.
    added = b.transpose(-1, -2) @ (x * decays[..., -1, :, None])
    between = _decays(since_start[..., -1].transpose(1, 2)).to(added.dtype)
    at_end = (between @ added.transpose(1, 2).flatten(3)).transpose(1, 2).reshape(added.shape)
    at_start = torch.cat([torch.zeros_like(at_end[:, :1]), at_end[:, :-1]], dim=1)

    carried = (c @ at_start) * since_start.exp().to(x.dtype)[..., None]
    return (within + carried).transpose(2, 3).reshape(batch, -1, heads, size)[:, :length]


def _decays(log_decay: Tensor) -> Tensor:
    """[..., i, j] is the decay from step j to step i, and 0 where j is later."""
    steps = torch.arange(log_decay.shape[-1], device=log_decay.device)
    # Each span is summed by itself: a difference of two long running sums would lose the short spans to rounding.
    spans = (log_decay[..., None] * (steps[:, None] > steps)).cumsum(-2)
    # Past e^-60 nothing is left, and denormal numbers slow a processor many times over.
    return spans.clamp(min=-60).exp() * (steps[:, None] >= steps)
