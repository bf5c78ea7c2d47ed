import numpy as np
import pytest

from metrics.text.similarity import CorpusCider, Similarity
from tests.metrics.oracle import coco_scores
from tests.support import made_up_reports


def test_the_similarity_is_cider():
    ours, theirs = [*made_up_reports(29, 0), "a a a b"], [*made_up_reports(29, 1), "a a b b b"]
    table = Similarity.fit(theirs).between(ours, theirs, 0)
    assert table.diagonal().mean() == pytest.approx(coco_scores(ours, theirs)["cider"], abs=1e-9)
    assert Similarity.fit(theirs).paired(ours, theirs) == pytest.approx(table.diagonal())


def test_a_reward_counts_every_report_of_a_large_corpus():
    weights = CorpusCider(["a", "b"] * 10_001).similarity.weights
    assert weights == pytest.approx(np.log([2, 2, 20_002]))


def test_overlap_counts_shared_n_grams_by_their_length():
    similarity, pair = Similarity.fit(["x"]), (["a a b c", ""], ["a b c d e", "a"])
    gained = similarity.between(*pair, 1) - similarity.between(*pair, 0)
    assert gained == pytest.approx(np.array([[(3 + 2 * 2 + 3) / 5, 1 / 4], [0, 0]]))
