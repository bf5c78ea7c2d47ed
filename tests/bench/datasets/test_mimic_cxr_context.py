"""MIMIC-CXR's indications, views, dates and impressions, on made-up trees in both layouts."""

import json
import os
import shutil

import pytest

from bench.datasets import load_dataset, mimic_reports
from bench.datasets.mimic_reports import indication
from metrics import InputError
from tests.bench.datasets.support import context, shades, write_image

# Patient, split, StudyDate, StudyTime and views. The studies' numbers are not in the order of time.
STUDIES = [
    (0, "train", "21800506", "213014.531", ["LATERAL", "PA"]),
    (0, "train", "21800506", "80556.875", ["AP"]),
    (1, "validate", "21500101", "120000.0", ["", "AP"]),
    (2, "test", "21511001", "5.0", ["LL", "LATERAL", "PA"]),
    (2, "test", "21510930", "235959.9", ["PA"]),
]
REPORT = """ WET READ: ___ Edema {0}.
 HISTORY: written after the read.
                                 FINAL REPORT
 INDICATION:  Cough
 for {0} days.

 COMPARISON:  ___.

 FINDINGS:

 Heart {0} is normal.

 IMPRESSION:

 Fine {0}.
"""


def folder_of(n):
    return f"p10/p1000000{STUDIES[n][0]}/s5000000{n}"


@pytest.fixture
def physionet(tmp_path):
    root = tmp_path / "physionet"
    split = ["dicom_id,study_id,subject_id,split"]
    metadata = ["dicom_id,ViewPosition,StudyDate,StudyTime"]
    for n, (patient, name, day, time, views) in enumerate(STUDIES):
        for place, view in enumerate(views):
            write_image(root / "files" / folder_of(n) / f"d{n}{place}.jpg", 10 * n + place)
            split.append(f"d{n}{place},5000000{n},1000000{patient},{name}")
            metadata.append(f"d{n}{place},{view},{day},{time}")
        (root / "files" / f"{folder_of(n)}.txt").write_text(REPORT.format(n))
    (root / "mimic-cxr-2.0.0-split.csv").write_text("\n".join(split))
    (root / "mimic-cxr-2.0.0-metadata.csv").write_text("\n".join(metadata))
    return root


@pytest.fixture
def r2gen(physionet, tmp_path):
    root, records = tmp_path / "r2gen", {"train": [], "val": [], "test": []}
    shutil.copytree(physionet / "files", root / "images", ignore=shutil.ignore_patterns("*.txt"))
    for n, (patient, name, *_, views) in enumerate(STUDIES):
        ids = {"study_id": 50000000 + n, "subject_id": 10000000 + patient}
        for image in (f"d{n}{place}" for place in range(len(views))):
            own = {"report": f"Heart {n} is normal.", "image_path": [f"{folder_of(n)}/{image}.jpg"]}
            records[name.replace("validate", "val")].append({"id": image} | ids | own)
    (root / "annotation.json").write_text(json.dumps(records))
    return root


@pytest.fixture(params=["PhysioNet's", "R2Gen's"])
def load(request, physionet, r2gen):
    if request.param == "PhysioNet's":
        return lambda options="": load_dataset(f"mimic_cxr:{options}", physionet)
    places = {"reports": str(physionet), "tables": str(physionet)}
    return lambda options="": load_dataset(f"mimic_cxr:{options}", r2gen, places)


def test_an_image_has_its_view_and_its_studys_indication_and_prior(load):
    assert context(load(), "train") == {
        "d00": (("LATERAL",), "Cough for 0 days.", "Heart 1 is normal."),
        "d01": (("PA",), "Cough for 0 days.", "Heart 1 is normal."),
        "d10": (("AP",), "Cough for 1 days.", None),
    }
    assert load().splits["val"].attributes == {"view": ["", "AP"]}


def test_a_study_has_its_frontal_first(load):
    dataset = load("unit=study")
    assert context(dataset, "test") == {
        "50000003": (("PA", "LL"), "Cough for 3 days.", "Heart 4 is normal."),
        "50000004": (("PA",), "Cough for 4 days.", None),
    }
    assert shades(dataset.splits["test"]) == [[32, 30], [40, 40]]
    assert dataset.splits["test"].dates == ["2151-10-01T00:00:05", "2151-09-30T23:59:59"]
    assert shades(dataset.splits["val"]) == [[21, 20]]
    assert load("views=PA+AP").splits["test"].ids == ["d32", "d40"]


@pytest.mark.parametrize(
    ("sections", "text"),
    [("impression", "Fine 2."), ("findings+impression", "Heart 2 is normal. Fine 2.")],
)
def test_the_target(load, sections, text):
    assert load(f"sections={sections}").splits["val"].reports == [text] * 2


def test_the_further_files_change_nothing_that_a_run_is_named_by(physionet, r2gen):
    def identity(dataset):
        rows = [(s.ids, s.study_ids, s.reports, shades(s)) for s in dataset.splits.values()]
        return dataset.describe(), rows

    plain = load_dataset(None, r2gen)
    assert plain.splits["test"].indications is plain.splits["test"].positions is None
    named = load_dataset(f"mimic_cxr:reports={physionet},tables={physionet}", r2gen)
    assert identity(named) == identity(plain) == identity(load_dataset(None, physionet))
    (physionet / "mimic-cxr-2.0.0-metadata.csv").unlink()
    assert identity(load_dataset(None, physionet)) == identity(plain)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("sections=impression", "has no reports.*reports=PATH"),
        ("unit=study", "metadata.csv.gz.*tables=FOLDER"),
        ("tables=images", "has no table named like"),
        ("reports=images", "cannot read .*s50000000.txt"),
        ("reports=annotation.json", "cannot read the reports"),
    ],
)
def test_what_r2gens_files_cannot_give_is_refused(r2gen, monkeypatch, options, message):
    monkeypatch.chdir(r2gen)
    with pytest.raises(InputError, match=message):
        load_dataset(f"mimic_cxr:{options}", r2gen)


@pytest.fixture
def parsed(monkeypatch):
    """The texts that are parsed. Files count as settled at once."""
    texts, parse = [], mimic_reports._parsed
    monkeypatch.setattr(mimic_reports, "_SETTLED_NS", 0)
    monkeypatch.setattr(
        mimic_reports, "_parsed", lambda s, text: texts.append(text) or parse(s, text)
    )
    return texts


def test_only_a_changed_report_is_read_again(physionet, parsed):
    first = load_dataset(None, physionet).splits["val"]
    again = load_dataset(None, physionet).splits["val"]
    assert len(parsed) == len(STUDIES)
    assert (again.reports, again.indications) == (first.reports, first.indications)

    file = physionet / "files" / f"{folder_of(2)}.txt"
    before = file.stat()
    file.write_text(REPORT.format(7))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))  # as a copying tool leaves it
    assert load_dataset(None, physionet).splits["val"].reports == ["Heart 7 is normal."] * 2
    assert len(parsed) == len(STUDIES) + 1
    file.unlink()
    with pytest.raises(InputError, match=r"cannot read .*s50000002\.txt"):
        load_dataset(None, physionet)


def test_a_report_that_was_just_written_is_not_trusted(physionet, parsed, monkeypatch):
    monkeypatch.setattr(mimic_reports, "_SETTLED_NS", 10**12)
    for _ in range(2):
        load_dataset(None, physionet)
    assert len(parsed) == 2 * len(STUDIES)


def test_an_archive_is_read_again_only_if_it_or_the_cache_changes(
    physionet, parsed, tmp_path, monkeypatch, caplog
):
    def read():
        return load_dataset(f"mimic_cxr:reports={archive}", physionet).splits["val"].reports[0]

    monkeypatch.setenv("BENCH_CACHE", str(tmp_path / "cache"))
    archive = shutil.make_archive(tmp_path / "reports", "zip", physionet, "files")
    assert read() == read() == "Heart 2 is normal."
    assert len(parsed) == len(STUDIES)
    (stored,) = tmp_path.glob("cache/reports/*")
    stored.write_bytes(stored.read_bytes().replace(b"Heart", b"Hears"))
    assert read() == "Heart 2 is normal."
    assert "is damaged" in caplog.text
    (physionet / "files" / f"{folder_of(2)}.txt").write_text(REPORT.format(7))
    shutil.make_archive(tmp_path / "reports", "zip", physionet, "files")
    assert read() == "Heart 7 is normal."


@pytest.mark.parametrize(
    ("report", "expected"),
    [
        (" HISTORY: A.\n \n REASON FOR EXAM: B.\n FINDINGS: Own.", "A. B."),
        (" INDICATON:  A\r\n b.\r\n \r\n Own text without a header.\r\n IMPRESSION: Own.", "A b."),
        (" CLINICAL HISTORY:\n\n A.\n\n FINDINGS: Own.", "A."),
        (" INDICATION:\n\n Own text without a header.\n\n IMPRESSION: Own.", ""),
        (" INDICATION: A.  Comparison: B.\n FINDINGS: Own.", "A."),
        (" INDICATION: A. FINDINGS:Own.\n IMPRESSION: Own.", "A."),
        (" PORTABLE CHEST:\n\n HISTORY: A.\n\n CHEST, ONE VIEW: Own.", "A."),
        (" FINDINGS: Own.\n\n HISTORY: Own.", ""),
        (" FINAL ADDENDUM\n REASON FOR ADDENDUM: Own.\n FINAL REPORT\n HISTORY: A.", "A."),
        (" HISTORY: A.\n ADDENDUM: Own.\n REASON: Own.", "A."),
        (" HISTORY: There is a new nodule.\n FINDINGS: There is a new nodule. Own.", ""),
    ],
)
def test_an_indication_has_nothing_that_was_written_after_the_read(report, expected):
    assert mimic_reports._parsed("", report).indication == expected


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_any_line_end(end):
    found = mimic_reports._parsed("", REPORT.format(1).replace("\n", end))
    assert found[1:] == ("Heart 1 is normal.", "Fine 1.", "Cough for 1 days.")


def test_a_report_without_headers_has_no_indication():
    assert indication("Cough. The heart is normal.") == ""


def test_a_rewritten_metadata_table_is_not_passed_over(physionet, caplog):
    table = physionet / "mimic-cxr-2.0.0-metadata.csv"
    whole = load_dataset("mimic_cxr:unit=study", physionet).splits["test"]
    assert not [record for record in caplog.records if record.levelname == "WARNING"]
    text = table.read_text().replace("21511001", "01/10/2151").replace("d30,", "  \nother,")
    table.write_text(text)
    test = load_dataset("mimic_cxr:unit=study", physionet).splits["test"]
    assert test.dates == ["", whole.dates[1]]
    assert "are not one: '01/10/2151'" in caplog.text
    assert "the metadata table has no row for them: 'd30'" in caplog.text
