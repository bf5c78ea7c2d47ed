import pytest
import torch

from methods.neural.search import beam_search
from methods.neural.vocabulary import BOUNDARY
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


@pytest.mark.slow
@pytest.mark.parametrize(
    ("beams", "shortest", "penalty"), [(1, 0, 0), (3, 0, 0), (3, 2, 1), (4, 0, 1.3)]
)
def test_search_equals_the_plain_uncached_one(decoder, memory, beams, shortest, penalty):
    found = beam_search(decoder, memory, beams, 10, shortest, penalty)
    assert found == [
        plain_beam_search(decoder, row, beams, 10, shortest, penalty) for row in memory
    ]
    assert len(set(map(tuple, found))) > 1


def test_min_share_sets_the_least_length_by_the_training_reports(task):
    method = make_method("kb_base", min_share=0.5)
    method.set_up(task)
    with torch.no_grad():
        method.network.decoder.head.bias[BOUNDARY] = 100  # so that it ends as soon as it may
    half = round(sum(len(report.split()) for report in task.reports) / len(task.reports) / 2)
    assert {len(each.report.split()) for each in method.generate(task.validation)} == {half}


@pytest.mark.parametrize(
    ("selection", "is_shared"),
    [({"select": "last"}, True), ({"select": "last", "min_distinct": 5}, False), ({}, False)],
)
def test_another_search_shares_the_weights_only_if_it_picks_no_epoch(selection, is_shared):
    one, other = (make_method("kb_base", beam_size=n, **selection).config for n in (1, 3))
    assert one.identity() != other.identity()
    assert (one.identity(training_only=True) == other.identity(training_only=True)) == is_shared
