from dataclasses import dataclass

import numpy as np
import pytest

from metrics import (
    Config,
    InputError,
    Metric,
    Output,
    Scorer,
    Statistic,
    Unavailable,
    mean_of,
    setting,
)
from metrics.registry import split_specs
from tests.support import ROOT

LENGTH = f"{ROOT}/docs/examples/length.py:LengthError"
REFERENCES = [" ".join(["word"] * count) + " ." for count in range(1, 21)]
LONGER = [f"extra {'more ' * (row % 2)}{text}" for row, text in enumerate(REFERENCES)]


@dataclass(frozen=True)
class Options(Config):
    word: str = setting("more", "what to count")
    weight: float = setting(1.0, "of each use")


class Uses(Metric):
    Config, argument, outputs = Options, "word", (Output("uses"),)

    def statistic(self, pairs):
        counts = [text.split().count(self.config.word) for text in pairs.predictions]
        return mean_of("uses", self.config.weight * np.array(counts))


def test_a_users_metric_gets_intervals_shuffles_and_tests():
    scorer = Scorer(REFERENCES, metrics=[LENGTH, "bleu"])
    scores = scorer.score(LONGER)
    found = scores["length_error"]
    assert found.low < found.value == 1.5 < found.high
    assert list(scores.metrics) == ["bleu_1", "bleu_2", "bleu_3", "bleu_4", "length_error"]
    assert not scores.outputs["length_error"].higher_is_better
    assert scorer.shuffled(LONGER)["length_error"].value > 4
    *_, bleu, length = scorer.compare(REFERENCES, {"longer": LONGER}, resamples=999)
    assert (bleu.metric, length.metric, length.difference) == ("bleu_4", "length_error", 1.5)
    assert length.p < 0.01


def test_options_change_the_score_and_its_signature():
    def scored(spec):
        scores = Scorer(REFERENCES, metrics=spec).score(LONGER, resamples=0)
        return scores["uses"].value, scores.outputs["uses"].signature

    own = f"{__file__}:Uses"
    specs = [own, f"{own}:extra", f"{own}:word=extra,weight=3", [Uses(Options(weight=4))]]
    values, signatures = zip(*map(scored, specs), strict=True)
    assert values == (0.5, 1, 3, 2)
    assert len(set(signatures)) == 4


def test_a_comma_divides_metrics_or_options():
    assert split_specs("bleu, a.py:A:x=1,y=2,ce,name,z=3") == [
        *("bleu", "a.py:A:x=1,y=2", "ce", "name:z=3")
    ]


def test_a_package_can_register_a_metric(tmp_path, monkeypatch):
    (info := tmp_path / "mine-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: mine\nVersion: 1\n")
    (info / "entry_points.txt").write_text(f"[bench.metrics]\nshipped = {__name__}:Uses\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert Scorer(REFERENCES, metrics="shipped:weight=2").score(LONGER)["uses"].value == 1


def metric(compute):
    return type("Mine", (Metric,), {"outputs": [Output("x")], "statistic": compute})


def test_a_metric_that_cannot_be_had_is_missing_with_its_reason():
    def absent(self, pairs):
        raise Unavailable("no weights")

    scores = Scorer(REFERENCES, metrics=[metric(absent), "rouge"]).score(REFERENCES)
    assert (scores["x"].value, scores["x"].reason) == (None, "no weights")
    assert scores["rouge_l"].value == 1


@pytest.mark.parametrize(
    ("compute", "message"),
    [
        (lambda self, pairs: 1 / 0, "ZeroDivisionError"),
        (lambda self, pairs: 0.5, "must return a Statistic"),
        (lambda self, pairs: mean_of("x", [1, 2]), "for 20"),
        (lambda self, pairs: mean_of("y", [1] * 20), "but it gave"),
        (lambda self, pairs: Statistic(np.ones((20, 3)), lambda t: {"x": t[0]}), "leading axes"),
    ],
)
def test_a_mistake_in_a_metric_is_one_line(compute, message):
    with pytest.raises(InputError, match=f"the metric Mine failed: .*{message}"):
        Scorer(REFERENCES, metrics=[metric(compute)]).score(LONGER)


@pytest.mark.parametrize(
    ("specs", "message"),
    [
        ("blue", "did you mean 'bleu'"),
        ("bleu:n=2", "has no options"),
        ([Uses, Uses(Options("a"))], "two of the metrics"),
        ([dict], "not a subclass"),
    ],
)
def test_a_bad_choice_of_metrics_is_refused(specs, message):
    with pytest.raises(InputError, match=message):
        Scorer(REFERENCES, metrics=specs)


class Renamed:
    name = "another"


def test_references_that_differ_only_in_rare_words_get_two_signatures():
    def scorer(word, labeler):
        references = [f"there is {word} ."]
        return Scorer(references, training=["there is ."] * 10, labeler=labeler)

    one, other = scorer("edema", Renamed()), scorer("pneumonia", Renamed())
    assert one.references == other.references
    assert one.signature != other.signature
    assert one.signature != other.signature

    one, other = scorer("edema", "builtin:chexpert"), scorer("pneumonia", "builtin:chexpert")
    assert one.outputs["ce_f1_micro"] != other.outputs["ce_f1_micro"]
    assert one.outputs["cider"] == other.outputs["cider"]
