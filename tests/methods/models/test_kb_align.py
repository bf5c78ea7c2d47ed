from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from methods.models.kb_align import (
    KBAlignConfig,
    KnowledgeBase,
    effective_rank,
    margin,
    triplet_loss,
)
from tests.support import make_method

NARROW = KBAlignConfig(width=64, attention_dropout=0.0)


def labels(*positives):
    return torch.tensor([[float(i in each) for i in range(14)] for each in positives])


def row_lengths(literal):
    torch.manual_seed(0)
    rule = "literal" if literal else "persistent"
    knowledge = KnowledgeBase(replace(NARROW, kb_size=6, kb_rate=0.05, kb_memory=rule))
    for _ in range(300):
        knowledge.write(3 + 10 * torch.randn(4, 5, 64), torch.ones(4, 5, dtype=torch.bool))
    return knowledge.state.norm(dim=1)


def test_persistent_rows_stay_bounded_and_literal_ones_do_not():
    assert 1 < row_lengths(literal=False).max() <= 8 + 1e-4
    assert row_lengths(literal=True).min() > 100


@pytest.mark.parametrize("memory", ["persistent", "literal"])
def test_every_weight_gets_a_gradient_and_training_writes(task, memory):
    method = make_method("kb_align", kb_memory=memory)
    batch, network = method.set_up(task).batch(np.arange(8)), method.network
    before = network.knowledge.state.clone()
    network(batch)["loss"].backward()
    assert [name for name, p in network.named_parameters() if p.grad is None] == []
    assert network.knowledge.update.value.weight.grad.abs().sum() > 0
    assert not torch.equal(network.knowledge.state, before)
    assert not network.knowledge.state.requires_grad


def test_the_generator_cannot_tell_which_report_is_its_own(task):
    method = make_method("kb_align", kb_rate=1)
    batch = method.set_up(task).batch(np.arange(8))

    def logits(order, padding=0):
        network = deepcopy(method.network).eval()
        tokens, mask = (F.pad(part[order], (0, padding)) for part in (batch.tokens, batch.mask))
        reports = network.report_encoder(network.words(tokens), mask[:, None])
        memory = network.memory(
            *network.encode_images(batch.images), network.knowledge.write(reports, mask)
        )
        return network.decoder(batch.tokens, memory)

    same = logits(torch.arange(8))
    torch.testing.assert_close(logits(torch.arange(8).roll(3)), same)
    torch.testing.assert_close(logits(torch.arange(8), padding=9), same)
    assert not torch.allclose(logits(torch.zeros(8).long()), same, atol=1e-5)


def test_margins():
    ones = labels({0}, {0, 1}, {0, 1}, {0}, range(9))
    others = labels({1}, {0}, {0, 2}, {0}, set())
    assert margin(ones, others, jaccard=False).tolist() == pytest.approx([0.5, 0.5, 0.5, 0, 9 / 14])
    assert margin(ones, others, jaccard=True).tolist() == pytest.approx([1, 0.5, 2 / 3, 0, 1])


def test_the_triplet_loss():
    vectors, different = torch.eye(2), labels({0}, {1})
    assert triplet_loss(vectors, 7 * vectors, different, False) == 0
    assert triplet_loss(vectors, vectors.flip(0), different, False) == 3
    assert triplet_loss(vectors[:1], -vectors[:1], different[:1], False) == 0


def test_the_label_loss_penalises_a_false_positive(task):
    method = make_method("kb_align")
    batch, head = method.set_up(task).batch(np.arange(1)), method.network.label_head
    with torch.no_grad():
        head.weight.zero_()
        head.bias.copy_(20 * batch.labels[0] - 10)
        right = method.network(batch)["label"]
        head.bias[batch.labels[0].argmin()] = 10
        losses = method.network(batch)
    assert losses["label"] - right == pytest.approx(10 / 14, abs=1e-3)
    assert losses["loss"] == pytest.approx(
        losses["generation"] + 0.1 * losses["textual"] + 0.1 * losses["label"]
    )


@pytest.mark.parametrize("loss", ["textual", "label"])
@pytest.mark.parametrize("projections", [1, 2])
def test_alignment_reaches_the_generator_only_with_one_projection(task, loss, projections):
    method = make_method("kb_align", projections=projections, freeze_encoder=True)
    batch, network = method.set_up(task).batch(np.arange(8)), method.network
    network(batch)[loss].backward()
    assert (network.visual[0].weight.grad is not None) == (projections == 1)


def test_effective_rank():
    assert effective_rank(3 * torch.eye(5, 8)) == pytest.approx(5)
    assert effective_rank(torch.ones(5, 8)) == pytest.approx(1, abs=1e-3)
    assert effective_rank(torch.zeros(5, 8)) == 0


@pytest.mark.parametrize("slots", ["alike", "distinct", "competing"])
def test_slots_store_different_things_unless_left_alike(task, slots):
    method = make_method("kb_align", kb_slots=slots)
    batches = method.set_up(task).in_order(8)
    with torch.no_grad():  # training grows the part of an update that all slots share
        method.network.knowledge.update.output.bias.normal_(std=10)
        for batch in batches:
            cosine = method.network(batch)["kb_row_cosine"]
    assert 0.98 < cosine < 1.01 if slots == "alike" else abs(cosine) < 0.1
    rank = method.describe()["kb_rank"]
    assert rank < 2 if slots == "alike" else rank > 15


def test_a_single_slot_is_still_written():
    knowledge = KnowledgeBase(replace(NARROW, kb_size=1, kb_rate=1.0, kb_slots="distinct"))
    state = knowledge.write(torch.randn(4, 5, 64), torch.ones(4, 5, dtype=torch.bool))
    assert state.norm().item() == pytest.approx(8, abs=0.1)


@pytest.mark.parametrize("slots", ["alike", "distinct"])
def test_weight_decay_spares_the_weights_that_keep_slots_apart(task, slots):
    method = make_method("kb_align", kb_slots=slots, epochs=1, weight_decay=50.0)
    method.set_up(task)
    before = method.network.knowledge.update.query.weight.norm()
    method.train(task)
    kept = method.network.knowledge.update.query.weight.norm() / before
    assert (kept > 0.995) == (slots == "distinct")
