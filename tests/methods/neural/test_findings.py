import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit

from methods.neural.findings import (
    FINDINGS,
    Calibration,
    Phrasebook,
    Reader,
    _in_the_drafts_words,
    best_threshold,
)
from methods.neural.vocabulary import Vocabulary
from methods.wording import STATEMENTS
from metrics import LABELS, InputError, load_labeler
from metrics.clinical.labels import present
from tests.support import make_method, results


def stated_findings(reports):
    return present(load_labeler().label(reports))[:, 1:]


class SeesFractures:
    def label(self, reports):
        labels = load_labeler().label(reports)
        labels[["cracked" in report for report in reports], LABELS.index("Fracture")] = 1
        return labels


def test_drafts_are_read_as_the_tasks_labeler_reads_them_whatever_the_default(task, monkeypatch):
    reader = Reader.of(replace(task, reports=["a cracked rib ."], labeler=SeesFractures()))
    assert "cracked" not in repr(reader)
    monkeypatch.setattr(type(load_labeler()), "label", lambda *_: pytest.fail("it may change"))
    stated = reader.stated(["a cracked rib . mild cardiomegaly .", "no edema .", ""])
    names = [[FINDINGS[i] for i in np.flatnonzero(row)] for row in stated]
    assert names == [["Cardiomegaly", "Fracture"], [], []]


def test_the_phrasebook_holds_nothing_that_an_image_cannot_tell():
    reports = [
        *["stable cardiomegaly . no pleural effusion . there is a 5 mm nodule ."] * 5,
        *["the heart is mildly enlarged . cardiomegaly and a pleural effusion ."] * 4,
        *["the heart is normal in size . mild cardiomegaly . xxxx left pleural effusion ."] * 3,
        "gigantic cardiomegaly .",  # too rare a word for the model to write
    ]
    book = Phrasebook.of(reports, Vocabulary.of_words(reports, 3), 20, load_labeler())
    assert book.statements["Cardiomegaly"] == [
        "the heart is mildly enlarged .",
        "mild cardiomegaly .",
    ]
    assert book.denials["Cardiomegaly"] == "the heart is normal in size ."
    assert book.denials["Fracture"] == "no pleural effusion ."
    for name in ("Lung Lesion", "Pleural Effusion"):
        assert book.statements[name] == list(STATEMENTS[name])


def test_calibration_recovers_the_true_probabilities_and_ignores_noise():
    random = np.random.default_rng(0)
    signal, noise = random.normal(size=(2, 4000, 3))
    chances = expit(np.array([-3, -2.5, -2]) + signal)
    truth = random.random(chances.shape) < chances
    scores = np.stack([signal * [1, 10, 0.1] + [0, 50, -7], noise], 2)  # each on its own scale
    silent = np.zeros_like(truth)
    fitted = Calibration.fit(scores, silent, truth, truth)
    assert abs(fitted.probabilities(scores, silent) - chances).mean() < 0.01


@pytest.mark.parametrize("is_right", [True, False])
def test_a_drafts_findings_are_kept_only_if_validation_bears_them_out(is_right):
    random = np.random.default_rng(0)
    truth, other = random.random((2, 300, 13)) < 0.1
    scores, drafted = random.normal(size=(300, 13, 1)), truth if is_right else other
    fitted = Calibration.fit(scores, drafted, truth, truth)
    chances = fitted.probabilities(scores, drafted)
    if is_right:
        assert ((chances >= fitted.threshold) == truth).mean() > 0.995
    else:
        assert chances[drafted].max() < 0.2


def test_validation_without_a_finding_gives_low_probabilities():
    nothing = np.zeros((1, 13), bool)
    fitted = Calibration.fit(np.ones((1, 13, 1)), nothing, nothing, np.zeros((40, 13), bool))
    assert fitted.probabilities(np.ones((2, 13, 1)), nothing).max() < 0.02


def test_the_threshold_is_half_of_the_best_f1():
    chances = np.random.default_rng(0).beta(0.3, 4, (2000, 13))
    threshold = best_threshold(chances)
    stated = chances >= threshold
    assert threshold == pytest.approx(chances[stated].sum() / (stated.sum() + chances.sum()), 0.01)


def test_the_drafts_own_sentence_is_kept_if_all_that_it_states_is_wanted():
    draft = "severe cardiomegaly and a pleural effusion . lungs are clear ."
    wanted = {"Cardiomegaly": "a .", "Pleural Effusion": "b .", "Fracture": "c ."}
    reader = Reader("builtin:chexpert", {})
    assert list(_in_the_drafts_words(draft, wanted, reader).values()) == [
        "severe cardiomegaly and a pleural effusion .",
        "c .",
    ]
    assert _in_the_drafts_words(draft, {"Cardiomegaly": "a ."}, reader) == {"Cardiomegaly": "a ."}


@pytest.mark.slow
@pytest.mark.parametrize("name", ["dcl", "kb_align"])
def test_reports_state_exactly_the_findings_above_the_threshold(task, tmp_path, name):
    method = make_method(name, decoding="findings", epochs=2, min_count=1, max_length=24)
    method.train(task)
    method.save(tmp_path)
    loaded = type(method)(method.config)
    loaded.load(tmp_path)
    assert loaded.generate(task.validation) == method.generate(task.validation)
    assert method.holds_reports

    counts = []
    for threshold in (1, 0.15, 0.001):
        method.config = replace(method.config, finding_threshold=threshold)
        predictions = method.generate(task.validation)
        chances = np.array([[p.probabilities[each] for each in FINDINGS] for p in predictions])
        said = stated_findings([p.report for p in predictions])
        assert said.tolist() == (chances >= threshold).tolist()
        counts.append(said.sum())
    assert 0 == counts[0] < counts[1] < counts[2]


def test_a_model_that_was_never_calibrated_says_so(task):
    method = make_method("kb_base", decoding="findings", max_length=5)
    method.set_up(task)
    with pytest.raises(InputError, match="not calibrated"):
        method.generate(task.validation)


@pytest.mark.slow
def test_a_finished_run_is_calibrated_without_training_again(bench, small_phantom, tmp_path):
    run = ["run", "--methods", "kb_base", "--preset", "tiny", "--no-constant"]
    run += ["--set", "epochs=2", "--set", "max_length=12"]
    bench(*run, "--out", "shared")
    again = bench(*run, "--out", "shared", "--set", "decoding=findings")
    assert "only the decoding differs" in again.out + again.err
    bench(*run, "--out", "alone", "--set", "decoding=findings")

    reused, alone = (
        next((tmp_path / out).rglob("findings.json")).parents[1] for out in ("shared", "alone")
    )
    for file in ("predictions.jsonl", "probabilities.jsonl", "model/findings.json"):
        assert (reused / file).read_text() == (alone / file).read_text()
    assert {path.name for path in reused.iterdir()} == {path.name for path in alone.iterdir()}
    assert "findings.json" in json.loads((reused / "model/card.json").read_text())["files"]
    assert results(reused)[0]["details"] == results(alone)[0]["details"]
