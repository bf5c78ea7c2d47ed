import numpy as np
import pytest

from metrics import InputError, Scorer, make_reward
from metrics.base.cache import cache_folder
from tests.support import ROOT, made_up_reports

REFERENCES, PREDICTIONS = made_up_reports(30, 0), ["", *made_up_reports(29, 1)]


def test_cider_keeps_the_corpus_whatever_the_batch():
    from pycocoevalcap.cider.cider import Cider

    reward = make_reward("cider", corpus=REFERENCES)
    scorer = Scorer(REFERENCES, metrics="cider")
    sides = scorer.references, scorer.protocol.predictions(PREDICTIONS)
    _, expected = Cider().compute_score(*({i: [t] for i, t in enumerate(side)} for side in sides))
    np.testing.assert_allclose(reward(PREDICTIONS, REFERENCES), expected, atol=1e-12)
    assert reward(PREDICTIONS[3:4], REFERENCES[3:4]) == pytest.approx(expected[3:4])


def test_scores_are_weighted_and_less_can_be_better():
    length = f"{ROOT}/docs/examples/length.py:LengthError"
    weights = {"temporal_f1": 2, "length_error": 0.5, "ce_f1_example": 10}
    reward = make_reward(["temporal", "ce", length], weights)
    found = reward(["There is new edema.", "The heart is normal."], ["The edema is new."] * 2)
    assert found.tolist() == [12, 0]
    assert reward(["There is new edema on the left."], ["The edema is new."]).tolist() == [10.5]
    assert reward([], []).shape == (0,)


def test_pooling_leaves_a_mean_as_it_is():
    alone, pooled = (make_reward("cider", corpus=REFERENCES, pooled=p) for p in (False, True))
    assert pooled(PREDICTIONS, REFERENCES) == pytest.approx(alone(PREDICTIONS, REFERENCES))


def test_a_pooled_finding_score_pays_for_a_guess_that_raises_the_score():
    """The guess is right for one study in five, and silence finds nothing."""
    silent, guess = "The lungs are clear.", "There is a pleural effusion."
    said, true = [guess] * 5 + [silent] * 5, ([guess] + [silent] * 4) * 2
    for pooled in (False, True):
        earned = make_reward("finding_errors", pooled=pooled)(said, true)
        assert (earned[:5].mean() > earned[5:].mean()) == pooled


def test_the_model_and_references_are_kept_and_nothing_is_stored(bert, encoded):
    reward = make_reward(f"bertscore:{bert},rescale=false", restore_prose=True)
    assert reward(["no acute disease ."], ["No acute disease."]) == pytest.approx([1])
    assert reward(["no effusion ."], ["No acute disease."]) < 1
    assert encoded == [1, 1]
    assert not (cache_folder() / "metrics").exists()


@pytest.mark.parametrize(
    ("metrics", "weights", "message"),
    [
        ("cider", None, "needs corpus="),
        ("bleu,rouge", None, "say which scores"),
        ("rouge", {"rouge": 1}, "did you mean 'rouge_l'"),
        ("ce", {"roc_auc_macro": 1}, "undefined for a single pair"),
    ],
)
def test_bad_requests_are_refused(metrics, weights, message):
    with pytest.raises(InputError, match=message):
        make_reward(metrics, weights)(["The lungs are clear."], ["The lungs are clear."])
