import numpy as np
import pytest
import torch

from methods.neural.beam import beam_search
from methods.neural.layers import Dropout
from methods.neural.vocabulary import Vocabulary
from methods.vision.transforms import augment
from tests.methods.plain_search import plain_beam_search
from tests.support import make_method


@pytest.fixture(params=["dcl", "kb_align", "r2gen"])
def decoder(request, task):
    method = make_method(request.param)
    method.set_up(task)
    decoder = method.network.decoder.double().eval().requires_grad_(False)
    # Sharper and readier to stop, so that beams swap places and end at different steps.
    head = [m for m in decoder.head.modules() if isinstance(m, torch.nn.Linear)][-1]
    head.weight *= 3
    head.weight[0] *= 2
    head.bias[0] += 1
    return decoder


@pytest.fixture
def memory():
    return 3 * torch.randn(7, 5, 64, generator=torch.Generator().manual_seed(0)).double()


def test_cached_steps_equal_one_full_pass(decoder, memory):
    tokens = torch.randint(20, (7, 9), generator=torch.Generator().manual_seed(0))
    state = decoder.start(memory, 1, 9)
    stepped = torch.stack([decoder.step(column, state) for column in tokens.T], dim=1)
    torch.testing.assert_close(stepped, decoder(tokens, memory))


@pytest.mark.parametrize(
    ("beams", "shortest", "penalty"), [(1, 0, 0), (3, 0, 0), (3, 2, 1), (4, 0, 1.3)]
)
def test_search_equals_the_plain_uncached_one(decoder, memory, beams, shortest, penalty):
    found = beam_search(decoder, memory, beams, 10, shortest, penalty)
    assert found == [
        plain_beam_search(decoder, row, beams, 10, shortest, penalty) for row in memory
    ]
    assert len(set(map(tuple, found))) > 1


def test_reports_are_cut_as_r2gen_cuts_them():
    vocabulary = Vocabulary.of_words(["b a a", "b c"], min_count=2)
    table, lengths = vocabulary.encode(["a c", "a b a b"], 5)
    assert table.tolist() == [[0, 2, 1, 0, 0], [0, 2, 3, 2, 3]]
    assert lengths.tolist() == [4, 5]
    assert vocabulary.decode([2, 1, 3]) == "a <unk> b"


def test_dropout_drops_its_share_and_keeps_the_mean():
    torch.manual_seed(0)
    dropped = Dropout(0.3)(torch.ones(999, 101))
    assert dropped.unique().tolist() == pytest.approx([0, 1 / 0.7])
    assert dropped.mean() == pytest.approx(1, abs=0.01)
    assert Dropout(0.3).eval()(torch.ones(9)).eq(1).all()


def test_each_view_gets_its_own_crop_and_flip():
    torch.manual_seed(0)
    ramp = torch.arange(256, dtype=torch.uint8).expand(40, 2, 256, 256)
    rows = (augment(ramp, 224, crop=True, flip=True)[:, :, 0] * 255).round().numpy()
    steps = np.diff(rows)
    assert (abs(steps.sum(-1)) == 223).all()
    assert (steps[:, 0, 0] != steps[:, 1, 0]).any()
    assert len(np.unique(rows.min(-1))) > 20
