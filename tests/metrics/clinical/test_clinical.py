import numpy as np
import pytest
from sklearn import metrics as sklearn

from metrics import LABELS, score
from metrics.clinical import efficacy
from metrics.clinical.labels import FIVE_LABELS


@pytest.fixture(params=range(4))
def sides(request):
    random = np.random.default_rng(request.param)
    labels = random.choice([1, 0, -1, np.nan], (2, 60, 14), p=[0.15, 0.2, 0.1, 0.55])
    labels[1, :, 5] = np.nan  # a label with no positive among the references
    labels[:, :, 6] = np.nan  # one with none on either side
    labels[:, 0] = np.nan  # and a study with none on either side
    return labels.astype(np.float32)


@pytest.mark.parametrize("uncertain", [0, 1])
def test_equal_to_scikit_learn(sides, uncertain):
    said, true = np.isin(sides, [1, -1] if uncertain else [1])
    statistic = efficacy.clinical(*sides, uncertain)
    expected = {}
    five = [LABELS.index(label) for label in FIVE_LABELS]
    for prefix, columns in (("ce", slice(None)), ("ce5", five)):
        pair = true[:, columns], said[:, columns]
        expected[f"{prefix}_accuracy"] = 1 - sklearn.hamming_loss(*pair)
        for ours, theirs in (("macro", "macro"), ("micro", "micro"), ("example", "samples")):
            for name in ("recall", "f1"):
                rate = getattr(sklearn, f"{name}_score")
                expected[f"{prefix}_{name}_{ours}"] = rate(
                    *pair, average=theirs, zero_division=np.nan
                )
            # Precision is 0 where every case was missed, and is left out only where F1 is.
            either = pair[0] | pair[1]
            occurring = (side[either.any(1)][:, either.any(0)] for side in pair)
            expected[f"{prefix}_precision_{ours}"] = sklearn.precision_score(
                *occurring, average=theirs, zero_division=0
            )
    both = true.any(0)
    expected["ce13_f1_micro"] = sklearn.f1_score(true[:, 1:], said[:, 1:], average="micro")
    expected["roc_auc_macro"] = sklearn.roc_auc_score(true[:, both], said[:, both])
    expected["roc_auc_micro"] = sklearn.roc_auc_score(true, said, average="micro")
    assert statistic.values() == pytest.approx(expected, abs=1e-12)

    theirs = sklearn.precision_recall_fscore_support(true, said, zero_division=0)
    for column, row in enumerate(efficacy.per_label(statistic).values()):
        ours = [row[name] for name in ("precision", "recall", "f1", "support")]
        assert ours == pytest.approx([values[column] for values in theirs])
        area = sklearn.roc_auc_score(true[:, column], said[:, column]) if both[column] else None
        assert row["roc_auc"] == pytest.approx(area)


def test_curves_rank_uncertain_between_positive_and_absent(sides):
    curves = efficacy.roc_curves(efficacy.ordinal(sides[0]), sides[1], 0)
    rank = np.select([sides[0] == 1, sides[0] == -1], [2, 1])
    assert curves["Fracture"]["auc"] == pytest.approx(
        sklearn.roc_auc_score(sides[1, :, 12] == 1, rank[:, 12])
    )
    assert set(LABELS) - set(curves) == {"Edema", "Consolidation"}


def test_perfect_reports_score_1_however_few_labels_occur():
    reports = ["The lungs are clear.", "A left effusion.", "Mild scoliosis."]
    scores = score(reports, reports, 0, metrics="ce")
    assert {each.value for each in scores.metrics.values()} == {1}


def test_a_score_with_nothing_to_find_is_undefined():
    scores = score(["Normal chest."] * 2, ["The lungs are clear."] * 2, 10, metrics="ce")
    assert scores["ce_f1_macro"].value == 1
    assert scores["ce13_f1_micro"].value is scores["ce5_f1_macro"].value is None
