import json

import numpy as np
import pytest

from bench.datasets import load_dataset
from bench.datasets.phantom import _findings, _report, draw, phantom
from methods import Runtime
from metrics import LABELS, InputError, load_labeler
from tests.support import IU, SMALL, needs_shared, write_annotation

DRAWN = {
    "cardiomegaly": "Cardiomegaly",
    "effusion": "Pleural Effusion",
    "nodule": "Lung Lesion",
    "consolidation": "Consolidation",
    "pneumothorax": "Pneumothorax",
    "device": "Support Devices",
}


@pytest.fixture
def data(tmp_path):
    return write_annotation(tmp_path, (4, 2, 2))


def test_the_phantom_is_the_same_every_time():
    one, other = (phantom(SMALL).splits["test"] for _ in range(2))
    assert one.reports == other.reports
    assert one.images(Runtime()).key == other.images(Runtime()).key


def test_phantom_reports_state_exactly_what_is_drawn():
    random = np.random.RandomState(5)
    findings = [_findings(random) for _ in range(300)]
    reports = [_report(each, random) for each in findings]
    assert len(set(reports)) > 250
    for each, labels in zip(findings, load_labeler().label(reports), strict=True):
        stated = {LABELS[column] for column in np.flatnonzero(abs(labels) == 1)}
        well = set() if each.keys() - {"device"} else {"No Finding"}
        assert stated == {DRAWN[name] for name in each} | well


@pytest.mark.parametrize("finding", DRAWN)
def test_each_finding_is_in_both_views(finding):
    def mean(findings):
        random = np.random.RandomState(0)
        return np.mean([draw(findings, random) for _ in range(60)], axis=0)

    assert (abs(mean({finding: "left"}) - mean({})).max(axis=(1, 2)) > 25).all()


@needs_shared
def test_iu_xray_is_the_standard_split():
    dataset = load_dataset("iu_xray", IU)
    assert dataset.standard_split is True
    assert [len(split.ids) for split in dataset.splits.values()] == [2069, 296, 590]


def test_a_study_with_one_view_repeats_it(data):
    content = json.loads((data / "annotation.json").read_text())
    content["test"][0]["image_path"] = [content["test"][0]["image_path"][1].replace("/", "\\")]
    (data / "annotation.json").write_text("\ufeff" + json.dumps(content), encoding="utf-8")
    studies = load_dataset("iu_xray", data).splits["test"].images(Runtime())
    assert studies.views.tolist() == [[0, 0], [1, 2]]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda content: content.update(test=[]), "no 'test' list"),
        (lambda content: content["val"][1].update(report=" "), "no report: 'phantom-val-0001'"),
        (
            lambda content: content["val"][0].update(image_path="a.png"),
            "record 1: .*image_path",
        ),
        (lambda content: content["val"][0].pop("id"), "val record 1: .*missing.*id"),
        (lambda content: content["test"].append(content["train"][0]), "1 repeated ids"),
    ],
)
def test_a_bad_annotation_is_refused(data, change, message):
    content = json.loads((data / "annotation.json").read_text())
    change(content)
    (data / "annotation.json").write_text(json.dumps(content))
    with pytest.raises(InputError, match=message):
        load_dataset("iu_xray", data)
