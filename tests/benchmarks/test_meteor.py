"""Our METEOR against the Java program with its whole table, on too many pairs for the suite."""

import json

import pytest

from metrics.readers.reports import read_reports
from metrics.text.meteor import meteor, statistics
from metrics.text.protocols import PROTOCOLS, Protocol
from tests.metrics.meteor_oracle import java_scores, java_statistics, perturbed
from tests.support import IU, SHARED, made_up_reports, needs_java, needs_shared

pytestmark = needs_java


def prepared(pairs, training):
    """The pairs under each protocol in turn."""
    predictions, references = zip(*pairs, strict=True)
    for name in PROTOCOLS:
        protocol = Protocol(name, "iu_xray", training)
        yield list(
            zip(protocol.predictions(predictions), protocol.references(references), strict=True)
        )


def assert_equal_to_java(corpora, folder):
    distinct = list(dict.fromkeys(pair for corpus in corpora for pair in corpus))
    expected = java_statistics(distinct)
    differs = (statistics(distinct) != expected).any(1)
    assert [pair for pair, is_wrong in zip(distinct, differs, strict=True) if is_wrong] == []
    rows = {pair: row for row, pair in enumerate(distinct)}
    for corpus in corpora:
        *each, whole = java_scores(expected[[rows[pair] for pair in corpus]], folder)
        ours = meteor(*zip(*corpus, strict=True))
        assert ours.finish(ours.rows)["meteor"] == pytest.approx(each, abs=1e-9)
        assert ours.values()["meteor"] == pytest.approx(whole, abs=1e-9)


@needs_shared
def test_published_predictions(tmp_path):
    splits = json.loads((IU / "annotation.json").read_text())
    training, references = ([r["report"] for r in splits[name]] for name in ("train", "test"))
    corpora = []
    for file in ("aamn_res.csv", "cvt2distilgpt2.csv"):
        reports = read_reports(SHARED / "predictions" / file)
        predictions = reports.aligned([record["id"] for record in splits["test"]])
        corpora += prepared(zip(predictions, references, strict=True), training)
    assert_equal_to_java(corpora, tmp_path)


def test_20000_perturbed_pairs(tmp_path):
    reports = made_up_reports(500, 0)
    if IU.exists():
        reports += [r["report"] for r in json.loads((IU / "annotation.json").read_text())["train"]]
    assert_equal_to_java(list(prepared(perturbed(reports, 20_000, seed=0), reports)), tmp_path)
