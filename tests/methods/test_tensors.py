"""Stored weights: their files' modes, and their names under other releases of transformers."""

import json
import os
import sys
from dataclasses import replace

import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file
from torch import nn

from methods.tensors import load_weights, save_tensors, save_weights, weights_digest
from methods.training.checkpoint import Checkpoints, Position
from methods.training.step import make_optimizer
from methods.vision.encoders import ImageEncoder
from methods.vision.features import FrozenFeatures
from metrics import InputError
from metrics.base.storage import digest
from tests.methods.training.test_trainer import CONFIG
from tests.support import make_method


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no umask")
@pytest.mark.parametrize("umask", [0o002, 0o027])
def test_a_file_of_weights_follows_the_umask(tmp_path, umask):
    before = os.umask(umask)
    try:
        save_tensors(tmp_path / "weights", {"a": torch.zeros(1)})
    finally:
        os.umask(before)
    assert (tmp_path / "weights").stat().st_mode & 0o777 == 0o666 & ~umask


@pytest.mark.parametrize("name", ["vit", "dinov2"])
def test_weights_are_stored_as_published_and_load_under_either_name(models, tmp_path, name):
    encoder, file = ImageEncoder(str(models / name), True, 64, 0), tmp_path / "weights"
    save_weights(file, encoder)
    assert "backbone.encoder.layer.0.attention.attention.query.weight" in load_file(file)
    for _ in range(2):
        copy = ImageEncoder(str(models / name), False, 64, 0)
        load_weights(file, copy)
        torch.testing.assert_close(copy.state_dict(), encoder.state_dict(), rtol=0, atol=0)
        save_tensors(file, encoder.state_dict())
    save_tensors(file, {"backbone.other": torch.zeros(1)})
    with pytest.raises(InputError, match=r"layers that transformers \d"):
        load_weights(file, copy)


def test_a_frozen_encoder_is_known_under_either_name(models, tmp_path):
    published, holder = load_file(models / "dinov2" / "model.safetensors"), nn.Module()
    holder.state_dict = lambda: published
    method = make_method("nearest", encoder=models / "dinov2", encoder_pretrained=True)
    stored = method.frozen.save(tmp_path)
    assert stored["frozen_encoder"] == digest(weights_digest(holder), 64, 0)
    stored["frozen_encoder"] = digest(weights_digest(method.frozen.encoder), 64, 0)
    loaded = FrozenFeatures.load(tmp_path, stored, method.config, method.runtime)
    assert loaded.key == method.frozen.key


def stepped(folder, **widths):
    """A checkpoint of layers in this order, each with a gradient of its own."""
    module = nn.Sequential()
    for name, width in widths.items():
        module.add_module(name, nn.Linear(width, 1, bias=False))
    optimizer = make_optimizer(module, replace(CONFIG, learning_rate=0))
    sum(ord(name) * layer.weight.sum() for name, layer in module.named_children()).backward()
    return module, optimizer, Checkpoints(folder, module)


def test_the_optimisers_averages_follow_weights_that_change_places(tmp_path):
    module, optimizer, checkpoints = stepped(tmp_path, a=2, b=2)
    optimizer.step()
    checkpoints.save(optimizer, Position())
    other, resumed, checkpoints = stepped(tmp_path, b=2, a=2)
    checkpoints.resume(resumed)
    torch.testing.assert_close(resumed.state[other.a.weight], optimizer.state[module.a.weight])


def test_averages_in_an_unknown_order_start_again_with_a_warning(tmp_path, caplog):
    module, optimizer, checkpoints = stepped(tmp_path, a=2, b=3)
    optimizer.step()
    checkpoints.save(optimizer, Position(step=5))
    with safe_open(checkpoints.last, "pt") as file:
        position = file.metadata()["position"]
    tensors = load_file(checkpoints.last)
    checkpoints._write(checkpoints.last, tensors, position=position, order=json.dumps([]))
    other, resumed, checkpoints = stepped(tmp_path, b=3, a=2)
    assert checkpoints.resume(resumed).step == 5
    assert torch.equal(other.a.weight, module.a.weight)
    assert not resumed.state
    assert "averages start again" in caplog.text
