import hashlib
import random
from pathlib import Path

import numpy as np
import pytest

from bench.datasets import phantom
from methods.wording import STATEMENTS
from metrics import LABELS, load_labeler
from metrics.clinical.labelers.meaning import words as vocabulary
from metrics.text.protocols import clean_r2gen
from tests.metrics.clinical.test_rules import held_out_figures
from tests.support import needs_shared, read_csv

label = load_labeler().label
NORMAL = {"No Finding": 1}
# Where the sentences, which were labelled before the rules were written, differ from them.
KNOWN_MISSES = {
    "Borderline cardiomegaly.",
    "Once the chest tube is out, repeat the film.",
    "The NG tube passes below the diaphragm and is not seen beyond that.",
    "Bilateral effusions, resolved on the left.",
    "No larger pneumothorax or effusion is seen.",
    "The pneumothorax resolved and then re-expanded after the tube was pulled.",
    "The lead has pulled out of the ventricle.",
    "See whether the pneumothorax has resolved on the next film.",
}


def mentioned(report, label=label):
    return {n: v for n, v in zip(LABELS, label([report])[0], strict=True) if not np.isnan(v)}


def hard_sentences(aside):
    """The third that was set aside is for measuring only: never mend a rule by its failures."""
    rows = read_csv(Path(__file__).with_name("hard_sentences.csv"))
    return [r for r in rows if (hashlib.sha256(r["report"].encode()).digest()[0] % 3 == 0) == aside]


def hard_kinds(which):
    """Findings that come back, denied changes, devices, open questions, history and ratios."""
    return [r for r in read_csv(Path(__file__).with_name("hard_kinds.csv")) if r["set"] == which]


def is_right(row, label=label, cleaned=False):
    report = row["report"].replace("\\n", "\n")
    found = mentioned(clean_r2gen(report, iu=False) if cleaned else report, label)
    expected = (item.split("=") for item in row["expected"].split("; "))
    return all(found.get(name) == (int(value) if value else None) for name, value in expected)


def aside_figures(label=label):
    rows = hard_sentences(aside=True)
    return {
        "sentences": len(rows),
        "raw": np.mean([is_right(row, label) for row in rows]),
        "cleaned": np.mean([is_right(row, label, cleaned=True) for row in rows]),
    }


def test_the_sentences_that_the_rules_were_written_for():
    rows = hard_sentences(aside=False) + hard_kinds("development")
    assert {row["report"] for row in rows if not is_right(row)} == KNOWN_MISSES
    assert np.mean([is_right(row, cleaned=True) for row in rows]) >= 0.96


def test_the_sentences_that_were_set_aside():
    figures = aside_figures()
    assert min(figures["raw"], figures["cleaned"]) >= 0.9
    assert np.mean([is_right(row) for row in hard_kinds("aside")]) >= 0.95


@pytest.mark.parametrize(
    ("report", "expected"),
    [
        ("", {}),
        ("Scoliosis.", {}),
        ("Calcified nodule.", {}),
        ("No scoliosis.", NORMAL),
        ("A pacemaker.", NORMAL | {"Support Devices": 1}),
        ("Evaluate for pneumonia.", NORMAL),
        ("The heart and lungs have XXXX XXXX in the interval.", {}),
        ("the the the .", {}),
        ("I'm sorry, I can't help with that.", {}),
        ("CTR 17/30.", {"Cardiomegaly": 1}),
        ("CTR 0.45.", NORMAL | {"Cardiomegaly": 0}),
        ("The heart is normal. CTR 0.52.", NORMAL | {"Cardiomegaly": 0}),
        ("The mediastinum is stable.", NORMAL),
        ("Edema. No edema. Possible edema.", {"Edema": 1}),
        ("No right effusion. Possible left effusion.", {"Pleural Effusion": -1}),
        ("Congestion without edema.", {"Edema": 0}),
        ("Scarring or atelectasis.", {"Atelectasis": 1, "Lung Opacity": 1}),
        ("Scarring versus atelectasis.", {"Atelectasis": -1, "Lung Opacity": -1}),
        ("Atelectasis/pneumonia.", {"Atelectasis": -1, "Pneumonia": -1}),
        ("No change in the edema or effusions.", {"Edema": 1, "Pleural Effusion": 1}),
        ("There is no enlargement of the heart.", NORMAL | {"Cardiomegaly": 0}),
        ("No tube malposition.", NORMAL | {"Support Devices": 1}),
        ("The drain needs to be resited or removed.", NORMAL | {"Support Devices": 1}),
        ("Probable edema and obvious fractures.", {"Edema": -1, "Fracture": 1}),
        ("No edema or visible pleural fluid.", NORMAL | {"Edema": 0, "Pleural Effusion": 0}),
        ("A fracture could be missed.", NORMAL),
    ],
)
def test_conventions_on_raw_and_cleaned_text(report, expected):
    assert mentioned(report) == expected
    assert mentioned(clean_r2gen(report, iu=True)) == expected


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_wrapped_report_with_sections(line_end):
    lines = [
        " INDICATION:  Cough.  Known lung mass.  Rule out",
        " pneumonia.",
        "",
        " FINDINGS:",
        "",
        " The tracheostomy is in place.  There is no focal consolidation, overt",
        " edema or pneumothorax.",
    ]
    denied = dict.fromkeys(("Consolidation", "Edema", "Pneumothorax"), 0)
    assert mentioned(line_end.join(lines)) == NORMAL | denied | {"Support Devices": 1}


def test_the_phantoms_sentences():
    names = {"nodule": "Lung Lesion", "effusion": "Pleural Effusion", "device": "Support Devices"}
    for finding, sides in phantom._SENTENCES.items():
        for value, sentences in zip((1, 0), sides, strict=True):
            for sentence in filter(None, sentences):
                for text in (sentence.format("left"), clean_r2gen(sentence.format("left"), False)):
                    found = mentioned(text)
                    found.pop("No Finding", None)
                    assert found == {names.get(finding, finding.title()): value}, text
    assert mentioned(" ".join(phantom._CLOSINGS)) == NORMAL


def test_guideds_sentences():
    for name, sentences in STATEMENTS.items():
        for sentence in sentences:
            assert mentioned(sentence).items() - NORMAL.items() == {(name, 1)}


WORDS = (
    " ".join([*vocabulary.CUES.values(), *vocabulary.ROLES.values(), *vocabulary.FINDINGS.values()])
    .replace("|", " ")
    .split()
)
SIGNS = [
    *",.:?\n/()-#",
    "heart",
    "no",
    "or",
    "edema",
    "tube",
    "is",
    "\n- ",
    "history:",
    "whether",
    "ctr",
    "0",
    "55",
]


def test_any_text_gets_labels_that_other_reports_do_not_change():
    draw = random.Random(0)
    words = WORDS + SIGNS * 50
    reports = [" ".join(draw.choices(words, k=draw.randrange(12))) for _ in range(2000)]
    np.testing.assert_array_equal(label(reports), label(reports[::-1])[::-1])


def test_no_reports():
    assert label([]).shape == (0, len(LABELS))


def test_the_two_built_in_labelers_sign_differently():
    assert load_labeler().name == "builtin-3" != load_labeler("builtin:chexpert").name


@needs_shared
def test_agreement_with_mesh_on_held_out_reports():
    figures = held_out_figures(label)
    assert figures["mesh"] >= 0.835
    assert figures["cleaned"] >= 0.97
