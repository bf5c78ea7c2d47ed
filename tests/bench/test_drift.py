import json
import shutil
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest

from bench.api import check, update_baseline
from leaderboards.record import pack
from metrics import Score
from tests.leaderboards.records import DATASET, record, write

BASELINE = ("--baseline", "baseline.json")


GUARDED = ("bleu_4", "cider", "ce13_f1_micro")


def moved(original, by, metric="cider"):
    """With a score and its resamples shifted, and the same reports."""
    resamples = original.resampled(metric)
    shifted = {} if resamples is None else {metric: pack(resamples + by)}
    scores = original.metrics | {metric: Score(original.value(metric) + by)}
    return replace(original, metrics=scores, replicates=original.replicates | shifted)


def rewritten(original, share=0.0, metric="cider", noise=0.0):
    """As if other reports had moved a score by `share`, with a standard error of `noise`."""
    value, resamples = original.value(metric), original.resampled(metric)
    jitter = np.random.default_rng(0).normal(0, noise * value, len(resamples))
    noisy = original.replicates | {metric: pack(resamples + jitter)}
    other = replace(original, predictions_digest="other", replicates=noisy)
    return moved(other, share * value, metric)


def spread_seeds():
    """As far apart as those of a real model."""
    return [record("a", right, seed) for seed, right in enumerate((20, 30, 45))]


@pytest.fixture
def gate(bench, tmp_path):
    def call(before, after, status, *options):
        bench("check", write(before, tmp_path / "before"), *BASELINE, "--update")
        shutil.rmtree(tmp_path / "after", ignore_errors=True)
        runs = write(after, tmp_path / "after")
        return bench("check", runs, *BASELINE, "--junit", "a.xml", *options, status=status)

    return call


@pytest.mark.parametrize(("by", "status"), [(1e-10, 0), (1e-8, 1), (-1e-8, 1)])
def test_rescoring_must_agree_to_nine_places(gate, by, status):
    scored = replace(record("a", 30), preset=None)
    assert ("moved" in gate([scored], [moved(scored, by)], status).out) == bool(status)


def test_the_same_reports_must_get_the_same_scores_however_the_seeds_differ(gate):
    seeds = spread_seeds()
    assert "No drift" in gate(seeds, seeds, 0).out
    assert "bleu_1" in gate(seeds, [moved(each, 1e-3, "bleu_1") for each in seeds], 1).out


@pytest.mark.parametrize("metric", GUARDED)
@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize("noise", [0, 0.04, 0.2])
def test_a_fall_of_a_tenth_fails_whatever_the_noise(tmp_path, metric, count, noise):
    seeds, file = spread_seeds()[:count], tmp_path / "b.json"
    update_baseline(write(seeds, tmp_path / "before"), file)
    fallen = [rewritten(each, -0.1, metric, noise) for each in seeds]
    verdict = check(write(fallen, tmp_path / "after"), file)
    assert not verdict
    assert [each.metric for each in verdict.checks if each.problem] == [metric]


@pytest.mark.parametrize(
    ("share", "noise", "shown"),
    [
        (-0.06, 0, "No drift"),
        (-0.07, 0.005, "moved"),
        (0.07, 0.005, "moved"),
        (-0.04, 0.05, "No drift"),
        (0, 0.08, "Cannot tell drift from noise"),
        (-0.11, 0.07, "Cannot tell drift from noise"),
        (-0.5, 0.07, "moved"),
    ],
)
def test_other_reports_may_move_a_score_a_little_if_its_noise_is_small(gate, share, noise, shown):
    first = record("a", 30)
    said = gate([first], [rewritten(first, share, noise=noise)], int(shown != "No drift")).out
    assert shown in said
    assert ("OMP_NUM_THREADS" in said) == shown.startswith("Cannot")


def test_an_unstable_training_on_another_machine_is_not_called_drift(gate):
    first = record("a", 30)
    halved = rewritten(first, -0.5, noise=0.1)
    elsewhere = replace(halved, hardware={"device": "cpu", "threads": 2})
    assert gate([first], [halved], 1).out.startswith("Drift")
    said = gate([first], [elsewhere], 1).out
    assert said.startswith("Cannot tell drift from noise")
    assert "threads 2" in " ".join(said.split())


def test_noise_is_measured_on_the_studies_whose_reports_changed(gate):
    assert (
        "No drift"
        in gate([record("a", 55)], [record("a", 54)], 0, "--metrics", ",".join(GUARDED)).out
    )
    assert "moved" in gate([record("a", 55)], [record("a", 30)], 1).out


def test_seeds_that_change_in_opposite_ways_are_noise(gate):
    seeds = [record("a", 30, seed) for seed in range(2)]
    after = [rewritten(each, share) for each, share in zip(seeds, (-0.2, 0.2), strict=True)]
    assert "too noisy" in gate(seeds, after, 1).out


def test_a_seed_is_compared_with_itself(gate):
    seeds = spread_seeds()
    assert "both sides have: 2." in gate(seeds, [seeds[2], record("a", 1, 7)], 0).out
    assert "moved" in gate(seeds, [replace(seeds[1], seed=2)], 1).out
    assert "--seeds 0,1,2" in gate(seeds, [replace(seeds[1], seed=7)], 1).out


def test_the_user_can_choose_the_tolerance_and_the_scores(gate, bench, refused):
    before, after = [record("a", 30)], [rewritten(record("a", 30), -0.15, noise=0.2)]
    for status, option in [
        (0, "--tolerance=16%"),
        (1, "--tolerance=0.14"),
        (0, "--metrics=bleu,ce13_f1_micro"),
        (1, "--metrics=cider"),
    ]:
        gate(before, after, status, option)
    for option in ("--tolerance=5", "--tolerance=nan", "--tolerance=-1%", "--metrics=,"):
        assert option.partition("=")[0] in refused("check", "after", *BASELINE, option)
    assert "did you mean" in refused("check", "after", *BASELINE, "--metrics=cidre")

    bench("check", "before", *BASELINE, "--update", "--tolerance=0.2")
    gate(before, after, 0)
    gate(before, after, 1, "--tolerance=0.1")


def test_another_version_of_a_metric_is_named(gate):
    first = record("a", 30)
    column = replace(first.columns["cider"], signature="metric:cider|version:9")
    after = replace(rewritten(first, 0.01), outputs=first.outputs | {"cider": column})
    assert "is now version:9" in gate([first], [after], 1).out


def test_a_baseline_of_the_other_labeler_says_how_to_score(gate):
    first = record("a", 30)
    after = replace(first, signature=first.signature.replace("builtin-1", "builtin-9"))
    assert "--labeler builtin:chexpert" in gate([first], [after], 1).out


@pytest.mark.parametrize("suggested", [{}, {"suggested": 9.0}, {"suggested": 8.0}])
def test_the_loose_tolerances_of_format_1_pass_no_fall(bench, tmp_path, suggested):
    seeds = spread_seeds()
    cider = {"value": np.mean([each.value("cider") for each in seeds]), "tolerance": 9.0}
    row = {"signature": seeds[0].signature, "seeds": [0, 1, 2]}
    rows = {"phantom: a (tiny)": row | {"metrics": {"cider": cider | suggested}}}
    (tmp_path / "baseline.json").write_text(json.dumps({"format_version": 1, "rows": rows}))
    bench("check", write(seeds, tmp_path / "same"), *BASELINE)
    fallen = write([rewritten(each, -0.1) for each in seeds], tmp_path / "fallen")
    assert "moved" in bench("check", fallen, *BASELINE, status=1).out
    one = write(seeds[1:2], tmp_path / "one")
    assert "--seeds 0,1,2" in bench("check", one, *BASELINE, status=1).out

    bench("check", "same", *BASELINE, "--update")
    bench("check", fallen, *BASELINE, status=1)


def test_a_baseline_holds_no_report_text(gate, tmp_path):
    gate([record("a", 30)], [record("a", 30)], 0)
    text = (tmp_path / "baseline.json").read_text().lower()
    reports = DATASET.splits["test"].reports
    assert not [part for r in reports for part in r.lower().split(".")[:-1] if part.strip() in text]


@pytest.mark.parametrize(
    ("change", "shown"),
    [
        (lambda r: replace(r, method="b"), "results"),
        (
            lambda r: replace(r, metrics={k: v for k, v in r.metrics.items() if k != "cider"}),
            "cider",
        ),
        (lambda r: replace(r, metrics=r.metrics | {"cider": Score(None)}), "cider"),
        (
            lambda r: replace(r, signature=r.signature.replace("uncertain:0", "uncertain:1")),
            "is now",
        ),
    ],
)
def test_what_is_missing_or_resigned_is_drift(gate, tmp_path, change, shown):
    assert shown in gate([record("a<", 30)], [change(record("a<", 30))], 1).out
    suite = ElementTree.parse(tmp_path / "a.xml").getroot()
    assert suite.get("failures") == "1"
    assert [case.get("classname") for case in suite if len(case)] == ["phantom: a< (tiny)"]


def test_misuse_exits_with_2_and_overwrites_nothing(refused, tmp_path):
    runs = write([record("a", 30)], tmp_path / "runs")
    assert "--update" in refused("check", runs, *BASELINE)
    assert "no result.json" in refused("check", "absent", *BASELINE)
    content = json.dumps({"format_version": 1, "rows": {}})
    (tmp_path / "baseline.json").write_text(content)
    assert "not a baseline" in refused("check", runs, *BASELINE)
    assert "not a baseline" in refused("check", runs, *BASELINE, "--update")
    assert (tmp_path / "baseline.json").read_text() == content


def test_a_check_that_cannot_finish_leaves_no_passing_report(gate, refused, tmp_path):
    gate([record("a", 30)], [record("a", 30)], 0)
    refused("check", "absent", *BASELINE, "--junit", "a.xml")
    assert ElementTree.parse(tmp_path / "a.xml").getroot().get("failures") == "1"


def test_an_update_keeps_edited_tolerances_and_absent_rows(bench, tmp_path):
    def stored():
        return json.loads((tmp_path / "baseline.json").read_text())

    bench("check", write([record("a", 30), record("b", 9)], tmp_path / "1"), *BASELINE, "--update")
    content = stored()
    content["rows"]["phantom: a (tiny)"]["metrics"]["cider"]["tolerance"] = 0.001
    (tmp_path / "baseline.json").write_text(json.dumps(content))
    later = write([record("a", 50)], tmp_path / "2")
    said = bench("check", later, *BASELINE, "--update").err
    assert "kept 1 tolerances" in said
    assert "phantom: b (tiny)" in said
    assert len(stored()["rows"]) == 2
    bench("check", later, *BASELINE, "--update", "--prune")
    ((_, row),) = stored()["rows"].items()
    cider, bleu = row["metrics"]["cider"], row["metrics"]["bleu_1"]
    assert (cider["value"], cider["tolerance"]) == (record("a", 50).value("cider"), 0.001)
    assert bleu["tolerance"] is None
    for by, status in ((0.0009, 0), (0.0011, 1)):
        bench("check", write([moved(record("a", 50), by)], later), *BASELINE, status=status)
