import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from bench.datasets.phantom import phantom
from metrics import Scorer
from metrics.clinical.efficacy import clinical
from metrics.clinical.labelers.rules import RuleLabeler
from metrics.core import resampling
from metrics.core.estimate import Estimate, holm, verdicts
from metrics.text.ngrams import Overlap, bleu, cider, rouge
from tests.support import made_up_reports

NAMES = ("bleu_4", "rouge_l", "cider", "ce_f1_micro")
TRIALS, STUDIES = 300, 120


def statistics(predictions, references):
    overlap, label = Overlap(predictions, references), RuleLabeler().label
    labels = clinical(label(predictions), label(references), 0)
    return [bleu(overlap), rouge(overlap), cider(overlap), labels]


@pytest.fixture(scope="module")
def population():
    """Two equally good systems on 4,000 studies."""
    reports = [text.lower() for text in phantom((12_000, 1, 1)).splits["train"].reports]
    return [statistics(reports[side::3], reports[::3]) for side in (1, 2)]


def estimates(system, rows, studies):
    taken = [statistic.take(rows) for statistic in system]
    replicates = resampling.bootstrap(taken, studies, 200)
    values = {name: value for each in taken for name, value in each.values().items()}
    return {name: Estimate(values[name], replicates[name], studies.max() + 1) for name in NAMES}


@pytest.mark.slow
@pytest.mark.parametrize("rows_per_study", [1, 4])
def test_intervals_cover_the_truth_95_times_in_100(population, rows_per_study):
    random = np.random.default_rng(0)
    truth = {k: v for statistic in population[0] for k, v in statistic.values().items()}
    studies = np.arange(STUDIES).repeat(rows_per_study)
    covered = dict.fromkeys(NAMES, 0)
    for _ in range(TRIALS):
        rows = random.integers(4000, size=STUDIES)[studies]
        found = estimates(population[0], rows, studies)
        for name in NAMES:
            score = found[name].score()
            covered[name] += score.low <= truth[name] <= score.high
    assert all(0.9 <= count / TRIALS <= 0.985 for count in covered.values()), covered


@pytest.mark.slow
@pytest.mark.parametrize("rows_per_study", [1, 4])
def test_p_values_are_uniform_when_the_systems_are_equally_good(population, rows_per_study):
    random = np.random.default_rng(1)
    studies = np.arange(STUDIES).repeat(rows_per_study)
    found = []
    for _ in range(TRIALS):
        rows = random.integers(4000, size=STUDIES)[studies]
        first, second = (estimates(system, rows, studies) for system in population)
        tested = verdicts({name: second[name].minus(first[name]) for name in NAMES})
        found.append([tested[name].p for name in NAMES])
    assert np.mean(np.array(found) <= 0.05, axis=0) == pytest.approx([0.05] * 4, abs=0.04)
    assert np.mean(np.array(found) <= 0.5, axis=0) == pytest.approx([0.5] * 4, abs=0.12)


def test_compare_finds_a_real_gain_and_none_between_twins():
    references, weak = made_up_reports(60, 0), made_up_reports(60, 1)
    scorer = Scorer(references, metrics=["bleu", "cider", "ce"])
    rows = scorer.compare(
        weak, {"twin": weak, "better": references[:40] + weak[40:]}, resamples=999
    )
    twins = [row for row in rows if row.system == "twin"]
    assert [(r.difference, r.low, r.high, r.p, r.p_holm) for r in twins] == [(0, 0, 0, 1, 1)] * 8
    gain = next(row for row in rows if (row.system, row.metric) == ("better", "bleu_4"))
    assert 0 < gain.low < gain.difference < gain.high
    assert gain.p < gain.p_holm < 0.001 and 0 < gain.detectable < gain.difference
    assert [row.p_holm for row in rows] == holm([row.p for row in rows])


def test_holm():
    assert holm([0.04, 0.01, 0.03, 0.6]) == pytest.approx([0.09, 0.04, 0.09, 0.6])


def test_intervals_do_not_depend_on_the_order_of_the_rows():
    references, predictions, ids = (
        made_up_reports(30, 0),
        made_up_reports(30, 1),
        list(map(str, range(30))),
    )
    one = Scorer(references, ids=ids, metrics=["rouge"]).score(predictions)["rouge_l"]
    other = Scorer(references[::-1], ids=ids[::-1], metrics=["rouge"]).score(predictions[::-1])
    assert (one.low, one.high) == (other["rouge_l"].low, other["rouge_l"].high)


@given(st.lists(st.integers(1, 4), min_size=2, max_size=12), st.integers(0, 4))
def test_shuffling_gives_every_row_another_studys_report(sizes, deal):
    assume(2 * max(sizes) <= sum(sizes))
    studies = np.random.default_rng(0).permutation(np.repeat(np.arange(len(sizes)), sizes))
    source = resampling.wrong_studies(studies, deal)
    assert sorted(source) == list(range(len(studies)))
    assert (studies[source] != studies).all()


def test_a_gain_is_paired_so_that_what_the_shuffles_share_cancels():
    references = ["the lungs are clear", "no effusion or edema is seen today"] * 20
    scorer = Scorer(references, metrics=["rouge"])
    constant = references[:1] * 40
    scores = scorer.score(constant)
    shuffled, gains = scorer.shuffled_and_gains(constant, scores)
    assert shuffled == scorer.shuffled(constant)
    assert scores["rouge_l"].high - scores["rouge_l"].low > 0.3
    assert (gains["rouge_l"].low, gains["rouge_l"].high) == pytest.approx((0, 0))
    shuffled, gains = scorer.shuffled_and_gains(references, scorer.score(references))
    assert 0 < gains["rouge_l"].low < 1 - shuffled["rouge_l"].value < gains["rouge_l"].high


def test_shuffling_costs_a_perfect_system_much_and_a_constant_nothing():
    references = made_up_reports(40, 0)
    scorer = Scorer(references, metrics=["cider"])
    assert (
        scorer.shuffled(references)["cider"].value < 0.1 * scorer.score(references)["cider"].value
    )
    constant = references[:1] * 40
    assert scorer.shuffled(constant)["cider"].value == pytest.approx(
        scorer.score(constant)["cider"].value
    )


def test_the_studies_of_a_single_patient_are_still_shuffled():
    references = made_up_reports(20, 0)
    scorer = Scorer(references, patients=["p"] * 20, metrics=["rouge"])
    assert scorer.shuffled(references)["rouge_l"].value < 0.8
    assert scorer.score(references)["rouge_l"].low is None
