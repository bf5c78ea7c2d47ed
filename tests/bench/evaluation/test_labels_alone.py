"""Data with labels and no reports."""

import numpy as np
import pytest
from sklearn.metrics import precision_recall_fscore_support, roc_auc_score

from bench import load_dataset, read_results, run
from methods import FixedMethod, Prediction
from metrics import LABELS, InputError, Scorer
from metrics.clinical.efficacy import resampled_areas
from metrics.clinical.reference_labels import Truth
from tests.bench.datasets.support import shades, write_image

EFFUSION, EDEMA = "Pleural Effusion", "Edema"


class Bright(FixedMethod):
    def generate(self, studies):
        return [
            Prediction(
                "there is a pleural effusion ." if shade > 100 else "the lungs are clear .",
                dict.fromkeys(LABELS, shade / 255),
            )
            for shade in studies.images(slice(None))[:, 0, 0, 0].tolist()
        ]


def labels(dataset):
    places = [LABELS.index(name) for name in dataset.truth.covered]
    return dict(zip(dataset.truth.covered, dataset.truth.labels.T[places].tolist(), strict=True))


@pytest.fixture
def load(tmp_path):
    def call(*lines):
        (tmp_path / "table.csv").write_text("\n".join(lines))
        return load_dataset(data=tmp_path / "table.csv")

    return call


@pytest.mark.slow
def test_a_run_is_evaluated_on_labels(bench, small_phantom, load, tmp_path):
    cells = ["0", "", "1", "-1", "0", "1", "0", "1", "1", "1"]
    for n in range(10):
        write_image(tmp_path / f"{n}.png", 20 * n)
    rows = (f"s{n},{n}.png,p{n // 2},{cell},0" for n, cell in enumerate(cells))
    load("id,images,patient,effusion,Edema", *rows)
    run(Bright, metrics="bleu", device="cpu")
    shown = bench("evaluate", "runs", "--data", "table.csv", "--method", f"{__file__}:Bright").out
    assert "By label: custom" in shown
    assert "BLEU" not in shown

    (record,) = (r for r in read_results() if r.method == "Bright" and r.findings)
    true, said = [cell == "1" for cell in cells], [n > 5 for n in range(10)]
    rates = precision_recall_fscore_support(true, said, average="binary")[:3]
    expected = [*rates, roc_auc_score(true, said), roc_auc_score(true, range(10))]
    found = record.findings[EFFUSION].values()
    assert [score.value for score in found] == pytest.approx(expected)
    assert all(score.low <= score.value <= score.high > score.low for score in found)
    assert set(record.findings) == {EDEMA, EFFUSION, "macro", "micro"}
    assert record.findings[EDEMA]["recall"].value is None
    assert record.findings["macro"]["f1"] == record.metrics["ce_f1_macro"]
    assert {column.metric for column in record.columns.values()} == {"ce"}
    assert "|patients:5-" in record.signature
    assert "F1 macro" in bench("leaderboard", "runs").out

    own, constant = run(Bright, data="table.csv", device="cpu", out="direct")
    assert (own.findings, constant.overrides) == (record.findings, {"select": "findings"})


def test_each_resampled_area_is_that_of_the_drawn_patients():
    random, patients = np.random.default_rng(1), np.arange(40) // 3
    scores, true = random.random((40, 14)).round(1), random.random(40) < 0.4
    areas = resampled_areas(scores, {EDEMA: true}, patients, 3)[f"{EDEMA}:probability_auc"]
    draws = np.random.default_rng(0)
    for area, drawn in zip(areas, [range(14), *draws.integers(14, size=(3, 14))], strict=True):
        rows = np.concatenate([np.flatnonzero(patients == each) for each in drawn])
        assert area == pytest.approx(roc_auc_score(true[rows], scores[rows, LABELS.index(EDEMA)]))


def test_a_metric_of_text_is_left_out_and_named(caplog):
    scorer = Scorer([""] * 2, reference_labels=Truth.of([EDEMA], [[1], [0]]), metrics="temporal")
    assert scorer.score(["There is edema.", "No edema."])["ce_f1_macro"].value == 1
    assert "no reports for temporal" in caplog.text


def test_chexperts_rows_become_studies(load, tmp_path):
    files = ["1/study1/view1_lateral", "1/study1/view2_frontal", "1/study2/view1_frontal"]
    for shade, file in enumerate(files):
        write_image(tmp_path / f"valid/patient{file}.jpg", shade)
    header = "Path,Sex,Frontal/Lateral,Edema,Pleural Effusion"
    rows = [f"CheXpert-v1.0-small/valid/patient{file}.jpg,Male,," for file in files]
    dataset = load(header, f"{rows[0]}1.0,", f"{rows[1]}1.0,", f"{rows[2]}-1.0,1.0")
    test = dataset.splits["test"]
    assert (test.ids, test.patients) == (["patient1/study1", "patient1/study2"], ["patient1"] * 2)
    assert shades(test) == [[1, 0], [2, 2]]
    assert labels(dataset) == {EDEMA: [1, -1], EFFUSION: [0, 1]}
    with pytest.raises(InputError, match="rows of patient1/study1 have different labels"):
        load(header, f"{rows[0]}1.0,", f"{rows[1]}0.0,")


def test_nihs_table_gives_the_labels_that_chexpert_has_too(load, tmp_path):
    write_image(tmp_path / "images_001/images/1_0.png", 7)
    write_image(tmp_path / "images_002/images/2_0.png", 9)
    header = "Image Index,Finding Labels,Follow-up #,Patient ID,OriginalImage[Width,Height],"
    dataset = load(header, "1_0.png,Effusion|Mass,0,1,8,8,", "2_0.png,No Finding,0,2,8,8,")
    assert (shades(dataset.splits["test"]), dataset.splits["test"].patients) == (
        [[7], [9]],
        [*"12"],
    )
    assert len(labels(dataset)) == 7
    assert {name: own for name, own in labels(dataset).items() if any(own)} == {EFFUSION: [1, 0]}
    with pytest.raises(InputError, match=r"line 2.*efusion"):
        load(header, "1_0.png,Efusion,0,1,8,8,")


def test_only_the_test_rows_are_used_and_mistakes_are_named(load, caplog):
    header = "id,images,split,Edema"
    assert labels(load(header, "a,a.png,train,0", "b,b.png,test,1")) == {EDEMA: [1]}
    assert labels(load(header, "a,a.png,test,")) == {EDEMA: [0]}
    assert "Edema is blank throughout" in caplog.text
    for rows, fault in (
        (("a,a.png,test,1", "a,b.png,train,0"), "repeated ids"),
        (("a,a.png,test,2",), "line 2: edema is '2'"),
        (("a,a.png,train,1",), "no study for the test split"),
    ):
        with pytest.raises(InputError, match=fault):
            load(header, *rows)
    with pytest.raises(InputError, match="meant to be 'Cardiomegaly'"):
        load("id,images,Edema,Cardiomegally", "a,a.png,1,0")
