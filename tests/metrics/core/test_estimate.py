"""The procedure's error rates, in seeded simulations."""

import numpy as np
import pytest
from scipy import stats

from metrics import InputError, Scorer, mean_of
from metrics.core import resampling
from metrics.core.estimate import Estimate, t_quantile, verdicts
from metrics.core.metric import Statistic, ratio
from metrics.core.signature import parts
from tests.support import made_up_reports

SPREADS = (0, 0.5, 1, 2, 3)
UNIT = np.array([-1, 1]) / np.sqrt(2)
"""Resamples whose variance is 1."""


def estimate(statistic, units, resamples=200):
    replicates = resampling.bootstrap([statistic], units, resamples)["x"]
    return Estimate(statistic.values()["x"], replicates, units.max() + 1)


def rejected(gaps):
    return np.mean([verdicts({0: gap})[0].sign != 0 for gap in gaps])


def seed_gaps(seeds, spread, trained_sides, trials, true=0.0):
    """Differences whose study error is 1."""
    random = np.random.default_rng([seeds, int(10 * spread), trained_sides])
    for _ in range(trials):
        sides = random.normal(0, spread, (trained_sides, seeds))
        value = true + random.normal() + sides.mean(1).sum()
        yield Estimate(value, value + UNIT, 590, tuple(map(tuple, sides.tolist())))


@pytest.mark.parametrize("trained_sides", [1, 2])
@pytest.mark.parametrize("seeds", [2, 3, 5])
def test_false_positives_stay_under_7_in_100_whatever_the_seeds_spread(seeds, trained_sides):
    rates = [
        np.mean([gap.p() <= 0.05 for gap in seed_gaps(seeds, spread, trained_sides, 3000)])
        for spread in SPREADS
    ]
    assert max(rates) <= 0.07 and rates[0] >= 0.04, rates


def test_the_detectable_difference_is_found_4_times_in_5():
    sizes = [verdicts({0: gap})[0].detectable for gap in seed_gaps(5, 1, 2, 200)]
    assert rejected(seed_gaps(5, 1, 2, 1000, np.median(sizes))) == pytest.approx(0.8, abs=0.05)


def f1(true, said):
    rows = np.column_stack([2 * (true & said), true.astype(int) + said]).astype(float)
    return Statistic(rows, lambda total: {"x": ratio(total[..., 0], total[..., 1])})


def f1_gaps(studies, prevalence, seeds, trials):
    """Two equally good methods, whose seeds differ in how often they find a rare disease."""
    random, units = np.random.default_rng([studies, seeds]), np.arange(studies)
    for _ in range(trials):
        true, rows = random.random(studies) < prevalence, []
        for _ in range(2):
            luck = random.random(studies)  # a method's seeds find the same studies easy
            recalls = random.uniform(0.2, 0.4, seeds) if seeds > 1 else [0.3]
            chances = [np.where(true, recall, 0.02) for recall in recalls]
            each = [estimate(f1(true, luck < chance), units) for chance in chances]
            rows.append(Estimate.mean(each, trained=seeds > 1))
        yield rows[0].minus(rows[1])


@pytest.mark.slow
@pytest.mark.parametrize(("studies", "prevalence", "seeds"), [(300, 0.03, 1), (20, 0.3, 2)])
def test_a_sparse_f1_and_few_studies_keep_the_level(studies, prevalence, seeds):
    assert rejected(f1_gaps(studies, prevalence, seeds, 600)) <= 0.07


def coverage(patients, resampled_by_patient, trials):
    """Ten studies a patient, which are much alike."""
    random, own = np.random.default_rng(patients), np.arange(patients).repeat(10)
    units, covered = own if resampled_by_patient else np.arange(len(own)), 0
    for _ in range(trials):
        values = random.normal(size=patients)[own] + random.normal(0, 0.3, len(own))
        score = estimate(mean_of("x", values), units).score()
        covered += score.low <= 0 <= score.high
    return covered / trials


@pytest.mark.slow
def test_intervals_cover_the_truth_when_patients_have_many_studies():
    assert 0.93 <= coverage(30, True, 1000) <= 0.97
    assert coverage(30, False, 100) < 0.6


@pytest.mark.parametrize("freedom", [1, 2.5, 99, 100, 589])
def test_the_t_distribution_is_scipys(freedom):
    for share in (0.8, 0.975, 0.9999):
        assert t_quantile(share, freedom) == pytest.approx(stats.t.ppf(share, freedom), abs=5e-4)
    units = int(freedom) + 1
    gap = Estimate(2.5, 2.5 + UNIT * np.sqrt((units - 1) / units), units)
    assert gap.p() == pytest.approx(2 * stats.t.sf(2.5, units - 1), rel=1e-3)


def test_many_seeds_and_no_study_error_give_welchs_test():
    a, b = np.random.default_rng(0).normal([[0], [1]], [[1], [3]], (2, 30))
    ours, theirs = (Estimate.mean([Estimate(v, np.full(2, v), 99) for v in s]) for s in (a, b))
    welch = stats.ttest_ind(a, b, equal_var=False)
    assert ours.minus(theirs).interval() == pytest.approx(welch.confidence_interval())
    assert ours.minus(theirs).p() == pytest.approx(welch.pvalue)


def test_compare_takes_seeds_and_gives_no_verdict_on_one():
    references = made_up_reports(60, 0)
    scorer, weak = Scorer(references, metrics=["rouge"]), made_up_reports(60, 1)
    seeds = [references[:right] + weak[right:] for right in (5, 40, 20)]
    file, one, three = scorer.compare(weak, {"file": seeds[1], "one": seeds[1:2], "three": seeds})
    assert (file.system_seeds, one.system_seeds, three.system_seeds) == (None, 1, 3)
    assert file.p_holm < 0.001 and three.p > 0.05 and three.detectable > three.difference
    assert (one.no_verdict, one.p, one.low, one.detectable) == ("one seed", None, None, None)
    assert one.difference == file.difference


def test_patients_change_the_signature_only_if_one_has_two_studies():
    references, predictions = made_up_reports(20, 0), made_up_reports(20, 1)

    def scored(patients):
        return Scorer(references, patients=patients, metrics=["rouge"]).score(predictions)

    assert scored([f"p{-n}" for n in range(20)]) == scored([None, ""] * 10) == scored(None)
    pairs = scored([f"p{n // 2}" for n in range(20)])
    assert pairs == scored([f"other {9 - n // 2}" for n in range(20)])
    assert parts(pairs.signature)["patients"].startswith("10-")
    assert pairs["rouge_l"].low != scored(None)["rouge_l"].low
    assert pairs.signature != scored([f"p{n % 10}" for n in range(20)]).signature
    with pytest.raises(InputError, match="study s has two patients"):
        Scorer(references[:2], studies=["s", "s"], patients=["a", "b"], metrics=["rouge"])
