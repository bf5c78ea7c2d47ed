from copy import deepcopy

import pytest
import torch
from torch import nn

from methods.vision.winograd import Convolution, speed_up


@pytest.fixture
def plain():
    torch.manual_seed(0)
    return nn.Sequential(
        nn.Conv2d(3, 5, 3, stride=2, padding=1, bias=False),
        nn.Sequential(nn.Conv2d(5, 6, 3, padding=1, bias=False), nn.ReLU()),
        nn.Conv2d(6, 6, 3, padding=1),
        nn.Conv2d(6, 6, 3, padding=2, dilation=2, bias=False),
    )


def quick_copy(module):
    quick = deepcopy(module)
    speed_up(quick)
    return quick


@pytest.mark.parametrize("shape", [(14, 14), (16, 16), (16, 14), (20, 20)])
def test_values_and_gradients_are_those_of_torchs_convolution(plain, shape):
    images, found = torch.randn(3, 3, *shape, requires_grad=True), []
    for module in (plain, quick_copy(plain)):
        output = module(images)
        gradients = torch.autograd.grad(output.square().sum(), [images, *module.parameters()])
        found.append([output, *gradients])
    for expected, actual in zip(*found, strict=True):
        assert (expected - actual).norm() < 1e-5 * expected.norm()


def test_only_training_takes_the_quick_way(plain):
    quick, images = quick_copy(plain), torch.randn(2, 3, 16, 16)
    assert [name for name, each in quick.named_modules() if type(each) is Convolution] == ["1.0"]
    assert list(quick.state_dict()) == list(plain.state_dict())
    assert not torch.equal(quick(images), plain(images))
    assert torch.equal(quick.eval()(images), plain(images))
