"""A made-up tree in PhysioNet's layout. The real files have not been tried."""

import gzip
import json
import shutil

import numpy as np
import pytest
from PIL import Image

from bench.datasets import load_dataset, mimic_cxr
from bench.datasets.mimic_reports import sections
from methods import Runtime
from metrics import LABELS, InputError
from tests.bench.datasets.test_images import write_dicom
from tests.support import results

REPORT = """                                 FINAL REPORT
 EXAMINATION:  CHEST (PA AND LAT)

 INDICATION:  ___ with cough

 FINDINGS:

 Study {0} shows
 no edema.

 IMPRESSION:

 Nothing acute.
"""
SPLITS = ["train", "train", "train", "validate", "test", "test"]


@pytest.fixture
def tree(tmp_path):
    root = tmp_path / "mimic" / "physionet.org/files/mimic-cxr-jpg/2.0.0"
    tables = {
        "split": ["dicom_id,study_id,subject_id,split"],
        "metadata": ["dicom_id,subject_id,study_id,ViewPosition"],
        "chexpert": [",".join(["subject_id,study_id", *sorted(LABELS)])],
    }
    for n, split in enumerate(SPLITS):
        patient, study = f"1000000{n}", f"5000000{n}"
        (folder := root / f"files/p10/p{patient}/s{study}").mkdir(parents=True)
        text = REPORT.format(n)
        folder.with_suffix(".txt").write_text(
            text.replace("FINDINGS", "HISTORY") if n == 2 else text
        )
        for shade, view in enumerate(["LATERAL", "PA"][n == 1 :], 1 + (n == 1)):
            Image.new("L", (8, 8), 20 * n + shade).save(folder / f"{view}-{n}.jpg", quality=100)
            tables["split"].append(f"{view}-{n},{study},{patient},{split}")
            tables["metadata"].append(f"{view}-{n},{patient},{study},{view}")
        tables["chexpert"].append(f"{patient},{study},{'-1.0' if n else '1.0E+00'}" + "," * 13)
    for name, rows in tables.items():
        (root / f"mimic-cxr-2.0.0-{name}.csv.gz").write_bytes(
            gzip.compress("\n".join(rows).encode())
        )
    return root


def training(root, options=""):
    split = load_dataset(f"mimic_cxr:{options}", root).splits["train"]
    shades = split.images(Runtime()).images(slice(None))[:, :, 0, 0].tolist()
    return split.ids, split.reports, shades


def test_by_default_rows_are_images_whose_study_has_findings(tree, tmp_path):
    dataset = load_dataset(None, tmp_path / "mimic")
    assert (dataset.name, dataset.standard_split) == ("mimic_cxr", False)
    assert dataset.splits["train"].study_ids == ["50000000", "50000000", "50000001"]
    assert training(tree) == (
        ["LATERAL-0", "PA-0", "PA-1"],
        [f"Study {n} shows no edema." for n in (0, 0, 1)],
        [[1], [2], [22]],
    )


def test_the_options(tree):
    assert training(tree, "unit=study")[::2] == (["50000000", "50000001"], [[2, 1], [22, 22]])
    assert training(tree, "unit=study,views=LATERAL+PA")[2] == [[1, 2], [22, 22]]
    assert training(tree, "views=PA,sections=findings+impression")[1] == [
        "Study 0 shows no edema. Nothing acute.",
        "Study 1 shows no edema. Nothing acute.",
        "Nothing acute.",
    ]
    labels = load_dataset("mimic_cxr:labels=file", tree).labels
    assert np.argwhere(labels).tolist() == [[row, LABELS.index("Atelectasis")] for row in (0, 1)]
    with pytest.raises(InputError, match="unknown view 'FRONT'"):
        training(tree, "views=front")


def test_unzipped_tables_zipped_reports_and_dicom_give_the_same(tree, tmp_path):
    expected = training(tree, "unit=study")
    for path in tree.glob("*.gz"):
        path.with_suffix("").write_bytes(gzip.decompress(path.read_bytes()))
        path.unlink()
    for path in list(tree.rglob("*.jpg")):
        write_dicom(path.with_suffix(".dcm"), np.asarray(Image.open(path)), bits=8)
        path.unlink()
    shutil.make_archive(tmp_path / "mimic-cxr-reports", "zip", tree, "files")
    for path in list(tree.rglob("*.txt")):
        path.unlink()
    with pytest.raises(InputError, match="has no reports"):
        training(tree)
    assert training(tmp_path, "unit=study") == expected


def test_views_are_attributes_and_a_missed_lateral_is_said(tree, caplog):
    split = load_dataset("mimic_cxr:unit=study", tree).splits["train"]
    assert split.attributes == {"view": ["PA+LATERAL", "PA"]}
    table = tree / "mimic-cxr-2.0.0-metadata.csv.gz"
    table.write_bytes(
        gzip.compress(gzip.decompress(table.read_bytes()).replace(b",LATERAL", b",LL", 1))
    )
    assert "LATERAL-0" in training(tree, "views=PA+LATERAL+LL")[0]
    assert not caplog.text
    assert "LATERAL-0" not in training(tree, "views=PA+LATERAL")[0]
    assert "add +LL" in caplog.text


def test_the_split_is_standard_only_with_the_standard_counts(tree, monkeypatch):
    monkeypatch.setattr(mimic_cxr, "_OFFICIAL_SIZES", {"train": 5, "validate": 2, "test": 4})
    monkeypatch.setattr(mimic_cxr, "_R2GEN_SIZES", {"train": 3, "val": 2, "test": 4})
    assert load_dataset("mimic_cxr", tree).standard_split is True
    for options in ("unit=study", "views=PA", "sections=findings+impression"):
        assert load_dataset(f"mimic_cxr:{options}", tree).standard_split is False


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("dicom_id;study_id;subject_id;split\n", "no 'dicom_id', .* column"),
        ("dicom_id,study_id,subject_id,split\n\na,1,2,test\nb,1", "line 4: 2 cells under 4"),
    ],
)
def test_a_changed_or_cut_table_is_named(tree, text, message):
    (tree / "mimic-cxr-2.0.0-split.csv.gz").write_bytes(gzip.compress(text.encode()))
    with pytest.raises(InputError, match=message):
        load_dataset(None, tree)


@pytest.mark.slow
def test_a_run_keeps_its_options(bench, tree, tmp_path):
    bench("run", "--methods", "constant", "--dataset", "mimic_cxr:unit=study", "--data", tree)
    assert "unit=study (NOT the standard split)" in (tmp_path / "runs/leaderboard.md").read_text()
    again = bench("score", next(tmp_path.glob("runs/constant-*")), "--metrics", "bleu", "--json")
    assert json.loads(again.out)["signature"] == results(tmp_path)[0]["signature"]


@pytest.mark.parametrize(
    ("report", "expected"),
    [
        (" CHEST, TWO VIEWS:  A.\n CONCLUSION: B.", {"findings": "A.", "impression": "B."}),
        (" FINDINGS AND IMPRESSION:\r\n A\r\n b.", {"impression": "A b."}),
        (" FINDINGS: A.\n FINDINGS: B at 10:30.\n NOTIFICATION: C.", {"findings": "B at 10:30."}),
        (" CHEST HISTORY: A.\n FINDINGS:\n", {}),
        (" FINDINGS:\n LUNGS: Clear.\n\n NOTIFICATION: C.", {"findings": "LUNGS: Clear."}),
        (" FINDINGS: \r\n CHEST: Clear.", {"findings": "CHEST: Clear."}),
        (" IMPRESSION:\n AP CHEST: A.", {"impression": "AP CHEST: A."}),
        (" FINDINGS:\n IMPRESSION: B.", {"impression": "B."}),
    ],
)
def test_sections(report, expected):
    assert sections(report) == expected


HEADERS = {
    "findings": "RADIOGRAPHIC FINDINGS|FINDING|FINDNGS|FINIDNGS|RIBS|BONE WINDOW|CHEST EXAM",
    "impression": "FINAL IMPRESSION|CHEST IMPRESSION|IMPRESSOIN|MPRESSION|FINDINGS/ IMPRESSION",
    None: "SUPINE ABDOMEN|ADDENDUM TO CHEST|COMPARISON CHEST|COMPRESSION|INDICATION|EXAM",
}


@pytest.mark.parametrize("name", HEADERS)
def test_headers(name):
    for header in HEADERS[name].split("|"):
        assert sections(f"\n {header}:  A.") == ({name: "A."} if name else {}), header
