from dataclasses import replace

import numpy as np
import pytest
import torch

from methods.models.m2tr import M2TRConfig, MemoryAttention, MeshedAttention, concepts
from methods.neural.search import beam_search
from tests.support import make_method

NARROW = M2TRConfig(width=16, heads=2, attention_dropout=0.0, encoder_layers=2, memory_slots=5)


def test_concepts_have_their_negation_and_attributes():
    report = "small left effusion . no pneumothorax . possible pneumonia . no pneumothorax ."
    assert concepts(report) == "pleural_effusion mild left no_pneumothorax possible_pneumonia"
    assert concepts("the trachea is midline .") == ""


def test_changing_a_concept_changes_the_report(task):
    written = {"left": "left effusion .", "right": "right effusion .", "none": "no effusion ."}
    reports = [*written.values()] * len(task.reports)
    task = replace(task, reports=reports[: len(task.reports)])
    quick = {"epochs": 10, "batch_size": 8, "warmup_steps": 2, "max_length": 6, "max_concepts": 5}
    method = make_method("m2tr", freeze_encoder=True, select="last", **quick)
    method.train(task)
    table, _ = method.concepts.encode([concepts(text) for text in written.values()], 5)
    with torch.no_grad():
        memory = method.network.eval().read(torch.tensor(table[:, 1:]).long())
        found = beam_search(method.network.decoder, memory, 3, 6)
    assert [method.vocabulary.decode(ids) for ids in found] == [*written.values()]
    for prediction in method.generate(task.studies):
        said = [word.replace("_", " ") for word in concepts(prediction.report).split()]
        assert prediction.evidence == {"concepts": said}


def test_the_report_is_written_from_the_concepts_alone(task):
    method = make_method("m2tr")
    batch, network = method.set_up(task).batch(np.arange(4)), method.network
    losses = network(batch)
    losses["generation"].backward(retain_graph=True)
    assert all(weight.grad is None for weight in network.encoder.parameters())
    losses["concepts"].backward()
    assert all(weight.grad is not None for weight in network.parameters())


def test_memory_slots_are_attended_to():
    attention, x = MemoryAttention(NARROW), torch.randn(3, 4, 16)
    assert attention.project(x).keys.shape[2] == 4 + 5
    attention(x, x).sum().backward()
    assert attention.slots.grad.abs().sum(-1).all()


@pytest.mark.parametrize("shut", [0, 1])
def test_each_encoder_layer_is_read_through_its_own_gate(shut):
    attention = MeshedAttention(NARROW)
    torch.nn.init.constant_(attention.gates[shut].bias, -1e4)
    layers = torch.randn(3, 2, 4, 16, requires_grad=True)
    attention(torch.randn(3, 5, 16), layers.flatten(1, 2)).sum().backward()
    assert [bool(layers.grad[:, layer].any()) for layer in (0, 1)] == [shut != 0, shut != 1]
