"""A made-up tree in CheXpert Plus's layout. The real files have not been tried."""

import pandas as pd
import pytest

from bench.datasets import chexpert_plus, load_dataset
from metrics import InputError
from tests.bench.datasets.support import context, shades, write_image

TABLE = "df_chexpert_plus_240401.csv"


def row(split, patient, study, view, order=1, **cells):
    name = f"{patient}.{study}"
    side = "Lateral" if "lateral" in view else "Frontal"
    return {
        "path_to_image": f"{split}/patient{patient:05}/study{study}/{view}.jpg",
        "frontal_lateral": side,
        "ap_pa": "AP" if side == "Frontal" else None,
        "patient_report_date_order": order,
        "report": f'NARRATIVE:\n"Chest", {name}\n',
        "section_clinical_history": f" Cough\n{name}. ",
        "section_history": None,
        "section_findings": f"\nHeart {name}\nis normal.\n",
        "section_impression": f"\n1. FINE {name}.\n",
        "age": 61.0,
        "sex": "Female",
        "split": split,
    } | cells


ROWS = [
    row("valid", 9, 1, "view2_frontal", 10, ap_pa="PA"),
    *(row("train", n, 1, "view1_frontal") for n in range(4)),
    row("valid", 9, 2, "view1_frontal", 9, ap_pa="LL", section_history="Fall."),
    row("valid", 8, 1, "view1_frontal", section_findings=None, section_history="1. Fine 8.1"),
    row("valid", 9, 1, "view1_lateral", 10),
]


@pytest.fixture
def tree(tmp_path):
    root = tmp_path / "download" / "chexpertplus"
    for shade, each in enumerate(ROWS):
        write_image((root / "PNG" / each["path_to_image"]).with_suffix(".png"), shade)
    pd.DataFrame(ROWS).to_csv(root / TABLE, index=False)
    return root


def test_valid_is_the_test_split_and_some_patients_validate(tree):
    for path in (tree.parent, tree / TABLE):
        dataset = load_dataset(None, path)
        assert (dataset.name, dataset.standard_split) == ("chexpert_plus", False)
    train, val, test = dataset.splits.values()
    assert (len(train.ids), val.ids) == (3, ["patient00002_study1"])
    assert test.reports == ["Heart 9.1\nis normal.", "Heart 9.2\nis normal."]
    assert shades(test) == [[0, 7], [5, 5]]
    assert test.attributes["sex"] == ["Female"] * 2
    assert context(dataset, "test") == {
        "patient00009_study1": (("PA", "Lateral"), "Cough 9.1.", "Heart 9.2\nis normal."),
        "patient00009_study2": (("Frontal",), "Cough 9.2. Fall.", None),
    }


def test_the_options(tree):
    def test(options):
        return load_dataset(f"chexpert_plus:{options}", tree).splits["test"]

    assert test("sections=impression").reports == [f"1. FINE {n}." for n in (8.1, 9.1, 9.2)]
    both = test("sections=findings+impression")
    assert both.reports[:2] == ["1. FINE 8.1.", "Heart 9.1\nis normal. 1. FINE 9.1."]
    assert both.indications[0] == ""
    images = test("unit=image,views=lateral+PA+AP")
    assert images.ids == [f"patient00009_study1_{n}" for n in ("view1_lateral", "view2_frontal")]
    assert images.study_ids == ["patient00009_study1"] * 2


def test_the_order_of_the_table_decides_nothing(tree):
    def content():
        return [(s.ids, s.reports, shades(s)) for s in load_dataset(None, tree).splits.values()]

    expected = content()
    pd.DataFrame(ROWS[::-1]).to_csv(tree / TABLE, encoding="utf-8-sig", lineterminator="\r\n")
    assert content() == expected


def test_the_split_is_standard_only_with_the_whole_table(tree, monkeypatch):
    monkeypatch.setattr(chexpert_plus, "_OFFICIAL_SIZES", {"train": 4, "valid": 4})
    assert load_dataset(None, tree).standard_split is True
    assert load_dataset("chexpert_plus:unit=image", tree).standard_split is False


def test_the_corrupt_image_is_left_out_of_the_standard_split(tree, monkeypatch):
    monkeypatch.setattr(chexpert_plus, "_OFFICIAL_SIZES", {"train": 4, "valid": 4})
    corrupt = row("train", 32368, 1, "view1_frontal")
    (image := tree / "PNG/train/patient32368/study1/view1_frontal.png").parent.mkdir(parents=True)
    image.write_bytes(b"\x89PNG")
    pd.DataFrame([*ROWS, corrupt]).to_csv(tree / TABLE)
    dataset = load_dataset("chexpert_plus:sections=impression", tree)
    assert dataset.standard_split is True
    assert sum(len(shades(split)) for split in dataset.splits.values()) == 7


@pytest.mark.parametrize("scrap", ["/", " \n:", "and", "- -", "nan"])
def test_a_scrap_is_no_findings_section(tree, scrap):
    rows = [row("valid", 9, 1, "view1_frontal"), row("valid", 8, 1, "v", section_findings=scrap)]
    pd.DataFrame(rows).to_csv(tree / TABLE)
    assert load_dataset(None, tree).split("test").ids == ["patient00009_study1"]
    both = load_dataset("chexpert_plus:sections=findings+impression", tree)
    assert both.split("test").reports[0] == "1. FINE 8.1."


def test_scoring_needs_no_image_and_they_may_lie_elsewhere(tree, tmp_path):
    (tree / "PNG").rename(tmp_path / "elsewhere")
    test = load_dataset(None, tree).splits["test"]
    with pytest.raises(InputError, match=r"no image valid/patient00009.*images=FOLDER"):
        shades(test)
    found = load_dataset(f"chexpert_plus:images={tmp_path / 'elsewhere'}", tree)
    assert shades(found.splits["test"]) == [[0, 7], [5, 5]]
    assert found.describe()["options"] == {}


def test_the_valid_rows_alone_are_a_test_split(tree):
    pd.DataFrame(ROWS).query("split == 'valid'").to_csv(tree / TABLE)
    assert list(load_dataset(None, tree).splits) == ["test"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: table.drop(columns="section_findings"), "no 'section_findings' column"),
        (lambda table: table.assign(split="test"), "unknown split 'test'"),
        (lambda table: table.assign(path_to_image="a.jpg"), "'a.jpg' is not a path like"),
        (lambda table: table.assign(section_findings=None), "none has findings"),
        (lambda table: table.query("split == 'train'"), "no study for the test split"),
    ],
)
def test_a_changed_table_is_refused(tree, change, message):
    change(pd.DataFrame(ROWS)).to_csv(tree / TABLE)
    with pytest.raises(InputError, match=message):
        load_dataset(None, tree)


def test_an_order_that_is_no_number_is_named(tree, caplog):
    pd.DataFrame([row("valid", 9, 1, "view1_frontal", "1st")]).to_csv(tree / TABLE, index=False)
    assert load_dataset(None, tree).splits["test"].dates is None
    assert "are not one: '1st'" in caplog.text
