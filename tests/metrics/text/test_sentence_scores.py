import math

import pytest

from metrics import score
from metrics.text.metrics import sentence_bleu_2, temporal_f1


@pytest.mark.parametrize(
    ("prediction", "expected"),
    [
        ("THE lungs  are clear.", 1),
        ("The lungs are very clear.", math.sqrt(5 / 6 * 3 / 5)),
        ("clear lungs", math.exp(1 - 5 / 2) * math.sqrt(0.1)),
        ("clear", math.exp(1 - 5) * math.sqrt(0.1)),
        ("the the the the the", math.sqrt(1 / 5 * 0.1 / 4)),
        ("normal", 0),
        ("", 0),
    ],
)
def test_sentence_bleu(prediction, expected):
    assert sentence_bleu_2(prediction, "The lungs are clear.") == pytest.approx(expected)


@pytest.mark.parametrize(
    ("prediction", "reference", "expected"),
    [
        ("Clear lungs.", "No changes.", 1),
        ("Stable.", "Clear lungs.", 0),
        ("NEW, stable, stable.", "A new-onset, worse and larger mass.", 0.4),
        ("Unstable.", "Stable.", 0),
    ],
)
def test_temporal_f1(prediction, reference, expected):
    assert temporal_f1(prediction, reference) == expected


def test_both_are_means_over_pairs():
    scores = score(["Stable.", "new"], ["Stable.", "Worse."], 0, metrics="temporal,sentence_bleu")
    assert scores["temporal_f1"].value == scores["sentence_bleu_2"].value == 0.5
