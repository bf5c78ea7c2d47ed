from dataclasses import replace

import numpy as np
import pytest
import torch

from bench.runs.folder import RunFolder
from methods.interface import PIXELS
from methods.models.prompt_mrg import PRESENT, STATES, findings_first, label_states, recombined
from methods.neural.findings import FINDINGS
from metrics.base.errors import InputError
from metrics.clinical.labelers import load_labeler
from tests.support import make_method

HEART, EFFUSION, EDEMA = map(FINDINGS.index, ["Cardiomegaly", "Pleural Effusion", "Edema"])
LABELER = load_labeler()


@pytest.fixture(scope="module")
def trained(runner, tmp_path_factory):
    task = runner.task(0, RunFolder(tmp_path_factory.mktemp("run")), PIXELS)
    # Each study several times, or the decoder would learn its one recombined report by heart.
    rows = np.tile(np.arange(len(task.reports)), 5)
    hearts = np.where(task.labels[rows, 1 + HEART], "cardiomegaly .", "normal heart .")
    bases = np.where(task.labels[rows, 1 + EFFUSION], "small effusion .", "no effusion .")
    reports = [f"{heart} {base}" for heart, base in zip(hearts, bases, strict=True)]
    labels = LABELER.label(reports) == 1
    task = replace(task, studies=task.studies.take(rows), reports=reports, labels=labels)
    quick = {"epochs": 6, "batch_size": 8, "warmup_steps": 2, "max_length": 8, "decoder_layers": 1}
    method = make_method("prompt_mrg", freeze_encoder=True, select="last", **quick)
    method.train(task)
    return method, task


def test_a_finding_that_is_switched_on_is_stated(trained):
    shares = trained[0].describe()["obedience_by_finding"]
    assert min(shares["Cardiomegaly"], shares["Pleural Effusion"]) >= 0.9
    assert trained[0].describe()["prompt_denied"] == 0
    assert shares["Edema"] == 0  # no training report has it, and no sentence is built in
    assert trained[0].describe()["obedience"] == pytest.approx(
        np.mean([*shares.values()]), abs=1e-4
    )


def test_the_threshold_decides_the_prompt_and_so_the_report(trained, tmp_path):
    method, task = trained
    method.save(tmp_path)
    for threshold in (0.0, 1.0):  # chosen on validation, and out of reach
        copy = type(method)(replace(method.config, finding_threshold=threshold))
        copy.load(tmp_path)
        predictions = copy.generate(task.studies.take(slice(40)))
        chances = np.array(
            [[each.probabilities[name] for name in FINDINGS] for each in predictions]
        )
        prompts = [each.evidence["prompt"] for each in predictions]
        on = np.array([[f"{name}: present" in prompt for name in FINDINGS] for prompt in prompts])
        stated = label_states(LABELER, [each.report for each in predictions]) == PRESENT
        assert (on == (chances >= (threshold or copy.network.threshold.item()))).all()
        assert on.any() == (threshold == 0)
        assert (stated.any(1) == on.any(1)).mean() > 0.9


def test_a_training_prompt_says_what_is_left_of_its_report(task):
    reports = ["no pneumothorax . possible edema . the heart is enlarged ."] * len(task.reports)
    task = replace(task, reports=reports, labels=LABELER.label(reports) == 1)
    for first, state in [(False, "not mentioned"), (True, "present")]:
        method = make_method("prompt_mrg", max_length=7, findings_first=first)
        method.set_up(task)
        assert STATES[method.network.prompts[0, 0, HEART]] == state
        assert [STATES[i] for i in method.network.states[0, [HEART, EDEMA]]] == [
            "present",
            "uncertain",
        ]


def test_the_classifier_starts_from_each_states_frequency(task):
    method = make_method("prompt_mrg")
    batch = method.set_up(task).batch(np.arange(4))
    chances = method.network.look(batch.images)[1].softmax(-1)[..., PRESENT]
    expected = (task.labels[:, 1:].sum(0) + 0.5) / (len(task.labels) + 2)
    assert torch.allclose(chances, torch.tensor(expected).float())


def test_recombining_swaps_the_findings_and_drops_what_denies_them(task):
    reports = ["no effusion . there is a nodule . the trachea is midline ."] * 30
    plain = ["small effusion .", "no edema .", "the lungs are clear with edema ."]
    assert set(recombined(replace(task, reports=reports), plain)) == {
        "small effusion . the trachea is midline ."
    }


def test_findings_come_first_and_nothing_denies_them():
    report = "no edema . small effusion . heart size is normal . bones are intact . cardiomegaly ."
    moved = "cardiomegaly . small effusion . no edema . bones are intact ."
    assert findings_first([report], LABELER) == [moved]


def test_it_needs_validation_reports(task):
    with pytest.raises(InputError, match="validation_reports"):
        make_method("prompt_mrg").set_up(replace(task, validation_reports=None))
