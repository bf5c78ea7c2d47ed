"""Slices and each study's scores: their values, and that they add up to the whole."""

import csv
import json

import numpy as np
import pytest
from scipy.stats import t
from sklearn.metrics import f1_score

from bench.api import leaderboard
from metrics import LABELS, InputError, Scorer
from tests.leaderboards.records import DATASET
from tests.support import IU, SHARED, needs_shared, read_csv, write_annotation

REFERENCES = DATASET.splits["test"].reports
SYSTEM = REFERENCES[:20] + DATASET.splits["train"].reports
SEX = ["F"] * 20 + ["M"] * 37 + [""] * 3
AGE = [str(20 + row) for row in range(60)]
METRICS = "bleu,rouge,cider,ce"
FILE = ["both.csv", "--metrics", METRICS]


@pytest.fixture
def files(tmp_path):
    ids = ["=1+1", *(f"s{row}" for row in range(59))]
    for name, system in (("both.csv", SYSTEM), ("other.csv", REFERENCES[:30] + SYSTEM[30:])):
        with (tmp_path / name).open("w", newline="") as file:
            rows = zip(ids, system, REFERENCES, SEX, AGE, strict=True)
            csv.writer(file).writerows([["id", "prediction", "reference", "Sex", "age"], *rows])


def sliced(by, **attributes):
    scorer = DATASET.scorer("test", metrics=METRICS, attributes=attributes)
    return scorer.score(SYSTEM, 200, by)


def test_slices_add_up_to_the_whole():
    scores = sliced("normal,length,seen,sex,age", sex=SEX, age=AGE)
    for by in ("normal", "length", "seen", "sex", "age"):
        own = [each for each in scores.slices if each.by == by]
        assert sum(each.samples for each in own) == 60
        for name in ("cider", "rouge_l", "ce_accuracy"):
            total = sum(each.samples * each[name].value for each in own)
            assert total / 60 == pytest.approx(scores[name].value)


def test_a_slice_has_the_scores_of_its_reports_and_a_gap_to_each_later_one():
    women, men, missing = sliced("sex", sex=SEX).slices
    alone = Scorer(
        REFERENCES[20:57], training=DATASET.tokenised, dataset=DATASET.text, metrics=METRICS
    ).score(SYSTEM[20:57], 0)
    for name in ("bleu_4", "rouge_l", "ce_f1_macro"):
        assert men[name].value == pytest.approx(alone[name].value)
    gap = women.gaps["M"]["ce_f1_micro"]
    assert gap.value == pytest.approx(1 - men["ce_f1_micro"].value)
    # The first slice is right on every resample, so the gap varies just as the second does. It has
    # the degrees of freedom of the smaller slice.
    widths = [t.ppf(0.975, size - 1) * np.sqrt(size / (size - 1)) for size in (20, 37)]
    margin = men["ce_f1_micro"].high - men["ce_f1_micro"].value
    assert gap.value - gap.low == pytest.approx(margin * widths[0] / widths[1])
    assert (missing.name, missing.samples, missing["cider"].low) == ("(missing)", 3, None)


def test_a_slice_of_everything_has_the_interval_of_the_whole():
    scores = sliced("site", site=["a"] * 60)
    assert scores.slices[0]["cider"].low == pytest.approx(scores["cider"].low)


def test_findings_have_the_counts_of_the_labels():
    scores = sliced("finding")
    support = {k: v["support"] for k, v in scores.per_label.items() if k != "No Finding"}
    assert {s.name: s.samples for s in scores.slices} == {k: n for k, n in support.items() if n}


@pytest.mark.parametrize(
    ("by", "cells", "expected"),
    [
        ("x:40,65", AGE, {"under 40": 20, "40 to under 65": 25, "65 or more": 15}),
        ("x", AGE, {"under 40": 20, "40 to under 60": 20, "60 or more": 20}),
        ("x", [10, "10.0", 2, "NaN"] * 15, {"2": 15, "10": 30, "(missing)": 15}),
        ("x:each", list(range(12)) * 5, dict.fromkeys(map(str, range(12)), 5)),
    ],
)
def test_numbers_are_cut_into_ranges(by, cells, expected):
    assert {each.name: each.samples for each in sliced(by, x=cells).slices} == expected


@pytest.mark.parametrize(
    ("by", "message"),
    [
        ("sexx", "did you mean 'sex'"),
        ("sex:3", "needs numbers"),
        ("age:old", "are numbers"),
        ("age:each", "50 at most"),
        ("view", "needs a view column"),
    ],
)
def test_a_bad_slice_is_named(by, message):
    with pytest.raises(InputError, match=message):
        sliced(by, sex=SEX, age=AGE)


@pytest.mark.slow
def test_the_commands_slice_by_a_files_columns(bench, refused, files):
    found = json.loads(bench("score", *FILE, "--by", "sex", "--by", "normal", "--json").out)
    assert [each["samples"] for each in found["slices"][:3]] == [20, 37, 3]
    assert found["slices"][0]["metrics"]["rouge_l"]["value"] == pytest.approx(1)
    assert "F minus M" in bench("score", *FILE, "--by", "sex").out
    assert "training reports" in refused("score", *FILE, "--by", "seen")

    command = ["compare", "both.csv", "other.csv", "--metrics", "rouge", "--references", "both.csv"]
    found = json.loads(bench(*command, "--by", "sex", "--json").out)
    women, men, _ = (each["metrics"]["rouge_l"][0] for each in found["slices"])
    assert (women["difference"], women["p"]) == (0, 1)
    assert men["low"] > 0 and men["p"] < 0.01
    assert men["difference"] * 37 / 60 == pytest.approx(found["differences"][0]["difference"])
    assert "By sex" in bench(*command, "--by", "sex").out


def test_each_studys_scores_add_up_to_the_whole(bench, refused, files, tmp_path):
    found = json.loads(bench("score", *FILE, "--per-study", "each.csv", "--json").out)
    whole = {name: score["value"] for name, score in found["metrics"].items()}
    rows = read_csv(tmp_path / "each.csv")
    assert rows[0]["id"] == "'=1+1"

    def column(name):
        return np.array([float(row[name]) for row in rows if row[name]])

    for name in ("cider", "rouge_l", "ce_f1_example"):
        assert column(name).mean() == pytest.approx(whole[name])
    precisions = [
        column(f"bleu:matches_{n}").sum() / column(f"bleu:ngrams_{n}").sum() for n in (1, 2, 3, 4)
    ]
    ratio = column("bleu:reference_length").sum() / column("bleu:prediction_length").sum()
    assert np.prod(precisions) ** 0.25 * min(1, np.exp(1 - ratio)) == pytest.approx(whole["bleu_4"])
    sides = (np.array([column(f"{s}:{x}") for x in LABELS]).T for s in ("reference", "prediction"))
    macro = f1_score(*sides, average="macro", zero_division=np.nan)
    assert macro == pytest.approx(whole["ce_f1_macro"])
    assert "overwrite" in refused("score", *FILE, "--per-study", "both.csv")


def test_a_saved_row_keeps_built_in_slices_alone_and_every_column(bench, files, tmp_path):
    bench("score", *FILE, "--by", "sex", "--name", "mine")
    bench("score", "both.csv", "--metrics", "rouge", "--name", "mine")
    (folder,) = (tmp_path / "runs").iterdir()
    slices = json.loads((folder / "result.json").read_text())["slices"]
    assert {each["by"] for each in slices} == {"normal", "finding", "length"}
    assert all({"cider", "rouge_l"} <= set(each["metrics"]) for each in slices)
    assert {"cider", "rouge_l"} <= set(read_csv(folder / "per-study.csv")[0])


@pytest.mark.slow
def test_a_leaderboard_computes_the_slices_that_records_lack(bench, refused, tmp_path):
    annotation = write_annotation(tmp_path / "data") / "annotation.json"
    content = json.loads(annotation.read_text())
    for number, study in enumerate(content["test"]):
        study["site"] = "north" if number < 5 else "south"
    annotation.write_text(json.dumps(content))
    command = ["run", "--methods", "random", "--data", "data", "--preset", "tiny", "--seeds", "0,1"]
    bench(*command, "--metrics", METRICS, "--no-constant")

    def slices(by, data=None):
        leaderboard(tmp_path / "runs", out=tmp_path, by=by, data=data)
        return json.loads((tmp_path / "slices.json").read_text())[0]["rows"][0]["slices"]

    stored, whole = slices("normal"), []
    for path in tmp_path.glob("runs/*/result.json"):
        record = json.loads(path.read_text())
        whole.append(record["metrics"]["cider"]["value"])
        del record["slices"]
        path.write_text(json.dumps(record))
    for old, new in zip(stored, slices("normal"), strict=True):
        assert new["metrics"]["cider"] == pytest.approx(old["metrics"]["cider"], abs=1e-6)
    moved = (tmp_path / "data").rename(tmp_path / "moved")
    assert "give --data" in refused("leaderboard", "runs", "--by", "site")
    north, south = (each["metrics"]["cider"]["value"] for each in slices("site", moved))
    assert (5 * north + 7 * south) / 12 == pytest.approx(np.mean(whole))
    for path in tmp_path.glob("runs/*/predictions.jsonl"):
        path.unlink()
    assert "predictions.jsonl" in refused("leaderboard", "runs", "--by", "site", "--data", moved)


@needs_shared
def test_seen_references_of_iu_xray(bench):
    command = ["score", SHARED / "predictions/cvt2distilgpt2.csv", "--data", IU, "--by", "seen"]
    seen, unseen = json.loads(bench(*command, "--metrics", "cider", "--json").out)["slices"]
    assert (seen["samples"], unseen["samples"]) == (277, 313)
    values = [each["metrics"]["cider"]["value"] for each in (seen, unseen)]
    assert values == pytest.approx([1.2, 0.25], abs=0.02)
