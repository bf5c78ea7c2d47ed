"""Weights in safetensors files, under names that outlast a release of transformers.

transformers renames the layers of its models from time to time, and its loader translates the names
that the models were published with. Those are the names that are stored.
"""

import errno
import hashlib
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from metrics.base.errors import InputError, one_line
from metrics.base.storage import replacing


def save_tensors(path: Path, tensors: Mapping[str, Tensor], **metadata: str) -> None:
    copies = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    with replacing(path) as partial:
        partial.touch()
        mode = partial.stat().st_mode  # the umask's, where safetensors would leave 0600
        try:
            save_file(copies, partial, metadata or None)
        except SafetensorError as error:
            code = re.search(r"os error (\d+)", str(error))  # so that a full disk is told as one
            raise OSError(int(code[1]) if code else errno.EIO, one_line(error), path) from error
        if partial.stat().st_mode != mode:  # a file system without modes would refuse
            partial.chmod(mode)


def save_weights(path: Path, network: nn.Module) -> None:
    names = published_names(network)
    save_tensors(path, {names[name]: tensor for name, tensor in network.state_dict().items()})


def load_weights(path: Path, network: nn.Module) -> None:
    try:
        stored = load_file(path)
        names = current_names(network, stored)
        network.load_state_dict({names[name]: tensor for name, tensor in stored.items()})
    except (SafetensorError, RuntimeError) as error:
        raise InputError(f"{path} {does_not_fit(network)}: {one_line(error)}") from error


def does_not_fit(network: nn.Module) -> str:
    """Why stored weights may not load."""
    if not _models(network):
        return "is damaged or is another model's"
    from transformers import __version__

    return f"is damaged, is another model's, or has layers that transformers {__version__} lacks"


def current_names(network: nn.Module, stored: Iterable[str]) -> dict[str, str]:
    """What the installed transformers calls each of these weights of `network`."""
    names, own = {name: name for name in stored}, network.state_dict().keys()
    return names | _renamed(network, names.keys() - own)


def published_names(network: nn.Module) -> dict[str, str]:
    """The name to store each weight under: the published one, if it translates back."""
    names = _renamed(network, network.state_dict(), backwards=True)
    back = current_names(network, names.values())
    return {name: old if back[old] == name else name for name, old in names.items()}


def weights_digest(module: nn.Module, as_published: bool = False) -> str:
    """Of the values in the order of their names, which only `as_published` keeps from changing."""
    state, weights = module.state_dict(), hashlib.sha256()
    if as_published and "" in (models := _models(module)):
        from transformers.core_model_loading import revert_weight_conversion

        state = revert_weight_conversion(models[""], state)
    for _, tensor in sorted(state.items()):
        weights.update(tensor.cpu().contiguous().numpy().tobytes())
    return weights.hexdigest()


def _renamed(network: nn.Module, names: Iterable[str], backwards: bool = False) -> dict[str, str]:
    found = {name: name for name in names}
    for prefix, model in _models(network).items():
        from transformers.conversion_mapping import get_model_conversion_mapping
        from transformers.core_model_loading import WeightRenaming, rename_source_key

        changes = get_model_conversion_mapping(model, add_legacy=False)
        rules: list[Any] = [rule for rule in changes if isinstance(rule, WeightRenaming)]
        if backwards:
            rules = [rule.reverse_transform() for rule in reversed(rules)]
        for name in found:
            if name.startswith(prefix):
                found[name] = prefix + rename_source_key(name.removeprefix(prefix), rules, [])[0]
    return found


def _models(network: nn.Module) -> dict[str, Any]:
    """The outermost transformers models in it, by the prefix of their weights' names."""
    if hasattr(network, "base_model_prefix"):
        return {"": network}
    return {
        f"{name}.{prefix}": model
        for name, child in network.named_children()
        for prefix, model in _models(child).items()
    }
