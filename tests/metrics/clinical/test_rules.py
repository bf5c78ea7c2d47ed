import hashlib

import numpy as np
import pytest
from sklearn.metrics import f1_score

from metrics import LABELS, load_labeler
from metrics.text.protocols import clean_r2gen
from tests.support import SHARED, needs_shared, read_csv

label = load_labeler("builtin:chexpert").label
NORMAL = {"No Finding": 1}


def mentioned(report):
    return {n: v for n, v in zip(LABELS, label([report])[0], strict=True) if not np.isnan(v)}


@pytest.mark.parametrize(
    ("report", "expected"),
    [
        ("No effusion", NORMAL | {"Pleural Effusion": 0}),
        ("No edema, mass or fracture.", NORMAL | {"Edema": 0, "Lung Lesion": 0, "Fracture": 0}),
        ("No displaced rib fractures.", NORMAL | {"Fracture": 0}),
        ("The pneumothorax has resolved.", NORMAL | {"Pneumothorax": 0}),
        ("No edema but a small effusion.", {"Edema": 0, "Pleural Effusion": 1}),
        ("No change in the effusion.", {"Pleural Effusion": 1}),
        ("Pneumonia cannot be excluded.", {"Pneumonia": -1}),
        ("Cannot rule out pneumonia.", {"Pneumonia": -1}),
        ("No new consolidation.", {"Consolidation": -1}),
        ("An opacity may be atelectasis.", {"Lung Opacity": 1, "Atelectasis": -1}),
        ("Atelectasis/pneumonia.", {"Atelectasis": -1, "Pneumonia": -1}),
        ("Opacity suggestive of pneumonia.", {"Lung Opacity": 1, "Pneumonia": 1}),
        ("Nodular opacity.", {"Lung Opacity": 1, "Lung Lesion": 1}),
        ("Heart size and vascularity appear within normal limits.", NORMAL | {"Cardiomegaly": 0}),
        ("The heart is not enlarged.", NORMAL | {"Cardiomegaly": 0}),
        ("The heart is enlarged, vessels normal.", {"Cardiomegaly": 1}),
        ("The mediastinum is stable.", {"Enlarged Cardiomediastinum": -1}),
        ("A wire lies over the heart.", NORMAL),
        ("Findings of CHF.", {"Edema": 1, "Cardiomegaly": -1}),
        ("Vascular congestion.", {"Edema": -1}),
        ("A pacemaker.", NORMAL | {"Support Devices": 1}),
        ("Tuberculosis screening.", NORMAL),
        ("Pericardial effusion.", NORMAL),
        ("Calcified nodule.", {}),
        ("Scoliosis.", {}),
        ("Left effusion. No right effusion.", {"Pleural Effusion": 1}),
        ("Edema. No edema. Possible edema.", {"Edema": -1}),
        ("", {}),
    ],
)
def test_rules_on_raw_and_cleaned_text(report, expected):
    assert mentioned(report) == expected
    assert mentioned(clean_r2gen(report, iu=True)) == expected


def test_its_name_is_the_one_in_stored_signatures():
    assert load_labeler("builtin:chexpert").name == "builtin-1"


def held_out_figures(label=label):
    """On the quarter of the training reports that the rules were not developed on."""
    rows = read_csv(SHARED / "labels" / "chexpert_official_train.csv")
    rows = [row for row in rows if hashlib.sha256(row["id"].encode()).digest()[0] % 4 == 0]
    mesh = {row.pop("id"): row for row in read_csv(SHARED / "labels" / "mesh_train.csv")}
    coded = list(mesh[rows[0]["id"]])
    truth = np.array([[mesh[row["id"]][name] == "1" for name in coded] for row in rows])
    official = np.array([[float(row[name] or 9) for name in LABELS] for row in rows])
    ours = np.nan_to_num(label([row["report"] for row in rows]), nan=9)
    cleaned = np.nan_to_num(label([clean_r2gen(row["report"], True) for row in rows]), nan=9)
    columns = [LABELS.index(name) for name in coded]
    return {
        "reports": len(rows),
        "cells": (ours == official).mean(),
        "f1": f1_score(official == 1, ours == 1, average="micro"),
        "mesh": f1_score(truth, ours[:, columns] == 1, average="micro"),
        "official_mesh": f1_score(truth, official[:, columns] == 1, average="micro"),
        "cleaned": (ours == cleaned).all(1).mean(),
    }


@needs_shared
def test_agreement_on_held_out_reports():
    figures = held_out_figures()
    assert figures["cells"] >= 0.98
    assert figures["f1"] >= 0.90
    assert figures["mesh"] >= figures["official_mesh"] + 0.06
    assert figures["cleaned"] >= 0.99
