"""Training state in safetensors, so that opening it executes nothing."""

import json
import logging
import zlib
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.optim import Optimizer

from methods.tensors import current_names, does_not_fit, published_names, save_tensors
from metrics.base.errors import InputError, first_few, one_line
from metrics.base.storage import digest

_log = logging.getLogger(__name__)


@dataclass
class Position:
    """How far training has come. Random state and data order follow from the seed and `step`."""

    step: int = 0
    history: list[dict[str, float]] = field(default_factory=list)
    best_epoch: int = 0
    sums: dict[str, float] = field(default_factory=dict)
    """The losses of the epoch in progress."""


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
        self.frozen = [p for p in module.parameters() if not p.requires_grad and p not in changed]
        self.frozen_checksum = self._frozen_checksum()
        self.names = published_names(module)

    def save(self, optimizer: Optimizer, at: Position) -> None:
        tensors = {f"network/{self.names[name]}": each for name, each in self._weights().items()}
        for index, state in optimizer.state_dict()["state"].items():
            tensors |= {f"optimizer/{index}/{name}": tensor for name, tensor in state.items()}
        order = [self.names[name] for name in self._optimised(optimizer)]
        self._write(self.last, tensors, position=json.dumps(asdict(at)), order=json.dumps(order))

    def resume(self, optimizer: Optimizer) -> Position:
        tensors, metadata = self._read(self.last)
        weights, moments = {}, dict[int, dict[str, Tensor]]()
        for key, tensor in tensors.items():
            owner, *index, name = key.split("/")
            if owner == "network":
                weights[name] = tensor
            else:
                moments.setdefault(int(index[0]), {})[name] = tensor.clone()
        self._restore(self.last, weights)
        self._restore_moments(optimizer, moments, json.loads(metadata["order"]))
        at = Position(**json.loads(metadata["position"]))
        if at.best_epoch:  # so that damage is found now, and not after the remaining epochs
            self._read(self._epoch(at.best_epoch))
        return at

    def save_epoch(self, epoch: int) -> None:
        self._write(self._epoch(epoch), {self.names[k]: v for k, v in self._weights().items()})

    def load_epoch(self, epoch: int) -> None:
        self._restore(self._epoch(epoch), self._read(self._epoch(epoch))[0])

    def delete_epoch(self, epoch: int) -> None:
        self._epoch(epoch).unlink(missing_ok=True)

    def _epoch(self, epoch: int) -> Path:
        return self.folder / f"epoch-{epoch}.safetensors"

    def _weights(self) -> dict[str, Tensor]:
        """What training changes. A tied weight stands once, under its first name."""
        seen, weights = set(self.frozen), {}
        for name, tensor in self.module.state_dict(keep_vars=True).items():
            if tensor not in seen:
                weights[name] = tensor
                seen.add(tensor)
        return weights

    def _optimised(self, optimizer: Optimizer) -> dict[str, Tensor]:
        """Its parameters by name, in the order by which it numbers them."""
        names = {parameter: name for name, parameter in self.module.named_parameters()}
        return {names[p]: p for group in optimizer.param_groups for p in group["params"]}

    def _frozen_checksum(self) -> str:
        """Of the values alone, since transformers may rename and reorder them."""
        return digest(sorted(_checksum({"": parameter}) for parameter in self.frozen))[:16]

    def _write(self, path: Path, tensors: Mapping[str, Tensor], **metadata: str) -> None:
        if self._frozen_checksum() != self.frozen_checksum:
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
        if metadata.pop("checksum", None) != _checksum(tensors, **metadata):
            raise _unusable(path, "it is damaged: its checksum does not match")
        if metadata["frozen"] not in ("", self.frozen_checksum):  # empty where it is not known
            raise _unusable(path, "it was trained with other frozen weights")
        return tensors, metadata

    def _restore(self, path: Path, stored: Mapping[str, Tensor]) -> None:
        names = current_names(self.module, stored)
        weights = {names[name]: tensor for name, tensor in stored.items()}
        try:
            missing, unexpected = self.module.load_state_dict(weights, strict=False)
        except RuntimeError as error:
            raise _unusable(path, one_line(error)) from error
        if wrong := sorted(self._weights().keys() & missing) + unexpected:
            raise _unusable(path, f"it {does_not_fit(self.module)}: {first_few(wrong)}")

    def _restore_moments(
        self, optimizer: Optimizer, moments: dict[int, dict[str, Tensor]], order: list[str]
    ) -> None:
        """`order` names the parameters by their stored numbers. Without it they are today's."""
        parameters = self._optimised(optimizer)
        names = list(current_names(self.module, order).values() or parameters)
        numbers = {name: number for number, name in enumerate(parameters)}
        if any(each["exp_avg"].shape != parameters[names[i]].shape for i, each in moments.items()):
            _log.warning(
                "transformers has reordered the weights since %s was saved, so the optimiser's "
                "averages start again",
                self.last,
            )
            return
        state = {numbers[names[index]]: each for index, each in moments.items()}
        optimizer.load_state_dict(optimizer.state_dict() | {"state": state})


def _unusable(path: Path, reason: str) -> InputError:
    return InputError(f"cannot resume from {path}; delete its folder to start again ({reason})")


def _checksum(tensors: Mapping[str, Tensor], **metadata: str) -> str:
    """CRC-32, which finds accidental damage about as fast as a disk can read."""
    total = zlib.crc32(json.dumps([sorted(tensors), metadata], sort_keys=True).encode())
    for name in sorted(tensors):
        values = tensors[name].detach().cpu().contiguous().flatten()
        total = zlib.crc32(values.view(torch.uint8).numpy().data, total)
    return f"{total:08x}"
