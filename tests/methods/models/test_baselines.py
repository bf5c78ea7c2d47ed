from dataclasses import replace

import numpy as np
import pytest

from bench.datasets import load_dataset
from bench.runs.data import TrainingData
from bench.runs.folder import RunFolder
from methods import Runtime
from methods.interface import PIXELS
from metrics import Scorer, load_labeler
from metrics.constant import FINDING_SENTENCES
from tests.support import IU, make_method, needs_shared


def test_nearest_gives_a_training_study_its_own_report(task):
    method = make_method("nearest")
    method.train(task)
    assert [p.report for p in method.generate(task.studies)] == list(task.reports)


def test_random_draws_training_reports_by_seed(fresh_task, task):
    drawn = []
    for seed in (0, 1):
        method = make_method("random")
        method.train(fresh_task("run", seed=seed))
        drawn.append([p.report for p in method.generate(task.validation)])
    assert drawn[0] != drawn[1]
    assert set(drawn[0]) <= set(task.reports)


@pytest.mark.parametrize("labeler", ["builtin", "builtin:chexpert"])
def test_each_finding_has_a_sentence_that_states_it_alone(labeler):
    labels = load_labeler(labeler).label(FINDING_SENTENCES)
    assert np.array_equal(labels[:, 1:] == 1, np.eye(13))


def test_the_findings_constant_names_what_is_common_on_validation(task):
    references = ["Edema. Cardiomegaly."] * 4 + ["Edema."] * 2 + ["A fracture."] + ["Normal."] * 3
    scorer = Scorer(references, metrics=["ce"])

    def score(reports):
        return {name: each.value for name, each in scorer.score(reports, 0).metrics.items()}

    method = make_method("constant", select="findings")
    method.train(replace(task, validation=task.validation.take([0] * 10), score=score))
    (prediction,) = method.generate(task.validation.take([0]))
    assert prediction.report == "there is pulmonary edema . there is cardiomegaly ."
    assert not method.holds_reports


def test_the_finding_scores_constant_beats_the_findings_constant_there(task):
    references = ["small left effusion . scoliosis ."] * 6 + ["normal chest ."] * 4
    method = make_method("constant", select="finding_score")
    method.train(replace(task, validation_reports=references))
    (prediction,) = method.generate(task.validation.take([0]))
    scorer = Scorer(references, metrics=["finding_errors"])
    ours, theirs = (
        scorer.score([report] * 10, 0)["finding_score"].value
        for report in (prediction.report, "there is a pleural effusion .")
    )
    assert ours > theirs > 0
    assert not method.holds_reports


@pytest.mark.slow
@needs_shared
def test_the_constant_report_on_iu_xray(runner, tmp_path):
    real = TrainingData(load_dataset("iu_xray", IU), IU, Runtime())
    blank = runner.studies["val"]  # it never looks, so the real images need no decoding
    real.studies = {"train": blank, "val": blank.take([0] * 296)}
    scorer = real.dataset.scorer("test", metrics=["bleu", "rouge", "cider"])

    def trained(select):
        method = make_method("constant", select=select)
        method.train(real.task(0, RunFolder(tmp_path), PIXELS))
        return method.stored["id"], scorer.score([method.stored["report"]] * 590, 0)

    study, scores = trained("bleu_4")
    assert study == "CXR1489_IM-0315"
    found = [scores[name].value for name in ("bleu_1", "bleu_4", "rouge_l", "cider")]
    assert found == pytest.approx([0.505, 0.159, 0.383, 0.344], abs=5e-4)
    assert trained("cider")[1]["cider"].value == pytest.approx(0.49, abs=5e-3)
