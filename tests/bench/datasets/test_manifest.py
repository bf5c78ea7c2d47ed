import json

import pytest
from PIL import Image

from bench.datasets import load_dataset
from methods import Runtime
from metrics import InputError

ROWS = [
    (
        f"{n:03}",
        [f"x/{n}.png", f"x/{n + 50}.png"][: 1 + n % 2],
        f"Case {n}, no edema.",
        f"p{n // 2}",
    )
    for n in range(40)
]
HEADER = "id,images,report,patient\n"
CSV = HEADER + "".join(f'{i},{";".join(v)},"{r}",{p}\n' for i, v, r, p in ROWS)
FORMS = {
    "excel.csv": "\ufeffMy data\r\n ID ;Images;Report;Patient ID\r\n"
    + "".join(f"{i};{'|'.join(v).replace('/', chr(92))};{r};{p}\r\n" for i, v, r, p in ROWS)
    + ";;;\r\n",
    "pandas.csv": f",{HEADER}" + "".join(f'0,{i},"{v}","{r}",{p}\n' for i, v, r, p in ROWS),
    "lines.jsonl": "\n".join(
        json.dumps(dict(zip(HEADER.strip().split(","), row, strict=True))) for row in ROWS
    ),
}


@pytest.fixture
def load(tmp_path):
    (tmp_path / "x").mkdir()
    for shade in range(90):
        Image.new("L", (8, 8), shade).save(tmp_path / "x" / f"{shade}.png")

    def call(text, name="data.csv", spec=None):
        (tmp_path / name).write_text(text, encoding="utf-8", newline="")
        return load_dataset(spec, tmp_path / name)

    return call


def content(dataset):
    return [(s.ids, s.reports, s.images(Runtime()).key) for s in dataset.splits.values()]


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_dataset(load, name):
    assert content(load(FORMS[name], name)) == content(load(CSV))


def test_the_split_is_seeded_patient_disjoint_and_free_of_the_order(load):
    def patients(*arguments, **more):
        return [set(split.patients) for split in load(*arguments, **more).splits.values()]

    found = patients(CSV)
    assert list(map(len, found)) == [14, 2, 4]
    assert len(set.union(*found)) == 20
    assert patients(HEADER + "".join(CSV.splitlines(True)[:0:-1])) == found
    assert patients(CSV, spec="custom:seed=1") != found


@pytest.mark.slow
def test_views_vary_and_a_run_works(load, bench):
    split = load(CSV).splits["train"]
    shades = split.images(Runtime()).images(slice(None))[:, :, 0, 0].tolist()
    assert shades == [[n, n + 50 * (n % 2)] for n in map(int, split.ids)]
    command = ("run", "--methods", "kb_base", "--data", "data.csv", "--preset", "tiny")
    assert (
        "custom, test split" in bench(*command, "--set", "epochs=1", "--set", "select=bleu_4").out
    )


def test_a_given_split_is_kept_and_its_leaks_are_reported(load, bench):
    rows = CSV.splitlines()[1:]
    marked = [f"{row},{'Test' if n < 3 else 'train'}" for n, row in enumerate(rows)]
    dataset = load("\n".join([HEADER.strip() + ",split", *marked]))
    assert dataset.splits["test"].ids == ["000", "001", "002"]
    assert dataset.splits["val"].ids
    assert "test share 1 patients: 'p1'" in bench("data", "check", "--data", "data.csv").out


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,report\n1,a\n", "no images column"),
        ("a,b\n1,2\n", "no header"),
        (HEADER, "holds no studies"),
        (CSV + "001,x/1.png,Again.,p0\n", "1 repeated ids: '001'"),
        (CSV + "new,x/1.png,,p0\n", "no report: 'new'"),
        (CSV + "new,,Text.,p0\n", "no image: 'new'"),
        (CSV + "new,x/1.png,Text.,\n", "line 42: the patient is missing"),
        ("id,images,report,split\n1,a,b,trian\n", "line 2: unknown split 'trian'; did you mean"),
        ("id,images,report\n1,a,b\n", "no study for the train split"),
    ],
)
def test_a_bad_manifest_is_refused(load, text, message):
    with pytest.raises(InputError, match=message):
        load(text)


def with_columns(**columns):
    """The manifest with further columns, whose values repeat down the rows."""
    lines = [
        ",".join([row, *(values[n % len(values)] for values in columns.values())])
        for n, row in enumerate(CSV.splitlines()[1:])
    ]
    return "\n".join([",".join([HEADER.strip(), *columns]), *lines])


def test_a_test_split_alone(load, tmp_path):
    assert list(load(with_columns(split=["test"])).splits) == ["test"]
    load(CSV)
    whole = load_dataset(None, tmp_path / "data.csv", unsplit_is_test=True)
    assert {name: len(split.ids) for name, split in whole.splits.items()} == {"test": 40}
    load(with_columns(split=["train", "val", "test", "train"]))
    own = load_dataset(None, tmp_path / "data.csv", unsplit_is_test=True)
    assert [len(split.ids) for split in own.splits.values()] == [20, 10, 10]


def test_further_columns_are_attributes_outside_the_identity(load, caplog):
    dataset = load(with_columns(Sex=["F", "M"], age=["061", ""]))
    test = dataset.splits["test"]
    assert test.attributes == {
        "sex": ["FM"[int(name) % 2] for name in test.ids],
        "age": [("061", "")[int(name) % 2] for name in test.ids],
    }
    assert not caplog.text
    assert content(dataset) == content(load(CSV))
    assert dataset.describe() == load(CSV).describe()


@pytest.mark.parametrize(
    ("column", "values"),
    [
        ("subset", ["train", "val", "test"]),
        ("cohort", ["Training set", "DEV", "test_set"]),
        ("split", ["train-split", "Validation", "Testing."]),
    ],
)
def test_a_split_is_used_under_any_name_and_spelling(load, column, values):
    text = with_columns(**{column: values})
    dataset = load(text)
    assert dataset.splits["test"].ids == [f"{n:03}" for n in range(2, 40, 3)]
    assert not dataset.splits["test"].attributes
    assert content(load(text, spec="custom:split_column=none")) == content(load(CSV))


@pytest.mark.parametrize(
    ("column", "values"),
    [
        ("fold", ["0", "1", "2"]),
        ("is_test", ["True", "False"]),
        ("cohort", ["train", "external"]),
        ("cohort", ["internal", "holdout"]),
        ("cohort", ["train", "test", ""]),
    ],
)
def test_a_column_that_may_be_a_split_is_named(load, caplog, column, values):
    assert load(with_columns(**{column: values})).drawn_split
    assert f"the column {column!r}" in caplog.text
    assert "NOT used" in caplog.text


def test_a_drawn_split_is_said_with_the_columns_that_were_passed_over(load, bench):
    load(with_columns(arm=["a", "b"]))
    shown = bench("data", "check", "--data", "data.csv").out
    assert "further columns 'arm', so the studies were divided at random" in shown


def test_two_different_splits_need_a_choice(load):
    text = with_columns(old=["train", "test"], new=["test", "train"])
    with pytest.raises(InputError, match="different splits in the columns 'old', 'new'"):
        load(text)
    assert load(text, spec="custom:split_column=New").splits["test"].ids[0] == "000"


@pytest.mark.parametrize("column", ["patient", "PatientID", "Subject ID", "MRN"])
def test_the_scorer_resamples_patients(tmp_path, column):
    rows = [f"{n},a.png,Heart {n}.,test,p{n // 4}" for n in range(12)]
    (tmp_path / "m.csv").write_text("\n".join([f"id,images,report,split,{column}", *rows]))
    assert load_dataset(None, tmp_path / "m.csv").scorer("test", metrics=["bleu"]).units == 3


def test_a_study_without_a_patient_does_not_hide_the_others(tmp_path):
    records = [
        {"id": n, "report": f"Heart {n}.", "image_path": ["a.png"], "subject_id": patient}
        for n, patient in enumerate([3, 3, 3, None, None])
    ]
    (tmp_path / "a.json").write_text(json.dumps({"test": records}))
    assert load_dataset(None, tmp_path / "a.json").scorer("test", metrics=["bleu"]).units == 3
