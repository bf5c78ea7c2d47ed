import json
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from metrics import Score
from tests.leaderboards.records import record, write

BASELINE = ("--baseline", "baseline.json")


def moved(original, by):
    return replace(
        original, metrics=original.metrics | {"cider": Score(original.value("cider") + by)}
    )


@pytest.fixture
def gate(bench, tmp_path):
    def call(before, after, status):
        bench("check", write(before, tmp_path / "before"), *BASELINE, "--update")
        return bench(
            "check", write(after, tmp_path / "after"), *BASELINE, "--junit", "a.xml", status=status
        )

    return call


@pytest.mark.parametrize(("by", "status"), [(1e-10, 0), (1e-8, 1), (-1e-8, 1)])
def test_rescoring_must_agree_to_nine_places(gate, by, status):
    scored = replace(record("a", 30), preset=None)
    assert ("moved" in gate([scored], [moved(scored, by)], status).out) == bool(status)


@pytest.mark.parametrize(("by", "status"), [(0.49, 0), (-0.51, 1)])
def test_retraining_has_a_band_of_five_deviations(gate, by, status):
    first = record("a", 30)
    seeds = [replace(moved(first, step), seed=n) for n, step in enumerate((-0.1, 0, 0.1))]
    assert ("moved" in gate(seeds, [moved(first, by)], status).out) == bool(status)


@pytest.mark.parametrize(("share", "status"), [(0.09, 0), (0.11, 1)])
def test_one_seed_has_the_default_band(gate, share, status):
    first = record("a", 30)
    after = moved(first, share * first.value("cider"))
    assert ("moved" in gate([first], [after], status).out) == bool(status)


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
    assert bleu["tolerance"] == 0.1 * record("a", 50).value("bleu_1")
