import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocoevalcap.rouge.rouge import Rouge

from metrics import InputError, Scorer, score
from metrics.base.files import MAX_CHARACTERS
from metrics.readers.missing import why_missing
from metrics.readers.reports import read_reports
from metrics.text.ngrams import Overlap, _sorted, constant_overlaps, rouge
from tests.metrics.oracle import coco_scores
from tests.support import SHARED, made_up_reports, needs_java, needs_shared

TEXT = ("bleu", "rouge", "cider")
REFERENCES = [
    "No effusion. The heart is normal.",
    "A nodule lies in the left lung.",
    "Clear lungs.",
]
PREDICTIONS = ["No effusion. The heart is large.", "A nodule in the lung.", "The lungs are clear."]


def values(scores):
    return {name: result.value for name, result in scores.metrics.items()}


def reports(shortest):
    return st.lists(st.sampled_from("abcde."), min_size=shortest, max_size=80).map(" ".join)


@given(
    st.lists(st.tuples(reports(0), reports(1)), min_size=2, max_size=8, unique_by=lambda p: p[1])
)
def test_equal_to_pycocoevalcap(pairs):
    predictions, references = map(list, zip(*pairs, strict=True))
    ours = score(predictions, references, 0, protocol="none", metrics=TEXT)
    said = ["" if why_missing(text) else text for text in predictions]  # such as a lone full stop
    assert values(ours) == pytest.approx(coco_scores(said, references), abs=1e-9)


@needs_shared
@pytest.mark.parametrize(
    ("file", "expected", "distinct"),
    [
        (
            "cvt2distilgpt2.csv",
            [0.473413, 0.303623, 0.223991, 0.175243, 0.199906, 0.376114, 0.694108],
            4,
        ),
        ("aamn_res.csv", [0.466359, 0.304067, 0.211967, 0.155082, 0.189961, 0.357969, 0.336719], 1),
    ],
)
def test_published_outputs_score_as_pycocoevalcap_scores_them(annotation, file, expected, distinct):
    ids = [record["id"] for record in annotation["test"]]
    scores = score(
        read_reports(SHARED / "predictions" / file).aligned(ids),
        [record["report"] for record in annotation["test"]],
        dataset="iu_xray",
        training=[record["report"] for record in annotation["train"]],
    )
    assert list(values(scores).values())[:7] == pytest.approx(expected, abs=5e-7)
    assert scores.distinct_reports == distinct


@pytest.mark.parametrize(
    "protocol", ["r2gen-full", "dcl", pytest.param("coco", marks=needs_java), "none"]
)
def test_any_whitespace_scores_as_a_space(protocol):
    def broken(texts):
        gaps = ("\n", "\r", "\f", "\u2028", "\r\n \t", "\x85", "\xa0")
        return [
            text.replace(" ", gaps[(i + 3 * j) % 7], 2)
            for j in range(3)
            for i, text in enumerate(texts)
        ]

    # To the default labeler and to finding_errors, a line break can end an item of a list.
    metrics = "bleu,meteor,rouge,cider,ce"
    options = {"protocol": protocol, "labeler": "builtin:chexpert", "metrics": metrics}
    clean = score(PREDICTIONS * 3, REFERENCES * 3, 0, **options)
    found = score(broken(PREDICTIONS), broken(REFERENCES), 0, **options)
    assert (found.signature, found.metrics) == (clean.signature, clean.metrics)


def test_bars_are_text_on_both_sides():
    def rate(prediction):
        return score([prediction], ["left ||| right"], 0, protocol="none", metrics=["meteor"])[
            "meteor"
        ].value

    assert rate("left ||| right") == pytest.approx(1)
    assert rate("left") < rate("left right") < 1


def test_an_empty_prediction_is_kept_and_earns_nothing():
    scores = score(["", REFERENCES[1]], REFERENCES[:2], metrics=["rouge", "ce"])
    assert (scores["rouge_l"].value, scores.empty_reports) == (0.5, 1)
    assert scores.per_label["No Finding"]["recall"] == 0


def test_an_empty_reference_is_named():
    with pytest.raises(InputError, match="'007'"):
        Scorer(["Clear.", " \n"], ids=["1", "007"])


@pytest.mark.parametrize("count", [1, 3])
def test_cider_is_undefined_when_all_references_are_equal(count):
    result = score(["Clear."] * count, ["Clear."] * count, metrics=TEXT)["cider"]
    assert result.value is None
    assert "different references" in result.reason


@pytest.mark.parametrize(
    ("predictions", "message"),
    [
        (PREDICTIONS[:2], "2 predictions for 3"),
        (["a", None, "b"], "prediction 2 is NoneType"),
        (["a", "b", "c" * (MAX_CHARACTERS + 1)], "prediction 3 is over"),
        ("abc", "not one string"),
    ],
)
def test_bad_lists_are_refused(predictions, message):
    with pytest.raises(InputError, match=message):
        score(predictions, REFERENCES)


def test_the_signature_follows_every_choice_but_not_the_order():
    def signature(references=REFERENCES, ids=("a", "b", "c"), **options):
        return Scorer(references, ids=ids, **options).signature

    variants = [
        signature(),
        signature(ids=("a", "b", "d")),
        signature(references=PREDICTIONS),
        signature(protocol="dcl"),
        signature(uncertain=1),
    ]
    assert len(set(variants)) == len(variants)
    assert signature(REFERENCES[::-1], ("c", "b", "a")) == signature()


def test_scoring_imports_no_torch():
    code = (
        "import sys, metrics; metrics.score(['a b'], ['a c'], metrics=['bleu', 'ce']);"
        "import leaderboards.tables.ranking, bench.cli; sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_a_constant_report_has_the_overlap_of_its_copies():
    references = [*made_up_reports(20, 0), "a a a b", "b"]
    reports = [references[3], "a a b a a a a", "unseen", ""]
    for report, ours in zip(reports, constant_overlaps(reports, references), strict=True):
        for name, expected in vars(Overlap([report] * 22, references)).items():
            assert getattr(ours, name) == pytest.approx(expected, abs=1e-12)


def test_many_pairs_of_unequal_lengths_have_pycocoevalcaps_rouge():
    predictions, references = made_up_reports(600, 0), made_up_reports(600, 1)
    predictions[:2], references[0] = (" ".join(references[5:15]), ""), " ".join(references[8:12])
    expected = [Rouge().calc_score([p], [r]) for p, r in zip(predictions, references, strict=True)]
    assert rouge(Overlap(predictions, references)).rows[:, 0] == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("large", [7, 2**62])
def test_ngrams_are_sorted_whether_or_not_they_fit_one_number_with_their_places(large):
    keys, places = _sorted(np.array([large, 3, large, 3]), np.array([9, 5, 2, 8]))
    assert (keys.tolist(), places.tolist()) == ([3, 3, large, large], [5, 8, 2, 9])
