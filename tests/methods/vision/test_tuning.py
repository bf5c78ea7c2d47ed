import numpy as np
import pytest
import torch

from methods import Studies
from methods.vision import tuning
from methods.vision.frontal import chosen_views
from methods.vision.transforms import jitter
from metrics import InputError
from tests.support import make_method


def encoder(**changes):
    config = make_method("kb_base", **changes).config
    return tuning.tuned_encoder(config)


def test_the_layers_before_tune_from_keep_their_weights_and_statistics():
    module = encoder(tune_from="stages.3").train()
    before = {name: value.clone() for name, value in module.state_dict().items()}
    module(torch.rand(4, 1, 64, 64))[:, :, 1].square().sum().backward()
    torch.optim.SGD(module.parameters(), 0.1).step()
    changed = {n for n, value in module.state_dict().items() if not torch.equal(value, before[n])}
    assert {name.split(".")[2] for name in changed} == {"3", "4", "6", "7", "9"}


def test_an_unknown_layer_is_refused_with_those_that_exist():
    with pytest.raises(InputError, match=r"tune_from=layer2: builtin has no such layer.*stages"):
        encoder(tune_from="layer2")


def test_bf16_is_for_training_alone(monkeypatch):
    monkeypatch.setattr(tuning, "cpu_has_bf16", lambda: True)
    module, kinds = encoder(cpu_bf16=True), []
    module.backbone.stages[0].register_forward_hook(lambda *values: kinds.append(values[2].dtype))
    for training in (True, False):
        assert module.train(training)(torch.rand(2, 1, 64, 64)).dtype == torch.float32
    assert kinds == [torch.bfloat16, torch.float32]


@pytest.mark.parametrize("off_centre", [0, 4])
def test_the_frontal_view_is_found_in_either_place(off_centre):
    frontal, lateral = np.full((2, 64, 64), 150, np.uint8)
    frontal[12:52, 12:28] = frontal[12:52, 36:52] = 40  # two lungs
    frontal[36:52, 32:42] = 150  # the heart, which lies to one side
    lateral[12:52, 12:40] = 40
    lateral[:, 44:50] = 220  # the spine
    pixels = np.stack([np.roll(frontal, off_centre, axis=1), lateral])
    studies = Studies(pixels, np.array([[0, 1], [1, 0]]))
    assert chosen_views(studies, "frontal").views.tolist() == [[0], [0]]
    assert chosen_views(studies, "frontal_first").views.tolist() == [[0, 1], [0, 1]]


def test_a_blank_study_keeps_its_first_view():
    blank = Studies(np.zeros((2, 64, 64), np.uint8), np.array([[1, 0]]))
    assert chosen_views(blank, "frontal").views.tolist() == [[1]]


def test_jitter_moves_each_image_in_its_own_way_and_never_mirrors_it():
    torch.manual_seed(0)
    images = torch.zeros(50, 1, 64, 64)
    images[..., 24:40, 12:20] = 1
    moved = jitter(images, 1.0)[:, 0] > 0.5
    centres = (moved.sum(1) * torch.arange(64)).sum(1) / moved.sum((1, 2))
    assert centres.std() > 1
    assert (abs(centres - 15.5) < 5).all()
    torch.testing.assert_close(jitter(images, 0.0), images)
