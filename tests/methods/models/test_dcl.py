from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from methods.models.dcl.contrastive import (
    Contrast,
    Queue,
    RetrievalQueue,
    contrastive_targets,
    draw_negatives,
    update_momentum,
)
from methods.models.dcl.graph import EMPTY, RELATIONS
from methods.models.dcl.method import precision
from tests.support import make_method


def filled(task, **changes):
    """A DCL whose retrieval queue has seen the training split."""
    method = make_method("dcl", **changes)
    data = method.set_up(task)
    for batch in data.in_order(8):
        method.network(batch)
    return method, data


def test_retrieved_triplets_change_the_memory_and_the_reports(task):
    method, data = filled(task, max_length=20)
    method.network.eval()
    method.explain = lambda evidence: None
    images = data.batch(np.arange(8)).images
    before, reports = method.network.encode(images), method.generate(task.studies)
    assert (before.evidence["entities"][:, 28] != EMPTY).all()

    triplets = method.network.retrieval.triplets
    triplets[..., 0], triplets[..., 2] = torch.arange(30) % 2 + 28, 3
    after = method.network.encode(images)
    assert ((before.memory - after.memory).abs().amax((1, 2)) > 1e-3).all()
    assert [p.report for p in method.generate(task.studies)] != [p.report for p in reports]


def test_no_training_sample_retrieves_its_own_study(task, monkeypatch):
    pairs = [str(row // 2) for row in range(len(task.ids))]  # two images to a study, as in MIMIC
    method, data = filled(replace(task, study_ids=pairs), retrieved=19)
    search, found = method.network.retrieval.search, []
    monkeypatch.setattr(
        method.network.retrieval, "search", lambda *a: found.append(search(*a)) or found[-1]
    )
    method.network(data.batch(np.arange(len(pairs))))
    for row, retrieved in enumerate(found[0][0].tolist()):
        assert {other // 2 for other in retrieved} == set(range(20)) - {row // 2}


def test_retrieval_skips_unfilled_slots_and_breaks_ties_by_index():
    queue, query = RetrievalQueue(6, 2, 1), torch.tensor([[1.0, 0]])
    assert queue.search(query, 3, None)[1].eq(EMPTY).all()
    rows = torch.tensor([5, 4])
    queue.push(-query.expand(2, 2), rows, rows, torch.ones(2, 1, 3).int())
    found, triplets = queue.search(query, 3, None)
    assert found.tolist() == [[5, 4, EMPTY]]
    assert triplets[0, :, 0].tolist() == [1, 1, EMPTY]


def test_rebuilding_the_queue_covers_all_of_training(task):
    method = make_method("dcl", queue_size=8, rebuild_queue=True, epochs=1)
    method.train(task)
    assert sorted(method.network.retrieval.rows.tolist()) == list(range(len(task.ids)))


def test_queues_wrap_when_the_batch_does_not_divide_them():
    queue = Queue(5, 1)
    for start in (0, 3, 6):
        queue.push(torch.arange(start, start + 3.0)[:, None])
    assert queue.vectors[:, 0].tolist() == [5, 6, 7, 8, 4]
    queue.push(torch.arange(10, 17.0)[:, None])
    assert sorted(queue.vectors[:, 0].tolist()) == [12, 13, 14, 15, 16]


def test_contrastive_targets_sum_to_one_and_favour_the_partner():
    targets = contrastive_targets(5 * torch.randn(4, 11), torch.arange(4), 0.4)
    torch.testing.assert_close(targets.sum(1), torch.ones(4))
    assert (targets.diagonal() >= 0.6).all()


def test_the_contrastive_loss_prefers_true_pairs_and_enqueues_afterwards():
    torch.manual_seed(0)
    vectors = F.normalize(torch.randn(4, 32))
    contrast = Contrast(8, 32, 0.07, 0.0)
    assert contrast(vectors, vectors, vectors, vectors)[0] < 0.01  # ln 2 if enqueued first
    assert torch.equal(contrast.images.vectors[:4], vectors)
    wrong = vectors.roll(1, 0)
    assert Contrast(8, 32, 0.07, 0.0)(vectors, wrong, vectors, wrong)[0] > 5


def test_a_hard_negative_is_never_the_partner_and_is_usually_the_likest():
    torch.manual_seed(0)
    logits = torch.tensor([[9.0, 8, 0], [0, 99, 0], [8, 0, 9]])
    draws = torch.stack([draw_negatives(logits, torch.arange(3)) for _ in range(300)])
    assert (draws != torch.arange(3)).all()
    assert (draws[:, 0] == 1).float().mean() > 0.95
    assert set(draws[:, 1].tolist()) == {0, 2}


def test_momentum_copies_trail_their_originals():
    copy, online = torch.nn.Linear(1, 1), torch.nn.Linear(1, 1)
    expected = 0.995 * copy.weight + 0.005 * online.weight
    update_momentum(copy, online, 0.995)
    torch.testing.assert_close(copy.weight, expected)


@pytest.mark.parametrize("after_graph", [False, True])
def test_every_trainable_weight_gets_a_gradient(task, after_graph):
    method, data = filled(task, contrast_after_graph=after_graph)
    losses = method.network(data.batch(np.arange(8)))
    assert losses["loss"].item() == pytest.approx(
        sum(losses[name].item() for name in ("generation", "irc", "irm"))
    )
    losses["loss"].backward()
    for name, parameter in method.network.named_parameters():
        assert (parameter.grad is None) == name.startswith("momentum."), name


def test_a_batch_of_one_skips_matching(task):
    method, data = filled(task)
    assert set(method.network(data.batch(np.arange(1)))) == {"loss", "generation", "irc"}


def test_a_patients_other_studies_can_be_excluded_too(task, monkeypatch):
    patients = [str(row // 4) for row in range(len(task.ids))]
    method, data = filled(replace(task, patients=patients), retrieved=9, exclude="patient")
    search, found = method.network.retrieval.search, []
    monkeypatch.setattr(
        method.network.retrieval, "search", lambda *a: found.append(search(*a)) or found[-1]
    )
    method.network(data.batch(np.arange(len(patients))))
    for row, retrieved in enumerate(found[0][0].tolist()):
        assert {other // 4 for other in retrieved} == set(range(10)) - {row // 4}


def test_the_losses_are_weighted(task):
    method = make_method("dcl", irc_weight=0.1, irm_weight=0.5)
    batch = method.set_up(task).batch(np.arange(8))
    losses = method.network(batch)
    expected = losses["generation"] + 0.1 * losses["irc"] + 0.5 * losses["irm"]
    torch.testing.assert_close(losses["loss"], expected)


def test_retrieval_precision_and_its_chance():
    training = np.array([[1, 0], [1, 1], [0, 0], [0, 1]], bool)
    truth, retrieved = np.array([[1, 0], [0, 0]], bool), np.array([[0, 1], [2, EMPTY]])
    found = precision(retrieved, np.arange(3), training, truth)
    assert found == pytest.approx({"retrieval_precision": 2 / 3, "retrieval_chance": 1 / 3})
    assert precision(np.array([[2], [EMPTY]]), np.arange(3), training, truth) == {}


def test_the_explanation_has_the_triplets_behind_each_new_node(task):
    method, _ = filled(task, max_length=4)
    method.assets["reports"] = {row: {"id": row} for row in map(str, range(len(task.ids)))}
    evidence = method.generate(task.validation.take([0]))[0].evidence
    added = {node["name"] for node in evidence["nodes"] if node["added"]}
    assert added
    assert added <= {name for triplet in evidence["triplets"] for name in triplet[::2]}
    assert {relation for _, relation, _ in evidence["triplets"]} <= set(RELATIONS)


def test_retrieved_reports_are_quoted_from_the_run_and_not_saved(task, tmp_path):
    method = make_method("dcl", epochs=1, max_length=5)
    method.train(task)
    method.save(tmp_path)
    saved = (tmp_path / "model.json").read_text()
    assert not [report for report in task.reports if report in saved]
    reports = dict(zip(task.ids, task.reports, strict=True))
    method.quotes = {name: reports[name] for name in method.quoted_ids()}
    retrieved = method.generate(task.validation.take([0]))[0].evidence["retrieved"]
    assert len(retrieved) == 3
    assert all(each["report"] == reports[each["id"]] for each in retrieved)
