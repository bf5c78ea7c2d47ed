from collections import Counter

import pytest
import torch

from methods.neural.search import least_risky, sample
from metrics.text.similarity import Similarity
from tests.support import made_up_reports, make_method


def test_samples_follow_the_model_and_not_the_batch(task):
    method = make_method("kb_base")
    method.set_up(task)
    decoder = method.network.decoder.double().eval().requires_grad_(False)
    decoder.head.weight *= 5
    memory = torch.randn(3, 5, 64, generator=torch.Generator().manual_seed(0)).double()
    assert sample(decoder, memory, 4, 9, 0.02)[2] == sample(decoder, memory[2:], 4, 9, 0.02)[0]

    chances = decoder(torch.zeros(1, 1).long(), memory[:1])[0, 0, 1:].softmax(0)
    chances = chances * (chances >= 0.02)
    drawn = Counter(tokens[0] for tokens in sample(decoder, memory[:1], 4000, 1, 0.02)[0])
    assert set(drawn) == {int(word) + 1 for word in chances.nonzero()}
    for word, count in drawn.items():
        assert count / 4000 == pytest.approx(float(chances[word - 1] / chances.sum()), abs=0.03)


def test_the_choice_is_what_the_samples_agree_on():
    similarity = Similarity.fit(made_up_reports(9, 0))
    samples = ["a rare and very long remark .", "clear lungs .", "the lungs .", "clear lungs"]
    assert least_risky("normal heart .", samples, similarity, 1) == "clear lungs ."
