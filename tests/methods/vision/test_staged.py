from dataclasses import replace

import numpy as np
import pytest
import torch

from methods import Runtime
from methods.vision.config import COMPACT_ENCODER
from methods.vision.transforms import resize
from methods.vision.tuning import tuned_encoder
from metrics import InputError
from tests.support import make_method


@pytest.fixture
def settings(models):
    return COMPACT_ENCODER | {"encoder": models / "timm", "image_size": 64, "cpu_bf16": False}


@pytest.fixture
def build(settings):
    def call(**changes):
        config = make_method("kb_base", encoder_pretrained=True, **settings | changes).config
        return tuned_encoder(config, views=2)

    return call


def test_it_gives_what_the_whole_network_has_at_that_stage(build):
    plain = {"shift": 0, "centre_features": False, "grid": 0}
    whole, seen = build(last_layer="", **plain).eval(), []
    whole.backbone.layer3.register_forward_hook(lambda *call: seen.append(call[2]))
    whole(images := torch.rand(3, 2, 64, 64))
    patches = build(**plain).eval()(images)[:, :, 1:].flatten(0, 1)
    torch.testing.assert_close(patches, seen[0].flatten(2).transpose(1, 2), atol=1e-3, rtol=1e-2)


def test_cached_maps_give_the_tokens_of_the_images_and_follow_the_weights(build, task, tmp_path):
    encoder, runtime = build().eval(), Runtime(cache=tmp_path)
    studies = replace(task.validation, key="some")
    maps = encoder.cached_maps(studies, runtime)
    images = resize(torch.tensor(studies.images(slice(None))), 64)
    found = encoder(torch.tensor(maps[studies.views]))
    torch.testing.assert_close(found, encoder(images), atol=1e-3, rtol=1e-3)
    with torch.no_grad():
        next(encoder.backbone.layer3.parameters()).add_(1)
        encoder.cached_maps(studies, runtime)
        assert len(list(tmp_path.rglob("*.f16"))) == 1
        next(encoder.backbone.conv1.parameters()).add_(1)
        assert not np.array_equal(encoder.cached_maps(studies, runtime)[:], maps[:])


def test_training_crops_each_map_at_a_place_of_its_own(build):
    encoder, seen = build().train(), []
    encoder.backbone.layer3.register_forward_pre_hook(lambda _, given: seen.append(given[0]))
    rows, columns, channels = encoder.stem_shape
    places = torch.arange(rows * columns).view(rows, columns, 1).half()
    torch.manual_seed(0)
    for training in (True, False):
        encoder.train(training)(places.expand(50, 2, rows, columns, channels))
    corners = [set(each[:, 0, 0, 0].tolist()) for each in seen]
    assert corners == [{r * columns + c for r in range(3) for c in range(3)}, {columns + 1}]


def test_every_position_is_centred_and_a_lone_study_still_trains(build):
    encoder, images = build().train(), torch.rand(8, 2, 64, 64)
    images[:, 1] *= 0.2
    assert encoder(images).mean(0).abs().max() < 1e-3
    assert encoder(images[:1]).isfinite().all()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"last_layer": "layer9"}, "no such stage; name one of conv1"),
        ({"last_layer": "layer2"}, "comes before tune_from"),
        ({"last_layer": ""}, "shift needs last_layer"),
        ({"shift": 8}, "shift must be below 8"),
        ({"encoder": "builtin", "tune_from": "", "last_layer": "stages"}, "one after another"),
    ],
)
def test_what_cannot_be_staged_is_refused(build, changes, message):
    with pytest.raises(InputError, match=message):
        build(**changes)


@pytest.mark.slow
@pytest.mark.parametrize("jitter", [0, 1])
def test_a_saved_model_writes_the_same_reports(settings, task, tmp_path, jitter):
    changes = settings | {"encoder_pretrained": True, "epochs": 1, "jitter": jitter}
    method = make_method("kb_align", runtime=Runtime(cache=tmp_path), **changes)
    method.train(replace(task, studies=replace(task.studies, key="some")))
    assert bool(list(tmp_path.rglob("*.f16"))) == (not jitter)
    method.save(tmp_path)
    copy = make_method("kb_align", **changes)
    copy.load(tmp_path)
    assert copy.generate(task.validation) == method.generate(task.validation)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["kb_base", "consensus"])
def test_training_finds_the_stem_that_was_cached_before_it(settings, task, tmp_path, name):
    if name == "consensus":
        stages = {key: settings[key] for key in ("tune_from", "last_layer")}
        own = stages | {"tuned_encoder": settings["encoder"], "tuned_size": 64, "tuned_epochs": 1}
        own |= {"encoder": settings["encoder"], "encoder_pretrained": True}
    else:
        own = settings | {"encoder_pretrained": True, "epochs": 1, "crop": False, "flip": False}
    method = make_method(name, **own)
    method = type(method)(method.config, Runtime(cache=tmp_path))
    task = replace(task, studies=replace(task.studies, key="some"))
    method.warm_cache(task.studies)
    method.warm_cache(task.validation)
    warmed = set(tmp_path.rglob("*.f16"))
    method.train(task)
    assert warmed and set(tmp_path.rglob("*.f16")) == warmed
