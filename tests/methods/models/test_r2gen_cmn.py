import numpy as np
import pytest
import torch

from methods.models.r2gen_cmn import CrossModalMemory
from metrics import InputError
from tests.support import make_method


@pytest.fixture
def method():
    return make_method("r2gen_cmn", max_length=6)


def test_exactly_the_32_best_slots_answer_each_head_of_a_query(method):
    memory, x = CrossModalMemory(method.config), torch.randn(2, 3, 64)
    keys = memory.project(memory.slots).keys
    weights = memory.weights(x, keys)[0]
    assert (weights > 0).sum(-1).tolist() == [[32] * 6] * 4
    scores = memory.query(x).view(6, 4, 16).transpose(0, 1) @ keys[0].mT / 4
    least = scores.sort(descending=True).values[..., 31:32]
    torch.testing.assert_close(weights, scores.masked_fill(scores < least, -torch.inf).softmax(-1))


def test_patches_and_words_share_the_slots(method, task):
    batch, network = method.set_up(task).batch(np.arange(2)), method.network
    (memory,) = (each for each in network.modules() if isinstance(each, CrossModalMemory))
    patches = network.encode(batch.images).memory
    for side in (patches, network.decoder(batch.tokens, patches.detach())):
        assert torch.autograd.grad(side[..., 0].sum(), memory.slots)[0].any()


def test_more_slots_cannot_answer_than_there_are():
    with pytest.raises(InputError, match="at most shared_slots=8"):
        make_method("r2gen_cmn", shared_slots=8)
