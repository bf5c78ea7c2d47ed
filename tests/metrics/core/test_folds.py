"""Scoring the pooled predictions of several models."""

import numpy as np

from metrics import LABELS, Scorer
from metrics.core.signature import parts
from metrics.references import Folds
from tests.support import made_up_reports

SICK, WELL = "There is a left pleural effusion.", "The lungs are clear."
HALVES = np.repeat([0, 1], 20)


def pooled(references, training=([WELL] * 10,) * 2, patients=None, numbers=HALVES, **options):
    options = {"metrics": ["rouge"]} | options
    return Scorer(references, training=Folds(numbers, training, patients), **options)


def test_a_reference_is_prepared_and_seen_by_its_own_folds_training():
    references, training = [SICK, WELL] * 20, ([SICK] * 10, [WELL] * 10)
    scorer = pooled(references, training)
    alone = [Scorer(references[:20], training=each, metrics=["rouge"]) for each in training]
    assert scorer.references == alone[0].references + alone[1].references
    assert alone[0].references != alone[1].references
    assert scorer.seen.tolist() == [True, False] * 10 + [False, True] * 10


def test_models_that_differ_but_see_no_image_gain_nothing():
    reports = [SICK] * 20 + [WELL] * 20
    scorer = pooled(reports, protocol="r2gen-full")
    assert scorer.shuffled(reports)["rouge_l"].value == 1
    assert Scorer(reports, metrics=["rouge"]).shuffled(reports)["rouge_l"].value < 0.7


def test_probabilities_are_compared_within_a_fold():
    references = [SICK] * 5 + [WELL] * 15 + [SICK] * 15 + [WELL] * 5
    scorer, sick = pooled(references, metrics=["ce"]), np.array(references) == SICK

    def area(scores):
        table = np.tile(scores[:, None], len(LABELS))
        return scorer.roc(references, table)["curves"]["Pleural Effusion"]["auc"]

    assert area(0.25 + HALVES / 2) == 0.5  # 0.75 if the folds were taken as one
    assert area(HALVES / 2 + sick / 4) == 1


def test_whole_patients_are_resampled_and_tested():
    references = np.repeat(made_up_reports(10, 0), 4).tolist()
    weak, names = np.repeat(made_up_reports(10, 1), 4).tolist(), [str(n // 4) for n in range(40)]
    better = references[:8] + weak[8:]

    def difference(scorer):
        (row,) = scorer.compare(weak, {"better": better}, resamples=999)
        return row.low, row.high, row.p

    by_patient = difference(pooled(references, patients=names, protocol="r2gen-full"))
    assert by_patient == difference(Scorer(references, studies=names, metrics=["rouge"]))
    assert by_patient[2] > 0.1  # two patients, not eight studies
    assert difference(pooled(references, protocol="r2gen-full"))[2] < 0.03


def test_the_signature_names_the_division():
    references = made_up_reports(40, 0)
    changes = ({}, {"numbers": np.tile([0, 1], 20)}, {"patients": list("ab" * 10 + "cd" * 10)})
    signed = [parts(pooled(references, protocol="none", **each).signature) for each in changes]
    assert len({each.pop("folds") for each in signed}) == 3
    assert signed[2].pop("patients").startswith("4-")
    assert signed == [parts(Scorer(references, protocol="none", metrics=["rouge"]).signature)] * 3
