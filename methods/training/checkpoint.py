"""Training state in safetensors, so that opening it executes nothing."""

import errno
import json
import re
import zlib
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.optim import Optimizer

from metrics.base.errors import InputError, first_few, one_line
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


class Checkpoints:
    """A folder with the latest training state, and the weights of the best epoch.

    Parameters that take no gradient are left out, other than those in `also_changed`. Each file
    has a checksum of its own content, and one of the weights that it leaves out.
    """

    def __init__(
        self, folder: Path, module: nn.Module, also_changed: Collection[nn.Parameter] = ()
    ) -> None:
        self.folder, self.module, self.last = folder, module, folder / "last.safetensors"
        changed = set(also_changed)
        self.frozen = {
            name: parameter
            for name, parameter in module.named_parameters()
            if not parameter.requires_grad and parameter not in changed
        }
        self.frozen_checksum = _checksum(self.frozen)

    def save(self, optimizer: Optimizer, at: Position) -> None:
        tensors = {f"network/{name}": tensor for name, tensor in self._weights().items()}
        for index, state in optimizer.state_dict()["state"].items():
            tensors |= {f"optimizer/{index}/{name}": tensor for name, tensor in state.items()}
        self._write(self.last, tensors, position=json.dumps(asdict(at)))

    def resume(self, optimizer: Optimizer) -> Position:
        tensors, metadata = self._read(self.last)
        weights, state = {}, optimizer.state_dict()
        for key, tensor in tensors.items():
            owner, *index, name = key.split("/")
            if owner == "network":
                weights[name] = tensor
            else:
                state["state"].setdefault(int(index[0]), {})[name] = tensor.clone()
        self._restore(self.last, weights)
        optimizer.load_state_dict(state)
        at = Position(**json.loads(metadata["position"]))
        if at.best_epoch:  # so that damage is found now, and not after the remaining epochs
            self._read(self._epoch(at.best_epoch))
        return at

    def save_epoch(self, epoch: int) -> None:
        self._write(self._epoch(epoch), self._weights())

    def load_epoch(self, epoch: int) -> None:
        self._restore(self._epoch(epoch), self._read(self._epoch(epoch))[0])

    def delete_epoch(self, epoch: int) -> None:
        self._epoch(epoch).unlink(missing_ok=True)

    def _epoch(self, epoch: int) -> Path:
        return self.folder / f"epoch-{epoch}.safetensors"

    def _weights(self) -> dict[str, Tensor]:
        """What training changes. A tied weight stands once, under its first name."""
        seen, weights = set(self.frozen.values()), {}
        for name, tensor in self.module.state_dict(keep_vars=True).items():
            if tensor not in seen:
                weights[name] = tensor
                seen.add(tensor)
        return weights

    def _write(self, path: Path, tensors: Mapping[str, Tensor], **metadata: str) -> None:
        if _checksum(self.frozen) != self.frozen_checksum:
            raise RuntimeError(
                "training changed a parameter that takes no gradient; list it in `also_changed`"
            )
        copies = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
        metadata["frozen"] = self.frozen_checksum
        save_tensors(path, copies, checksum=_checksum(copies, **metadata), **metadata)

    def _read(self, path: Path) -> tuple[dict[str, Tensor], dict[str, str]]:
        try:
            with safe_open(path, "pt") as file:
                metadata = file.metadata() or {}
            tensors = load_file(path)
        except (SafetensorError, FileNotFoundError) as error:
            raise _unusable(path, one_line(error)) from error
        stored = metadata.pop("checksum", None)  # the first release wrote none
        if stored is not None and stored != _checksum(tensors, **metadata):
            raise _unusable(path, "it is damaged: its checksum does not match")
        if metadata.get("frozen", self.frozen_checksum) != self.frozen_checksum:
            raise _unusable(path, "it was trained with other frozen weights")
        return tensors, metadata

    def _restore(self, path: Path, weights: Mapping[str, Tensor]) -> None:
        try:
            missing, unexpected = self.module.load_state_dict(weights, strict=False)
        except RuntimeError as error:
            raise _unusable(path, one_line(error)) from error
        if wrong := sorted(self._weights().keys() & missing) + unexpected:
            raise _unusable(path, f"it is another model's: they differ in {first_few(wrong)}")


def _unusable(path: Path, reason: str) -> InputError:
    return InputError(f"cannot resume from {path}; delete its folder to start again ({reason})")


def _checksum(tensors: Mapping[str, Tensor], **metadata: str) -> str:
    """CRC-32, which finds accidental damage about as fast as a disk can read."""
    total = zlib.crc32(json.dumps([sorted(tensors), metadata], sort_keys=True).encode())
    for name in sorted(tensors):
        values = tensors[name].detach().cpu().contiguous().flatten()
        total = zlib.crc32(values.view(torch.uint8).numpy().data, total)
    return f"{total:08x}"
