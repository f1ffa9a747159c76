"""All that a killed run needs to go on from the same step, in one safetensors file."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import msgspec
import torch
from msgspec import Struct
from safetensors import SafetensorError, safe_open
from safetensors.torch import load
from torch import Tensor, nn

from leafcurate.detectors.run_folder import write_tensors
from leafcurate.schemas.errors import FileError


class Position(Struct):
    steps: int = 0
    epoch: int = 0
    draws: int = 0  # within the epoch
    seconds: float = 0
    time_spent: float = 0  # the share of a time limit
    fitnesses: list[float] = []
    best_epoch: float = 0
    history: list[dict[str, float]] = []
    loss_scaling: dict[str, Any] = {}  # the state of float16's scaler


def save(
    path: Path, position: Position, model: nn.Module, average: nn.Module, optimizer: torch.optim.Optimizer
) -> None:
    tensors = (
        {"random": torch.get_rng_state()} | model.state_dict(prefix="now/") | average.state_dict(prefix="average/")
    )
    device = next(model.parameters()).device
    if device.type == "cuda":
        tensors["cuda_random"] = torch.cuda.get_rng_state(device)
    for index, state in optimizer.state_dict()["state"].items():
        tensors |= {f"optimizer/{index}/{name}": value for name, value in state.items()}
    write_tensors(path, tensors, {"position": msgspec.json.encode(position).decode()})


def restore(path: Path, model: nn.Module, average: nn.Module, optimizer: torch.optim.Optimizer) -> Position:
    try:
        with safe_open(path, "pt") as file:
            position = msgspec.json.decode(file.metadata()["position"], type=Position)
    except SafetensorError as error:
        raise FileError(path, "damaged: delete it, and the run starts again") from error
    sections: dict[str, dict[str, Tensor]] = defaultdict(dict)
    # Read, not mapped: the optimizer keeps some of these tensors, and Windows cannot replace a file that is mapped.
    for key, value in load(path.read_bytes()).items():
        section, _, name = key.rpartition("/")
        sections[section][name] = value
    torch.set_rng_state(sections[""]["random"])
    device = next(model.parameters()).device
    if device.type == "cuda" and "cuda_random" in sections[""]:
        torch.cuda.set_rng_state(sections[""]["cuda_random"], device)
    model.load_state_dict(sections["now"])
    average.load_state_dict(sections["average"])
    parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
    # A fused step reads a parameter and its moments as flat memory, so they must share a layout.
    state = {}
    for index, parameter in enumerate(parameters):
        saved = sections.get(f"optimizer/{index}")
        if saved:
            state[index] = {name: torch.empty_like(parameter).copy_(v) if v.ndim else v for name, v in saved.items()}
    optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
    return position
