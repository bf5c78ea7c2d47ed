"""`init_from`: a new network takes whichever weights of a saved model mean the same in it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any, Self

from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from methods.neural.network import Network
from methods.tensors import current_names
from methods.vision.encoders import Conventions
from metrics.base.errors import InputError, one_line
from metrics.base.files import read_json

Weights = dict[str, Tensor]
_BACKBONE = "encoder.backbone"


@dataclass(frozen=True)
class StoredModel:
    """What `NeuralMethod.save` wrote."""

    folder: Path
    facts: dict[str, Any]

    @classmethod
    def at(cls, name: str) -> Self:
        """`name` is a model's folder, or its run's."""
        path = Path(name).expanduser()
        folder = path / "model" if (path / "model").is_dir() else path
        facts = read_json(folder / "model.json") if (folder / "model.json").is_file() else {}
        if not {"tokens", "assets"} <= set(facts):
            raise InputError(
                f"init_from={name} is not the folder of a finished run or model of a neural "
                "method, such as dcl, kb_align or r2gen"
            )
        return cls(folder, facts)

    def weights(self, network: Network) -> Weights:
        """Under the names that they would have in `network`."""
        try:
            stored = load_file(self.folder / "weights.safetensors")
        except (SafetensorError, FileNotFoundError) as error:
            raise InputError(f"the model in {self.folder} is damaged: {one_line(error)}") from error
        return {new: stored[old] for old, new in current_names(network, stored).items()}


def inherit(
    network: Network, source: StoredModel, rows: Mapping[str, tuple[Sequence[str], Sequence[str]]]
) -> dict[str, list[str]]:
    """Copy each layer that fits whole, and return the parts that were `taken`, that start `new`,
    and that are `unused` in the source. The layers in `rows` are matched by their rows' names."""
    state, saved = network.state_dict(), source.weights(network)
    own, stored = _layers(state), _layers(saved)
    barred = list(network.not_inherited)
    conventions = getattr(network.encoder, "conventions", None)  # a frozen one has none
    if conventions != Conventions.stored_in(source.facts) or not _fits(own, stored, _BACKBONE):
        barred.append("encoder")
    taken, notes = set(), []
    for layer, weights in own.items():
        if layer not in stored or any(_is_within(layer, part) for part in barred):
            continue
        names = rows.get(layer)
        if weights.keys() == {"positions"} == stored[layer].keys():  # max_length may differ
            names = _numbers(weights["positions"]), _numbers(stored[layer]["positions"])
        if names and _copy_rows(weights, stored[layer], *names):
            taken.add(layer)
            if (shared := len(set(names[0]) & set(names[1]))) < len(names[0]):
                notes.append(f"{len(names[0]) - shared} of the {len(names[0])} rows of {layer}")
        elif not names and _fits(own, stored, layer):
            taken.add(layer)
            for name, tensor in weights.items():
                tensor.copy_(stored[layer][name])
    copied = {name for name in state if _layer(name) in taken}
    if not any(state[name].ndim > 1 for name in copied):
        raise InputError(
            f"no layer of the model in {source.folder} fits this network; "
            "give both the same preset, or the same encoder and width"
        )
    return {
        "taken": _parts(copied, state),
        "new": _parts(state.keys() - copied, state) + notes,
        "unused": _parts(saved.keys() - copied, saved),
    }


def _layer(name: str) -> str:
    """The module that a tensor belongs to. The image encoder counts as one: ResNet-18's blocks
    would fit into a ResNet-34, and would spoil its pretraining."""
    return _BACKBONE if _is_within(name, _BACKBONE) else name.rpartition(".")[0] or name


def _layers(weights: Weights) -> dict[str, Weights]:
    layers: dict[str, Weights] = {}
    for name, tensor in weights.items():
        layers.setdefault(_layer(name), {})[name.removeprefix(f"{_layer(name)}.")] = tensor
    return layers


def _fits(own: dict[str, Weights], stored: dict[str, Weights], layer: str) -> bool:
    here, there = ({k: v.shape for k, v in each.get(layer, {}).items()} for each in (own, stored))
    return here == there


def _numbers(table: Tensor) -> list[str]:
    return list(map(str, range(len(table))))


def _copy_rows(own: Weights, stored: Weights, names: Sequence[str], theirs: Sequence[str]) -> bool:
    """Copy the rows that both have a name for, if the layers are otherwise alike."""
    if {k: v.shape for k, v in stored.items()} != {
        k: (len(theirs), *v.shape[1:]) for k, v in own.items()
    }:
        return False
    places = {name: row for row, name in enumerate(theirs)}
    here = [row for row, name in enumerate(names) if name in places]
    for key, tensor in own.items():
        tensor[here] = stored[key][[places[names[row]] for row in here]]
    return True


def _is_within(name: str, part: str) -> bool:
    return part in _prefixes(name)


def _prefixes(name: str) -> list[str]:
    return list(accumulate(name.split("."), "{}.{}".format))


def _parts(chosen: set[str], every: Iterable[str]) -> list[str]:
    """The shortest names that cover the chosen tensors and no other."""
    mixed = {prefix for name in set(every) - chosen for prefix in _prefixes(name)}
    return sorted({next(p for p in _prefixes(name) if p not in mixed) for name in chosen})
