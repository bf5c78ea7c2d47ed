import gzip
import shutil

import numpy as np
import pytest
from openpyxl import Workbook

from metrics import LABELS, InputError, Scorer
from metrics.clinical.reference_labels import read_label_file
from tests.support import SHARED, needs_shared, read_csv

IDS = ["501", "502", "503", "504"]
REFERENCES = ["The lungs are clear."] * 4
# Against SHEET: edema is found once, missed once and invented once; the effusion is found.
PREDICTIONS = ["Edema. A fracture.", "Clear lungs.", "Edema.", "An effusion."]
SHEET = "study_id,Edema,Pleural Effusion\n501,1,0\n502,1,\n503,0,-1\n504,,1\n"
FORMS = {
    "sheet.csv": "Reader 1;;;\nStudy ID;effusions;Oedema;Notes\n"
    "s504;Yes;no;\ns503;uncertain;NO;poor film\ns502;;y;\ns501;no;yes;\ns999;no;no;\n",
    "asked.csv": "Case,Edema (Y/N),Pleural effusion present?\n"
    "501,Y,N\n502,1.0E+00,N\n503,N,?\n504,N,Y\n",
    "images.csv.gz": "dicom_id,subject_id,study_id,Edema,Pleural Effusion\n"
    "a,1,501,1.0,0.0\nb,1,501,1.0,\nc,1,502,1.0,\nd,2,503,0.0,-1.0\ne,3,504,,1.0\n",
    "sheet.xlsx": [
        ("Accession", "Edema", "Pleural effusion"),
        *((501, True, False), (502, 1, None), (503, 0, -1), (504, None, "yes")),
    ],
}


@pytest.fixture
def write(tmp_path):
    def write(content=SHEET, name="truth.csv"):
        path = tmp_path / name
        if name.endswith(".xlsx"):
            book = Workbook()
            for row in content:
                book.active.append(row)
            book.save(path)
        else:
            data = content.encode()
            path.write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
        return path

    return write


def scorer(path, **options):
    return Scorer(REFERENCES, **{"ids": IDS, "metrics": "ce", "reference_labels": path} | options)


def test_scores_cover_only_the_labels_that_the_file_has(write):
    scores = scorer(write()).score(PREDICTIONS, 20)
    expected = {"f1_micro": 2 / 3, "f1_macro": 0.75, "accuracy": 0.75, "f1_example": 0.5}
    for prefix in ("ce", "ce5"):
        assert {n: scores[f"{prefix}_{n}"].value for n in expected} == pytest.approx(expected)
    assert scores["ce13_f1_micro"].value == pytest.approx(2 / 3)
    assert scores["roc_auc_macro"].value == pytest.approx(0.75)
    assert list(scores.per_label) == ["Edema", "Pleural Effusion"]
    curves = scorer(write()).roc(PREDICTIONS, None)["curves"]
    assert list(curves) == ["Edema", "Pleural Effusion", "micro"]
    assert curves["micro"]["auc"] == pytest.approx(scores["roc_auc_micro"].value)
    assert scorer(write(), uncertain=1).score(PREDICTIONS, 0)["ce_recall_micro"].value == 0.5


def test_a_score_with_none_of_its_labels_is_undefined(write):
    scores = scorer(write("id,Fracture\n501,1\n502,0\n503,0\n504,0\n")).score(PREDICTIONS, 20)
    assert scores["ce_f1_macro"].value == 1
    assert {s.value for name, s in scores.metrics.items() if name.startswith("ce5")} == {None}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_truth_and_signature(write, name):
    plain, other = scorer(write()), scorer(write(FORMS[name], name))
    np.testing.assert_array_equal(other.labels, plain.labels)
    assert other.signature == plain.signature


def test_the_signature_follows_the_truth(write):
    other = write(SHEET.replace("501,1", "501,0"), "other.csv")
    assert len({scorer(path).signature for path in (None, write(), other)}) == 3


def test_images_take_the_labels_of_their_study_or_their_own(write):
    options = {"ids": ["a", "b", "c", "d"], "studies": ["501", "501", "503", "502"]}
    edema = LABELS.index("Edema")
    assert scorer(write(), **options).labels[:, edema].tolist() == [1, 1, 0, 1]
    by_image = write("dicom_id,study_id,Edema\na,501,1\nb,501,0\nc,503,0\nd,502,0\n")
    assert scorer(by_image, **options).labels[:, edema].tolist() == [1, 0, 0, 0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("study_id,Edema\n501,1\n503,0\n", "no labels for 2 of the studies: '502', '504'"),
        (SHEET + "502,0,0\n", "disagree for 1 of the studies: '502'"),
        (SHEET.replace("503,0", "503,2"), "line 4: edema is '2', not yes, no"),
        (SHEET.replace("503,0", "503,0.7"), "line 4: edema is '0.7'"),
        (SHEET.replace("Pleural Effusion", "Pleural Efusion"), "meant to be 'Pleural Effusion'"),
        (SHEET.replace("Pleural Effusion", "Oedema"), "both 'edema' and 'oedema'"),
        (SHEET.replace("study_id", "subject_id"), "no column of study ids"),
        ("study_id,Hernia\n501,1\n", "no column named after a CheXpert label"),
        ("study_id,Edema\n", "holds no labels"),
        ("id,uid,Edema\n501,502,1\n502,501,0\n503,503,0\n504,504,0\n", "give different labels"),
    ],
)
def test_a_file_that_settles_nothing_is_refused(write, content, message):
    with pytest.raises(InputError, match=message):
        scorer(write(content))


def test_positions_are_not_taken_for_ids(write):
    path = write("id,Edema\n1,1\n2,0\n3,0\n4,0\n")
    for options in ({"reference_labels": path}, {"metrics": [f"labels:{path}"]}):
        with pytest.raises(InputError, match="the references have no ids"):
            Scorer(REFERENCES, **options)


def test_the_metric_shows_both_truths_side_by_side(write):
    path = write()
    alone = scorer(path).score(PREDICTIONS, 0).metrics
    specs = f"ce,labels:{path},labels:file={path},prefix=reader"
    both = scorer(None, metrics=specs).score(PREDICTIONS, 0)
    assert both["ce13_f1_micro"].value == 0
    assert both["labels13_f1_micro"] == both["reader13_f1_micro"] == alone["ce13_f1_micro"]
    assert both["labels_roc_auc_macro"] == alone["roc_auc_macro"]
    assert both.signature == scorer(None).signature

    def signature(content, name):
        found = scorer(None, metrics=[f"labels:{write(content, name)}"])
        return found.outputs["labels_f1_micro"].signature

    moved, edited = signature(SHEET, "b.csv"), signature(SHEET.replace("501,1", "501,0"), "c.csv")
    assert both.outputs["labels_f1_micro"].signature == moved != edited


def test_english_predictions_are_scored_beside_references_in_another_language(write):
    spanish = Scorer(["Sin hallazgos."] * 4, ids=IDS, metrics="ce", reference_labels=write())
    assert spanish.score(PREDICTIONS, 0)["ce_f1_micro"].value == pytest.approx(2 / 3)
    assert spanish.score(["Derrame."] * 4, 0)["ce_f1_micro"].value is None


CODES = {
    "7": ["Cardiac Shadow/enlarged/mild", "Pericardial Effusion"],
    "8": ["Cardiac Shadow/irregular", "Hydropneumothorax/left", "Fractures, Bone/ribs"],
}


@pytest.mark.parametrize("form", ["folder", "archive", "table"])
def test_mesh_codes(tmp_path, write, form):
    folder = tmp_path / "nlm" / "ecgen-radiology"
    folder.mkdir(parents=True)
    for number, codes in CODES.items():
        majors = "".join(f"<major>{code}</major>" for code in codes)
        mesh = f"<MeSH>{majors}<automatic>Pneumonia</automatic></MeSH>"
        (folder / f"{number}.xml").write_text(f'<e><uId id="CXR{number}"/>{mesh}</e>')
    table = "uid,MeSH\n" + "".join(f'{n},"{";".join(codes)}"\n' for n, codes in CODES.items())
    path = {
        "folder": folder.parent,
        "archive": shutil.make_archive(tmp_path / "reports", "gztar", folder.parent),
        "table": write(table),
    }[form]
    ids = ["CXR8_IM-0001", "CXR7_1_IM-0002"]
    labels = read_label_file(path).truth(ids, ids).labels
    found = [[LABELS[column] for column in np.flatnonzero(row == 1)] for row in labels]
    assert found == [["Pneumothorax", "Fracture"], ["Cardiomegaly"]]


def test_damaged_mesh_files_are_refused(tmp_path, write):
    with pytest.raises(InputError, match="holds no MeSH codes"):
        read_label_file(tmp_path)
    with pytest.raises(InputError, match="cannot read"):
        read_label_file(write("text", "reports.tgz"))
    write("<e><uId", "1.xml")
    with pytest.raises(InputError, match=r"1\.xml is damaged"):
        read_label_file(tmp_path)


@needs_shared
@pytest.mark.parametrize("name", ["NLMCXR_reports.tgz", "indiana_reports.csv"])
@pytest.mark.slow
def test_the_real_codes_give_the_known_labels(name):
    path = SHARED / "labels" / "mesh_train.csv"
    ids = [row["id"] for row in read_csv(path)]
    ours = read_label_file(SHARED / "iu_xray_sources" / name).truth(ids, ids)
    known = read_label_file(path).truth(ids, ids)
    np.testing.assert_array_equal(ours.labels, known.labels)
