import json

import pytest

from metrics import InputError, Scorer
from tests.support import read_csv, results

IDS = ["s1", "s2", "s3"]
REFERENCES = ["No effusion.", "Mild edema.", "Clear lungs."]
FIRST, SECOND = ["Clear.", "Edema.", "Clear."], ["Clear.", "Mass.", "Normal."]
PLAIN = "study_id,GREEN,errors\ns3,0.75,3\ns1,0.25,1\ns2,0.5,5\nother,9,9\n"


def scorer(tmp_path, text, options="", name="scores.csv"):
    (tmp_path / name).write_text(text)
    return Scorer(REFERENCES, ids=IDS, metrics=f"file:{tmp_path / name}{options}")


@pytest.mark.parametrize(
    "text", [PLAIN, PLAIN.replace(",", ";").replace(".", ","), f"\ufeffScores\n\n{PLAIN.upper()}"]
)
def test_columns_of_numbers_become_scores(tmp_path, text):
    made = scorer(tmp_path, text, ",lower=errors")
    scores = made.score(FIRST)
    assert {name: each.value for name, each in scores.metrics.items()} == {
        "green": 0.5,
        "errors": 3,
    }
    assert scores["green"].low < 0.5 < scores["green"].high
    assert [column.higher_is_better for column in scores.outputs.values()] == [True, False]
    assert made.shuffled(FIRST) == {}


def test_a_plain_file_is_never_given_to_a_second_system(tmp_path, refused):
    with pytest.raises(InputError, match="whose scores"):
        scorer(tmp_path, PLAIN).compare(FIRST, {"second": SECOND})
    assert "whose scores" in refused(
        "run", "--methods=random", "--dataset=phantom", "--metrics=file:scores.csv"
    )
    assert not (tmp_path / "runs").exists()


def test_rows_go_to_the_system_whose_reports_they_quote(tmp_path, caplog):
    (tmp_path / "b.csv").write_text("id,prediction,green\ns1,Clear.,1\ns2,Mass.,0\ns3,Normal.,0.2")
    (tmp_path / "a.csv").write_text("id,prediction,green\ns1,Clear.,1\ns2,Edema.,1\ns3,Clear.,0.7")
    made = Scorer(REFERENCES, ids=IDS, metrics=f"file:{tmp_path}/*.csv")
    (row,) = made.compare(FIRST, {"second": SECOND}, resamples=99)
    assert (row.baseline_value, row.system_value) == pytest.approx((0.9, 0.4))
    assert "no score for 1 of the 3" in made.score(["Clear.", "Mass.", "New."])["green"].reason
    assert made.compare(FIRST, {"third": ["New."] * 3}, resamples=9) == []
    assert "file is left out" in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PLAIN.replace("0.5,", ","), "line 4: green is missing"),
        (PLAIN.replace("0.5,", "nan,"), "line 4: green is 'nan', not a number"),
        (PLAIN.replace("0.5,", '"1,234",'), "decimals or thousands"),
        ("id;a;b\ns1;0,5;1.500\ns2;1;1\ns3;1;1\n", "1.500 is unclear"),
        (PLAIN.replace("s2", "s7"), "no score for 1 of the 3 reports, with id 's2'"),
        (PLAIN + "s1,0.3,1\n", "disagree for 1 of the studies: 's1'"),
        ("id,study_id,x\ns1,s2,1\ns2,s1,2\ns3,s3,3\n", "'id' and 'study_id' both hold"),
        ("id,note\ns1,good\n", "no column of numbers"),
    ],
)
def test_bad_files_are_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        scorer(tmp_path, text).score(FIRST)


@pytest.mark.slow
def test_exported_reports_are_scored_elsewhere_and_added_to_a_run(bench, tmp_path, small_phantom):
    run = ("run", "--methods=random", "--dataset=phantom", "--seeds=0")
    bench(*run, "--metrics=bleu")
    (folder,) = (tmp_path / "runs").glob("random-*")
    bench("export", folder, "reports.csv")
    for value in (0.25, 0.5):  # a corrected file is read again
        rows = [json.dumps(row | {"green": value}) for row in read_csv(tmp_path / "reports.csv")]
        (tmp_path / "scores.jsonl").write_text("\n".join(rows))
        bench(*run, "--metrics=bleu,file:scores.jsonl")
        found = {each["method"]: each["metrics"]["green"] for each in results(tmp_path / "runs")}
        assert (found["random"]["value"], found["constant"]["value"]) == (value, None)
