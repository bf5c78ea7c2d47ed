"""Training state in safetensors, so that opening it executes nothing."""

import errno
import json
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.optim import Optimizer

from metrics.base.errors import InputError, one_line
from metrics.base.storage import replacing


@dataclass
class Position:
    """How far training has come. Random state and data order follow from the seed and `step`."""

    step: int = 0
    history: list[dict[str, float]] = field(default_factory=list)
    best_epoch: int = 0
    sums: dict[str, float] = field(default_factory=dict)
    """The losses of the epoch in progress."""


def save_tensors(path: Path, tensors: Mapping[str, Tensor], **metadata: str) -> None:
    copies = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    with replacing(path) as partial:
        try:
            save_file(copies, partial, metadata or None)
        except SafetensorError as error:
            code = re.search(r"os error (\d+)", str(error))  # so that a full disk is told as one
            raise OSError(int(code[1]) if code else errno.EIO, one_line(error), path) from error


def load_weights(path: Path, network: nn.Module) -> None:
    try:
        network.load_state_dict(load_file(path))
    except (SafetensorError, RuntimeError) as error:
        raise InputError(f"{path} is damaged or is another model's: {one_line(error)}") from error


def save_checkpoint(path: Path, network: nn.Module, optimizer: Optimizer, at: Position) -> None:
    tensors = {f"network/{name}": tensor for name, tensor in network.state_dict().items()}
    for index, state in optimizer.state_dict()["state"].items():
        tensors |= {f"optimizer/{index}/{name}": tensor for name, tensor in state.items()}
    save_tensors(path, tensors, position=json.dumps(asdict(at)))


def load_checkpoint(path: Path, network: nn.Module, optimizer: Optimizer) -> Position:
    weights, state = {}, optimizer.state_dict()
    try:
        with safe_open(path, "pt") as file:
            position = Position(**json.loads(file.metadata()["position"]))
        for key, tensor in load_file(path).items():
            owner, *index, name = key.split("/")
            if owner == "network":
                weights[name] = tensor
            else:
                state["state"].setdefault(int(index[0]), {})[name] = tensor.clone()
        network.load_state_dict(weights)
    except (SafetensorError, RuntimeError) as error:
        raise InputError(
            f"cannot resume from {path}; delete its folder to start again ({one_line(error)})"
        ) from error
    optimizer.load_state_dict(state)
    return position
