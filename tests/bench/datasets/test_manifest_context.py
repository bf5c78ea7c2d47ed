"""A manifest's sections, indications, views and dates."""

import csv
import json

import pytest

from bench.datasets import load_dataset
from bench.datasets.context import sortable
from metrics import InputError
from tests.bench.datasets.support import context, shades, write_image

COLUMNS = ["id", "images", "patient", "findings", "impression", "indication", "view", "date"]
ROWS = [
    ["a", ["0.png", "1.png"], "p", "Heart a.", "Fine a.", "Cough", ["LL", "PA"], "2020-10-1"],
    ["b", ["2.png"], "p", "Heart b.", "", "Fall. Findings: Heart b.", ["AP"], "2020/9/30 8:05"],
    ["c", ["3.png"], "q", "", "Fine c.", "Pain; fine c", [""], ""],
]


@pytest.fixture
def load(tmp_path):
    for shade in range(4):
        write_image(tmp_path / f"{shade}.png", shade)

    def call(options="", form="csv", without=(), **changed):
        rows = [dict(zip(COLUMNS, row, strict=True)) | {"split": "test"} for row in ROWS]
        for n, row in enumerate(rows):
            row |= {key: values[n] for key, values in changed.items()}
            for key in without:
                del row[key]
        path = tmp_path / f"data.{form}"
        if form == "jsonl":
            path.write_text("\n".join(map(json.dumps, rows)))
        elif form == "json":
            names = {"image_path": "images", "report": "findings", "subject_id": "patient"}
            records = [row | {new: row[old] for new, old in names.items()} for row in rows]
            path.write_text(json.dumps({"test": records[:2]}))
        else:  # divided by semicolons, or as pandas writes a list
            joined = ";".join if form == "csv" else str
            with path.open("w", newline="") as file:
                writer = csv.writer(file, delimiter="," if form == "csv" else "\t")
                writer.writerow(key.title() for key in rows[0])
                for row in rows:
                    writer.writerow(joined(v) if isinstance(v, list) else v for v in row.values())
        return load_dataset(f"custom:{options}", path)

    return call


@pytest.mark.parametrize("form", ["csv", "tsv", "jsonl", "json"])
def test_each_form_gives_the_same_context(load, tmp_path, form, caplog):
    (tmp_path / "images").symlink_to(tmp_path)
    assert context(load(form=form), "test") == {
        "a": (("LL", "PA"), "Cough", "Heart b."),
        "b": (("AP",), "Fall.", None),
    }
    assert "cut or left out: 'b'" in caplog.text
    test = load("frontal_first=true,max_views=1", form).splits["test"]
    assert (shades(test), test.positions) == ([[1], [2]], [("PA",), ("AP",)])
    assert not {"findings", "impression"} & test.attributes.keys()


def test_data_check_counts_the_context(load, bench):
    load(date=["", "", ""])
    shown = bench("data", "check", "--dataset", "custom:sections=impression", "--data", "data.csv")
    assert "2 studies, all for testing\n1 have an indication\n1 have a view position\n" in shown.out
    assert "a date" not in shown.out


def test_the_target(load):
    def reports(*arguments, **more):
        return load(*arguments, **more).splits["test"].reports

    assert reports() == reports("sections=findings") == ["Heart a.", "Heart b."]
    assert reports("sections=impression") == ["Fine a.", "Fine c."]
    assert reports("sections=findings+impression") == ["Heart a. Fine a.", "Heart b.", "Fine c."]
    assert reports(report="XYZ") == ["X", "Y", "Z"]
    assert reports("sections=impression", report="XYZ") == ["Fine a.", "Fine c."]
    assert reports(without=["findings"], impression="XYZ") == ["X", "Y", "Z"]


def test_a_section_that_is_not_the_target_stays_out_of_the_indication(load):
    assert load(report="XYZ").splits["test"].indications == ["Cough", "Fall.", ""]


def test_each_target_has_the_same_drawn_split(tmp_path):
    rows = [f"{n},a.png,Heart.,{'Fine.' * (n % 3)}" for n in range(60)]
    (tmp_path / "data.csv").write_text("\n".join(["id,images,findings,impression", *rows]))
    whole = load_dataset(None, tmp_path / "data.csv")
    some = load_dataset("custom:sections=impression", tmp_path / "data.csv")
    assert some.drawn_split
    for name, split in whole.splits.items():
        assert some.splits[name].ids == [study for study in split.ids if int(study) % 3]


@pytest.mark.parametrize(
    ("options", "changes", "message"),
    [
        ("sections=impression", {"without": ["impression"]}, "no impression column"),
        ("sections=impression", {"impression": ["", "", ""], "findings": "ABC"}, "none has impr"),
        ("", {"impression": ["", "", ""]}, "1 studies have no report: 'c'"),
        ("frontal_first=true", {"without": ["view"]}, "no view column"),
        ("frontal_first=true", {"view": ["PA", "PA", "PA"]}, "one view for each image.*'a'"),
        ("frontal_first=true", {"view": ["F;L", "F", "L"]}, "no view called PA"),
        ("", {"indication": ["x" * 20_001, "", ""]}, "indication of 'a' is over"),
    ],
)
def test_what_the_columns_cannot_give_is_refused(load, options, changes, message):
    with pytest.raises(InputError, match=message):
        load(options, **changes)


def test_views_and_dates_in_doubt_are_said_and_not_used(load, caplog):
    dataset = load(view=["PA", "AP", ""], date=["01/02/2020", "02/01/2020", ""])
    assert dataset.splits["test"].positions == [(), ("AP",)]
    assert dataset.splits["test"].attributes["view"] == ["PA", "AP"]
    assert "their views are not used: 'a'" in caplog.text
    assert "'01/02/2020' is not written like 2020-01-31" in caplog.text
    with pytest.raises(InputError, match="names no dates"):
        context(dataset, "test")


@pytest.mark.parametrize(
    "in_order",
    [
        [
            "2020-9-30",
            "2020.10.01",
            "20201002",
            "20201003.0",
            "2020-10-04 9:00",
            "2020-10-04T10:00",
        ],
        ["2020-01-02T01:00+05:00", "2020-01-01T23:00Z"],
        ["2", "10.0", "43831"],
    ],
)
def test_dates_sort_in_the_order_of_time(in_order):
    found = list(sortable(in_order).values())
    assert found == sorted(set(found))


@pytest.mark.parametrize(
    "written",
    [["200131"], ["2020-13-01"], ["3", "2020-01-31"], ["2020-01-31", "2020-01-31T10:00Z"], ["-3"]],
)
def test_dates_in_doubt_are_refused(written):
    with pytest.raises(ValueError, match=written[0]):
        sortable(written)


def test_a_note_says_when_the_impression_stands_in(load, caplog):
    caplog.set_level("INFO")
    test = load(without=["findings"], impression=["A.", "B.", "C."]).splits["test"]
    assert test.reports == ["A.", "B.", "C."]
    assert "the impression is the target" in caplog.text
