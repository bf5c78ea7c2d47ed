"""Which new images make one study."""

import json
from pathlib import Path

import numpy as np
import pydicom
import pytest

from bench.datasets.grouping import find_studies
from metrics import InputError
from tests.bench.datasets.support import write_image
from tests.bench.datasets.test_images import write_dicom


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def studies(*paths, group=None, views=2):
    found = find_studies(list(map(Path, paths)), group, views)
    return {study.id: [image.name for image in study.images] for study in found}


def write(*names):
    for name in names:
        write_image(Path(name), 0)
    return names


def dicom(name, **tags):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    return write_dicom(Path(name), np.zeros((4, 4), np.uint16), **tags)


@pytest.mark.parametrize("count", [2, 3, 4])
def test_loose_images_are_refused_however_they_are_given(count):
    names = write(*(f"all/flat/{n}.jpg" for n in range(count)))
    for paths in (names, ["all/flat"], ["all"]):
        with pytest.raises(InputError, match=r"one patient or of several.*--group"):
            studies(*paths)
        assert list(studies(*paths, views=1)) == [f"{n}.jpg" for n in range(count)]
    assert studies(names[0]) == {"0.jpg": ["0.jpg"]}


def test_the_option_groups_in_counting_order():
    write("flat/10.png", "flat/9.png", "flat/11.png", "flat/8.png")
    assert studies("flat", group=2) == {"8.png": ["8.png", "9.png"], "10.png": ["10.png", "11.png"]}
    assert len(studies("flat", group=1)) == 4
    assert studies("flat/9.png", "flat/8.png", group="folder") == {"flat": ["9.png", "8.png"]}
    for group, message in ((3, "4 images cannot"), (0, "not 0"), ("study", "not 'study'")):
        with pytest.raises(InputError, match=message):
            studies("flat", group=group)
    with pytest.raises(InputError, match="given twice"):
        studies("flat", "flat/../flat/8.png", group=1)


def test_a_folder_for_each_study():
    write("new/p1/s1/a.png", "new/p1/s1/b.PNG", "new/p2/s1/a.png", "new/p2/s1/._a.png")
    Path("new/p2/s1/Thumbs.db").write_text("x")
    expected = {"p1/s1": ["a.png", "b.PNG"], "p2/s1": ["a.png"]}
    assert studies("new") == studies("new/p1", "new/p2/s1") == expected
    write("new/x.png", "new/y.png")
    with pytest.raises(InputError, match=r"'x\.png', 'y\.png'"):
        studies("new")


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["normal/1.png", "normal/2.png", "normal/3.png", "ill/4.png"], "of several patients"),
        (["frontal/1.png", "frontal/2.png", "lateral/1.png", "lateral/2.png"], "after a view"),
    ],
)
def test_folders_of_another_kind_are_refused(names, message):
    write(*names)
    with pytest.raises(InputError, match=message):
        studies(".")


def test_dicom_is_grouped_by_its_study_wherever_it_lies():
    dicom("a/IM1", StudyInstanceUID="1.1", ViewPosition="LL")
    dicom("a/IM2", StudyInstanceUID="1.2")
    dicom("b/IM3", StudyInstanceUID="1.1", ViewPosition="PA")
    dose = pydicom.dcmread(dicom("b/dose.dcm", StudyInstanceUID="1.1"))
    del dose.Rows, dose.PixelData
    dose.SOPClassUID = pydicom.uid.XRayRadiationDoseSRStorage
    dose.save_as("b/dose.dcm", enforce_file_format=True)
    assert studies(".") == {"1.1": ["IM3", "IM1"], "1.2": ["IM2"]}


def test_dicom_that_an_anonymiser_made_alike_is_refused():
    with pytest.raises(InputError, match="one patient or of several"):
        studies(dicom("a.dcm"), dicom("b.dcm"))
    with pytest.raises(InputError, match="13 DICOM files have the one study id"):
        studies(*(dicom(f"{n}.dcm", StudyInstanceUID="1.1") for n in range(13)))


def test_nothing_joins_files_that_name_two_patients():
    files = [dicom(f"{n}.dcm", StudyInstanceUID="1.1", PatientID=n) for n in "ab"]
    Path("m.csv").write_text("id,images\n1,a.dcm;b.dcm\n")
    for paths, group in ((files, None), (files, 2), (files, "folder"), (["m.csv"], None)):
        with pytest.raises(InputError, match="name different patients"):
            studies(*paths, group=group)


def test_a_manifest_gives_its_context_and_never_its_report():
    write("data/a.png", "data/b.png")
    rows = [
        {"id": "007", "images": ["a.png", "b.png"], "view": ["PA", "LL"], "indication": "Cough"},
        {"id": 8, "images": "b.png", "prior_report": "Clear."},
        {"id": 9, "images": "b.png", "indication": "Heart is big", "report": "Heart is big."},
    ]
    Path("data/m.jsonl").write_text("\n".join(map(json.dumps, rows)))
    found = find_studies([Path("data/m.jsonl")], None, 2)
    assert [(s.id, s.report, s.indication, s.attributes["prior_report"]) for s in found] == [
        ("007", "", "Cough", ""),
        ("8", "", "", "Clear."),
        ("9", "", "", ""),
    ]
    assert found[0].images == [Path("data/a.png"), Path("data/b.png")]
    assert found[0].positions == ("PA", "LL")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,images\n1,a.png\n1,a.png\n", "1 repeated ids"),
        ("id,images\n1,a.png\n2,\n", "line 3: the study has no image"),
        ("id,images\n1,b.png\n", r"cannot read the image b\.png"),
        ("id,file\n1,a.png\n", "no images column"),
    ],
)
def test_a_bad_manifest_is_refused(text, message):
    write("a.png")
    Path("m.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        studies("m.csv")
