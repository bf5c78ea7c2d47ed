import numpy as np
import pytest
import torch

from bench.runs.experiment import assign_settings, configure, settings_table
from methods.models.recurrent.decoder import LSTM
from methods.models.recurrent.show_attend_tell import coverage_penalty
from methods.neural.search import beam_search
from methods.registry import find
from metrics import InputError
from tests.methods.plain_search import plain_beam_search
from tests.support import make_method

NAMES = ["show_tell", "show_attend_tell", "adaptive_attention", "top_down"]


def built(name, task):
    method = make_method(name, width=16)
    method.set_up(task)
    return method.network.decoder.double().eval().requires_grad_(False)


@pytest.fixture
def patches():
    return 3 * torch.randn(4, 5, 16, generator=torch.Generator().manual_seed(0)).double()


@pytest.fixture
def tokens():
    return torch.randint(20, (4, 6), generator=torch.Generator().manual_seed(0))


def with_the_same_mean(patches):
    return 2 * patches.mean(1, keepdim=True) - patches


def test_a_step_is_torchs_and_keeps_its_cell_in_fp32():
    ours, theirs = LSTM(3, 4), torch.nn.LSTMCell(3, 4)
    keep, write, show, proposal = torch.arange(16).chunk(4)
    order = torch.cat([write, keep, proposal, show])
    weight, bias = ours.gates.weight[order], ours.gates.bias[order]
    weights = {"weight_ih": weight[:, :3], "weight_hh": weight[:, 3:]}
    theirs.load_state_dict(weights | {"bias_ih": bias, "bias_hh": 0 * bias})
    x, hidden, cell = torch.randn(2, 11).split([3, 4, 4], 1)
    torch.testing.assert_close(ours(x, hidden, cell), theirs(x, (hidden, cell)))
    with torch.autocast("cpu", torch.bfloat16):
        assert ours(x, hidden, cell)[1].dtype == torch.float32


def test_the_head_starts_at_the_words_frequencies(task):
    method = make_method("top_down", max_length=200)
    method.set_up(task)
    words = " ".join(task.reports).split()
    stop, the = method.vocabulary.encode([". the"], 4)[0][0, 1:3]
    bias = method.network.decoder.head.bias.detach()
    expected = (words.count(".") + 1) / (words.count("the") + 1)
    assert float((bias[stop] - bias[the]).exp()) == pytest.approx(expected)


@pytest.mark.parametrize("name", NAMES)
def test_every_state_survives_a_beams_reordering(name, task, patches):
    decoder = built(name, task)
    for weight in decoder.parameters():  # so that the past matters, and beams swap places
        weight *= 3
    decoder.head.bias.zero_()[0] = 3  # so that studies end at different steps
    found = beam_search(decoder, patches, 3, 8, 2, 1)
    assert found == [plain_beam_search(decoder, row, 3, 8, 2, 1) for row in patches]
    assert len(set(map(tuple, found))) > 1


@pytest.mark.parametrize("name", NAMES)
def test_a_study_may_have_several_texts(name, task, patches, tokens):
    decoder = built(name, task)
    expected = decoder(tokens, patches[:2].repeat_interleave(2, 0))
    torch.testing.assert_close(decoder(tokens, patches[:2]), expected)


@pytest.mark.parametrize("name", NAMES)
def test_show_tell_alone_sees_only_the_mean_patch(name, task, patches, tokens):
    decoder = built(name, task)
    logits = decoder(tokens, patches)
    torch.testing.assert_close(decoder(tokens, patches.flip(1)), logits)
    assert not torch.allclose(decoder(tokens, patches.flip(0)), logits)
    is_same = torch.allclose(decoder(tokens, with_the_same_mean(patches)), logits)
    assert is_same == (name == "show_tell")


def test_attention_sums_to_one_and_moves_between_steps(task, patches, tokens):
    _, (*_, weights) = built("show_attend_tell", task).unrolled(tokens, patches)
    torch.testing.assert_close(weights.sum(-1), torch.ones(4, 6).double())
    assert (weights.diff(dim=1).abs().amax(-1) > 1e-5).all()


def test_the_coverage_penalty_has_the_gradient_of_the_papers():
    logits = torch.randn(2, 6, 3).double().requires_grad_()
    real = torch.arange(6) < torch.tensor([[6], [2]])
    printed = (1 - (logits.softmax(-1) * real[..., None]).sum(1)).square().sum() / 8
    ours = coverage_penalty(logits.softmax(-1), real)
    torch.testing.assert_close(*(torch.autograd.grad(each, logits) for each in (ours, printed)))


def test_the_coverage_penalty_is_part_of_the_loss(task):
    method = make_method("show_attend_tell", coverage_weight=1e3, max_length=6)
    batch = method.set_up(task).batch(np.arange(2))
    found = {name: loss.item() for name, loss in method.network(batch).items()}
    assert found["loss"] == pytest.approx(found["generation"] + 1e3 * found["coverage"])
    assert found["loss"] > found["generation"]


def test_a_sentinel_with_all_the_weight_shuts_the_patches_out(task, patches, tokens):
    decoder = built("adaptive_attention", task)
    cell = decoder.cell
    cell.attention.score.weight.fill_(100)
    cell.sentinel_key.bias.fill_(100)
    cell.attention.key.bias.fill_(-100)
    # The mean is also the LSTM's input, so it is held fixed.
    torch.testing.assert_close(
        *(decoder(tokens, v) for v in (patches, with_the_same_mean(patches)))
    )


def test_show_attend_tell_adds_extra_losses_as_other_networks_do(task):
    method = make_method("show_attend_tell")
    batch = method.set_up(task).batch(np.arange(4), training=False)
    network = method.network.eval()
    plain = network(batch)["loss"].item()
    network.extra_losses = lambda features, batch: {"mine": features.new_tensor(2.0)}
    losses = network(batch)
    assert (losses["mine"].item(), losses["loss"].item()) == (2, pytest.approx(plain + 2))


@pytest.mark.parametrize("name", [*NAMES, "cmcl"])
def test_the_transformers_settings_are_not_offered(name):
    entry = find(name)
    both = assign_settings([entry, find("dcl")], {"heads": 2, "width": 30})
    assert both == {name: {"width": 30}, "dcl": {"heads": 2, "width": 30}}
    assert configure(entry, "tiny", "phantom", both[name]).overrides == {"width": 30}
    assert "heads" not in [row["Setting"] for row in settings_table(entry, "phantom")]
    with pytest.raises(InputError, match=f"{name} has no use for the setting heads"):
        assign_settings([entry], {"heads": 2})
    with pytest.raises(InputError, match="no use for the setting decoder_layers"):
        configure(entry, "tiny", "phantom", {"decoder_layers": 1})
