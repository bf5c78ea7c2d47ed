import numpy as np
import pytest
from sklearn import metrics as sklearn

from metrics import LABELS
from metrics.clinical import efficacy
from metrics.clinical.labels import FIVE_LABELS


@pytest.fixture(params=range(4))
def sides(request):
    random = np.random.default_rng(request.param)
    labels = random.choice([1, 0, -1, np.nan], (2, 60, 14), p=[0.15, 0.2, 0.1, 0.55])
    labels[1, :, 5] = np.nan  # a label with no positive among the references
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
            rates = sklearn.precision_recall_fscore_support(*pair, average=theirs, zero_division=0)
            for name, rate in zip(("precision", "recall", "f1"), rates, strict=False):
                expected[f"{prefix}_{name}_{ours}"] = rate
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
    assert set(LABELS) - set(curves) == {"Edema"}
