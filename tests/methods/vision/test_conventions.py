"""Each encoder's own normalisation and layout."""

import json
import shutil

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from methods import Runtime
from methods.vision import encoders
from methods.vision.encoders import Conventions, ImageEncoder, pool_by_slices
from methods.vision.features import FrozenFeatures
from tests.methods.test_format_1 import STORED
from tests.support import make_method

IMAGENET = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}


def vit_with(models, folder, preprocessor, file="preprocessor_config.json"):
    shutil.copytree(models / "vit", folder, ignore=shutil.ignore_patterns("preprocessor*"))
    (folder / file).write_text(json.dumps(preprocessor))
    return str(folder)


def seen_by_backbone(encoder, images):
    seen = []
    with encoder.backbone.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0])):
        encoder(images)
    return seen[0]


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        {},
        IMAGENET,
        {"do_normalize": False},
        {"image_mean": 0.4, "image_std": 0.3},
        {"do_rescale": False, "image_mean": [120, 110, 100], "image_std": [50, 60, 70]},
        {"rescale_factor": 1 / 127.5},
    ],
)
def test_a_bare_model_sees_what_its_own_processor_would_give_it(models, tmp_path, options):
    from transformers import ViTImageProcessor

    processor = ViTImageProcessor(do_resize=False, **options)
    folder = vit_with(models, tmp_path / "vit", json.loads(processor.to_json_string()))
    pixels = torch.randint(256, (1, 64, 64), dtype=torch.uint8)
    expected = processor(pixels.expand(3, -1, -1), return_tensors="pt")["pixel_values"]
    found = seen_by_backbone(ImageEncoder(folder, True, 64, 0), pixels / 255)
    torch.testing.assert_close(found, expected, atol=1e-5, rtol=1e-5)


def test_the_normalisation_may_stand_in_a_processors_file(models, tmp_path):
    nested = {"image_processor": {"image_mean": [0.1] * 3, "image_std": [0.2] * 3}}
    folder = vit_with(models, tmp_path / "vit", nested, "processor_config.json")
    assert ImageEncoder(folder, True, 64, 0).conventions == Conventions((0.1,) * 3, (0.2,) * 3)


def test_a_timm_model_gets_the_normalisation_of_its_weights():
    encoder = ImageEncoder("timm/test_vit.r160_in1k", False, 160, 0)
    assert encoder.mean.flatten().tolist() == encoder.deviation.flatten().tolist() == [0.5] * 3


def test_timms_swin_is_read_channels_last():
    encoder, images = ImageEncoder(str(STORED / "swin"), True, 16, 0).eval(), torch.rand(2, 16, 16)
    assert (encoder.tokens, encoder.width) == (17, 8)
    pooled = encoder.backbone((images[:, None] - encoder.mean) / encoder.deviation)
    torch.testing.assert_close(encoder(images)[:, 0], pooled)


def test_transformers_swin_gives_its_own_pooled_output(tmp_path):
    import transformers

    config = transformers.SwinConfig(
        image_size=32, embed_dim=6, depths=[1, 1], num_heads=[1, 1], window_size=4
    )
    swin, images = transformers.SwinModel(config).eval(), torch.rand(2, 32, 32)
    swin.save_pretrained(tmp_path)
    encoder = ImageEncoder(str(tmp_path), True, 32, 0).eval()
    assert (encoder.tokens, encoder.width) == (17, 12)
    expected = swin((images[:, None] - encoder.mean) / encoder.deviation).pooler_output
    torch.testing.assert_close(encoder(images)[:, 0], expected)


def test_an_undeclared_channels_last_map_is_known_by_its_shape(tmp_path, monkeypatch):
    class ChannelsLast(torch.nn.Conv2d):
        def forward(self, images):
            return super().forward(images).permute(0, 2, 3, 1)

    monkeypatch.setattr(encoders, "load_backbone", lambda *_: ChannelsLast(3, 10, 4, 4))
    encoder = ImageEncoder(str(tmp_path), True, 16, 2)
    assert (encoder.tokens, encoder.width) == (5, 10)


@pytest.mark.parametrize(("side", "grid"), [(7, 2), (14, 3), (16, 2), (7, 6)])
def test_pooling_by_slices_is_adaptive_pooling(side, grid):
    patches = torch.randn(2, 3, side, side)
    torch.testing.assert_close(pool_by_slices(patches, grid), F.adaptive_avg_pool2d(patches, grid))


def test_features_are_cached_by_normalisation(models, task, tmp_path):
    def features(encoder):
        config = make_method("nearest", encoder=encoder, encoder_pretrained=True).config
        return FrozenFeatures(config, Runtime(cache=tmp_path)).of(task.validation)[:]

    other = vit_with(models, tmp_path / "vit", IMAGENET)
    assert not np.array_equal(features(models / "vit"), features(other))


@pytest.mark.parametrize("name", ["kb_base", "nearest"])
def test_a_model_keeps_the_normalisation_that_it_was_trained_with(models, task, tmp_path, name):
    folder = shutil.copytree(models / "vit", tmp_path / "vit")
    changes = {"encoder": folder} | ({"epochs": 1, "max_length": 5} if name == "kb_base" else {})
    method = make_method(name, **changes)
    method.train(task)
    method.save(tmp_path)
    (folder / "preprocessor_config.json").unlink()
    copy = make_method(name, **changes)
    copy.load(tmp_path)
    encoder = (copy.frozen or copy.network).encoder
    assert encoder.mean.flatten().tolist() == [0.5] * 3
