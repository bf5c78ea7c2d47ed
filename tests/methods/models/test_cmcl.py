from dataclasses import replace

import numpy as np
import pytest
import torch

from methods import Runtime
from methods.models.cmcl import Schedule, abnormal_sentences, competence, image_difficulties
from methods.neural.batches import TrainingData
from methods.training import loop
from metrics import InputError
from tests.methods.training.test_training import same_weights
from tests.support import make_method

SMALL = {"epochs": 2, "max_length": 12, "width": 16, "dropout": 0.2}


def test_competence_grows_as_a_square_root():
    assert [competence(t, 100) for t in (0, 25, 100, 500)] == pytest.approx(
        [0.01, 0.5, 1, 1], abs=1e-4
    )


def test_the_batch_of_highest_loss_is_taken_and_only_its_difficulty_advances():
    orders = [np.roll(np.arange(1000), -250 * n) for n in range(4)]
    offered, shuffled = [], np.arange(5)

    def losses(batches):
        offered.append(batches)
        return [0, 2, 1, 0] if len(offered) <= 30 else [0, 0, 0, 1]

    schedule = Schedule(orders, torch.zeros(4, dtype=torch.long), 400, losses, 0)
    chosen = [schedule(step, shuffled) for step in range(31)]
    assert schedule.taken.tolist() == [0, 30, 0, 1]
    for step, batches in enumerate(offered):
        assert np.array_equal(chosen[step], batches[1 if step < 30 else 3])
        ranks = [(batch - 250 * n) % 1000 for n, batch in enumerate(batches)]
        assert all(len(set(each)) == 5 for each in ranks)
        assert ranks[1].max() <= 1000 * competence(step, 100)
        assert max(ranks[n].max() for n in (0, 2, 3)) < 10
    assert max(((batch - 250) % 1000).max() for batch in chosen[:30]) > 400
    assert schedule(400, shuffled) is shuffled


def test_sentences_that_call_nothing_normal_are_abnormal():
    assert abnormal_sentences("the lungs are clear . no effusion .") == 0
    assert abnormal_sentences("a nodule . normal heart . abnormal hila .") == 2


def test_an_odd_image_is_distant_and_one_between_the_classes_is_doubtful():
    features = torch.tensor([[1.0, 0]] * 10 + [[0, 1.0]] * 10 + [[0.5, 0.5]])
    labels = torch.zeros(21, 14)
    labels[:10, 0] = labels[10:, 2] = 1
    distance, doubt = image_difficulties(features, labels)
    assert distance[[0, 20, 10]].tolist() == pytest.approx([0, 1 - 0.5**0.5, 1], abs=1e-5)
    assert doubt[20] > 2 * doubt[:20].max()


@pytest.mark.slow
def test_nothing_but_the_order_differs_from_the_base(fresh_task, monkeypatch):
    monkeypatch.setattr(Schedule, "__call__", lambda self, step, shuffled: shuffled)
    wrapped, base = make_method("cmcl", base="kb_align", **SMALL), make_method("kb_align", **SMALL)
    wrapped.train(fresh_task("wrapped"))
    base.train(fresh_task("base"))
    assert same_weights(base, wrapped)


@pytest.mark.slow
def test_a_run_resumes_exactly_within_its_curriculum(fresh_task, monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    settings, load, trained = SMALL | {"curriculum_share": 1}, TrainingData.load, []

    def watch(self, rows, training=True):
        trained.extend([rows.own.tolist()] * training)
        return load(self, rows, training)

    monkeypatch.setattr(TrainingData, "load", watch)
    whole = make_method("cmcl", **settings)
    whole.train(fresh_task("whole"))
    expected, stops = trained.copy(), [("teacher training", 1), ("training", 2), ("training", 4)]
    first_epoch = {row for rows in expected[3:6] for row in rows}
    assert len(first_epoch) < len(fresh_task("whole").ids)  # shuffling would have used them all

    def interrupt(work, done, total):
        if stops and (work, done) == stops[0]:
            del stops[0]
            raise KeyboardInterrupt

    trained.clear()
    for _ in range(3):
        with pytest.raises(KeyboardInterrupt):
            make_method("cmcl", runtime=Runtime(progress=interrupt), **settings).train(
                fresh_task("broken")
            )
    resumed = make_method("cmcl", **settings)
    resumed.train(fresh_task("broken"))
    assert trained == expected
    assert same_weights(resumed, whole)
    assert sum(resumed.describe()["curriculum_steps"].values()) == 6


def test_it_needs_normal_studies(task):
    with pytest.raises(InputError, match="No Finding"):
        make_method("cmcl").train(replace(task, labels=np.zeros_like(task.labels)))
