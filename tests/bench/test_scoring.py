import json

import numpy as np
import pytest

import metrics
from bench import api, load_dataset
from metrics import LABELS, InputError
from tests.leaderboards.records import DATASET
from tests.support import IU, SHARED, made_up_reports, needs_shared, read_csv, results

FAST = ("--metrics", "bleu,rouge,cider,ce")


@pytest.fixture(autouse=True)
def files(tmp_path):
    (tmp_path / "refs.csv").write_text("id,report\n01,A nodule.\n02,No edema.\n03,An effusion.\n")
    (tmp_path / "same.csv").write_text("id,report\n03,An effusion.\n01,A nodule.\n02,No edema.\n")
    (tmp_path / "weak.txt").write_text("A nodule.\n\nNo edema.\n")


def scored(bench, *arguments):
    return json.loads(bench("score", *arguments, *FAST, "--json").out)


def test_json_output(bench):
    found = scored(bench, "same.csv", "--references", "refs.csv")
    assert "protocol:r2gen-full" in found["signature"]
    assert found["distinct_reports"] == 3
    assert found["metrics"]["rouge_l"] == {"value": 1, "low": 1, "high": 1}


def test_an_empty_prediction_is_counted_in_a_warning(bench):
    done = bench("score", "weak.txt", "--references", "refs.csv", *FAST)
    assert "1 of the 3" in done.err
    assert "Missing in weak.txt: 1 (empty, scored as empty), with id '02'" in done.out
    assert ["ce_recall_micro", "0.333333"] in [line.split()[:2] for line in done.out.splitlines()]


def test_one_file_can_hold_both_sides(bench, tmp_path):
    (tmp_path / "both.jsonl").write_text('{"ref": "a b", "hyp": "a b"}\n{"ref": "c", "hyp": "d"}\n')
    assert scored(bench, "both.jsonl", "--protocol", "none")["metrics"]["rouge_l"]["value"] == 0.5


def test_rows_of_one_study_are_resampled_together(bench, tmp_path):
    rows = [f"{i},{i // 10},{'a' if i < 10 else 'b'},a" for i in range(20)]
    (tmp_path / "both.csv").write_text("\n".join(["dicom_id,study_id,hyp,ref", *rows]))
    found = scored(bench, "both.csv", "--protocol", "none")["metrics"]["rouge_l"]
    assert found == {"value": 0.5, "low": 0, "high": 1}


@needs_shared
def test_a_tokenised_file_scores_the_same_against_its_references_or_the_dataset(bench):
    predictions = SHARED / "predictions" / "aamn_res.csv"
    one = scored(bench, predictions, "--references", predictions.with_name("aamn_gts.csv"))
    other = scored(bench, predictions, "--dataset", "iu_xray", "--data", IU)
    for name in ("bleu_1", "bleu_4", "rouge_l", "cider"):
        assert one["metrics"][name]["value"] == other["metrics"][name]["value"]


@pytest.mark.slow
@pytest.mark.usefixtures("small_phantom")
def test_a_run_folder_rescores_to_its_record(bench, tmp_path):
    bench("run", "--methods", "random", "--no-constant")
    found, (record,) = scored(bench, next(tmp_path.glob("runs/random-*"))), results(tmp_path)
    assert found["signature"] == record["signature"]
    assert found["metrics"].items() <= record["metrics"].items()


def test_a_saved_row_is_never_replaced(bench, refused, tmp_path):
    options = ("--references", "refs.csv", "--name", "../mine", *FAST)
    for _ in range(2):
        bench("score", "same.csv", *options)
    assert "other predictions" in refused("score", "weak.txt", *options)
    bench("score", "same.csv", *options, "--metrics", "bleu")
    (record,) = results(tmp_path / "runs")
    assert (record["method"], record["metrics"]["rouge_l"]["value"]) == ("../mine", 1)


def test_every_command_says_what_it_read(bench, tmp_path):
    (tmp_path / "a.csv").write_text("file,output\n3.png,Fluid.\n1.png,A mass.\n2.png,No edema.\n")
    inputs = scored(bench, "a.csv", "--references", "refs.csv")["inputs"]
    assert inputs["references"] == {"source": "refs.csv", "column": "report", "markup": {}}
    assert (
        inputs["predictions"][0].items()
        >= {
            "source": "a.csv",
            "column": "output",
            "matched_by": "id",
            "id_column": "file",
            "reference_id_column": "id",
        }.items()
    )
    for command in (["score"], ["compare", "weak.txt"]):
        out = bench(*command, "a.csv", "--references", "refs.csv", *FAST).out
        assert "column 'output' of a.csv, matched by 'file' = 'id' as file names" in out
        assert "References: column 'report' of refs.csv" in out
    assert "Predictions: weak.txt, matched by order" in out
    assert "column 'output' of a.csv" in bench("label", "a.csv", "--out", "out.csv").err


def test_markup_is_stripped_unless_it_is_to_be_kept(bench, tmp_path):
    (tmp_path / "chat.txt").write_text(
        "<think>Edema?</think>A nodule.\nNo edema.\nAn effusion.</s>"
    )
    command = ("chat.txt", "--references", "refs.csv")
    assert scored(bench, *command)["metrics"]["rouge_l"]["value"] == 1
    kept = scored(bench, *command, "--keep-markup")
    assert kept["metrics"]["rouge_l"]["value"] < 1 and kept["inputs"]["markup"] == "kept"
    found = scored(bench, *command, "--strip-markup", "--name", "chat")
    assert (found["metrics"]["rouge_l"]["value"], found["inputs"]["markup"]) == (1, "stripped")
    assert results(tmp_path / "runs")[0]["details"] == {"markup": "stripped"}
    compared = bench("compare", "same.csv", *command, *FAST, "--strip-markup", "--json")
    assert {row["difference"] for row in json.loads(compared.out)["differences"]} == {0}
    bench("label", "chat.txt", "--out", "out.csv", "--strip-markup")
    assert read_csv(tmp_path / "out.csv")[0]["Edema"] == ""


def test_a_saved_row_rescores_against_references_whose_ids_it_lacks(bench, tmp_path):
    (tmp_path / "r.csv").write_text("qid,report\n2,No edema.\n3,An effusion.\n1,A nodule.\n")
    scored(bench, "same.csv", "--references", "r.csv", "--name", "mine")
    found = scored(bench, next(tmp_path.glob("runs/mine-*")), "--references", "r.csv")
    assert found["metrics"]["rouge_l"]["value"] == 1


@needs_shared
def test_rexrank_s_file_gives_its_findings_as_references(bench, tmp_path):
    file = SHARED / "rexrank" / "ReXRank_IUXray_test.json"
    rows = [
        {"image": row["key_image_path"], "answer": row["section_findings"]}
        for row in json.loads(file.read_text()).values()
    ]
    (tmp_path / "a.json").write_text(json.dumps(rows[::-1]))
    assert scored(bench, "a.json", "--references", file)["metrics"]["rouge_l"]["value"] == 1


def test_missing_reports_are_named_wherever_they_come_from(bench, tmp_path, caplog):
    references = ["The lungs are clear.", "No edema.", "Normal chest.", "The heart is normal."]
    said = ["The lungs are clear.", "I'm sorry, I can't read images.", "nan", "the the the ."]
    missing = {"2": "refusal", "3": "placeholder", "4": "no content"}
    for name, texts in (("a.txt", said), ("b.txt", references)):
        (tmp_path / name).write_text("\n".join(texts))
    from_file = scored(bench, "a.txt", "--references", "b.txt", "--name", "mine")
    assert from_file["missing"] == missing
    assert from_file["per_label"]["No Finding"]["recall"] == 0.25

    (folder,) = tmp_path.glob("runs/mine-*")
    rows = (json.dumps({"id": str(i), "report": text}) for i, text in enumerate(said, 1))
    (folder / "predictions.jsonl").write_text("\n".join(rows))
    for scores in (
        api.score(folder, "b.txt", metrics=FAST[1]),
        api.score(said, references, metrics=FAST[1]),
        metrics.score(said, references, metrics=FAST[1]),
    ):
        assert scores.missing == missing
        assert scores.as_json()["metrics"] == from_file["metrics"]
    assert "3 of the 4 predictions are no reports" in caplog.text
    out = bench("compare", "b.txt", "a.txt", "--references", "b.txt", *FAST).out
    assert "Missing in a.txt: 1 (refusal, scored as empty), with id '2'" in out


def test_copied_references_are_reported(bench, tmp_path):
    references = made_up_reports(30, 0)
    said = references[:10] + made_up_reports(20, 1)
    assert "10 of the 30" in str(api.score(said, references, metrics="rouge"))


def test_patients_in_the_references_are_resampled_whole(bench, tmp_path):
    rows = [f"{i},p{i // 10},{'a' if i // 10 % 2 else 'b'},a" for i in range(100)]
    widths = []
    for column in ("patient_id", "ward"):
        (tmp_path / "both.csv").write_text("\n".join([f"id,{column},hyp,ref", *rows]))
        (tmp_path / "b.txt").write_text("a\n" * 100)
        options = {"metrics": "rouge", "protocol": "none"}
        score = api.score("both.csv", **options)["rouge_l"]
        (gap,) = api.compare(["both.csv", "b.txt"], **options).differences
        widths.append(np.array([score.high - score.low, gap.high - gap.low]))
    assert (widths[0] / widths[1] > 3).all()


def test_the_constant_is_chosen_without_the_test_references():
    splits = DATASET.splits
    scores = api.score(splits["test"].reports[::-1], dataset=DATASET, metrics=FAST[1])
    assert list(scores.constants) == ["ce13_f1_micro", "bleu_4", "rouge_l", "cider"]
    assert scores.constants_chosen_on == "validation"
    test, val = (DATASET.scorer(name, metrics=FAST[1]) for name in ("test", "val"))
    tried = [val.score([text] * len(val.ids), 0) for text in splits["train"].reports]
    for name, constant in scores.constants.items():
        best = val.score([constant.report] * len(val.ids), 0)[name].value
        assert best >= max(each[name].value for each in tried)
        system = {"system": splits["test"].reports[::-1]}
        (gap,) = test.compare([constant.report] * len(test.ids), system, [name])
        assert constant.value == pytest.approx(gap.baseline_value)
        lead = constant.lead
        assert (lead.value, lead.low, lead.high) == pytest.approx(
            (gap.difference, gap.low, gap.high)
        )


def test_findings_f1_leads_beside_its_constant(bench):
    command = ("score", "same.csv", "--references", "refs.csv", *FAST)
    out = bench(*command).out
    first = next(line for line in out.splitlines() if "1.000" in line).split()
    assert first[:3] == ["F1", "findings", "1.000"] and first[5:7] == ["0.500", "+0.500"]
    assert "these very references" in out
    assert "Constant" not in bench(*command, "--no-constant").out


def test_python_and_the_command_agree_on_a_dataset_or_refuse():
    splits = DATASET.splits
    sides = splits["test"].reports[::-1], splits["test"].reports
    with pytest.raises(InputError, match="needs its training reports"):
        metrics.score(*sides, dataset="iu_xray")
    ours = api.score(sides[0], dataset=DATASET, metrics="bleu")
    training = splits["train"].reports
    theirs = metrics.score(*sides, dataset=DATASET.text, training=training, metrics="bleu")
    assert ours["bleu_4"].value == theirs["bleu_4"].value


@needs_shared
def test_the_constants_of_iu_xray():
    file = SHARED / "predictions" / "cvt2distilgpt2.csv"
    scores = api.score(file, dataset="iu_xray", data=IU, metrics="bleu,cider")
    values = [constant.value for constant in scores.constants.values()]
    assert values == pytest.approx([0.159, 0.490], abs=5e-4)


def test_label_writes_the_official_columns_in_order(bench, tmp_path):
    (tmp_path / "in.txt").write_text("=1+1 possible edema\n\nNo edema.\n")
    bench("label", "in.txt", "--out", "out.csv")
    rows = read_csv(tmp_path / "out.csv")
    assert list(rows[0]) == ["Reports", *LABELS]
    assert [(row["Reports"], row["Edema"], row["No Finding"]) for row in rows] == [
        ("'=1+1 possible edema", "-1.0", ""),
        ("", "", ""),
        ("No edema.", "0.0", "1.0"),
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("score same.csv", "give --references"),
        ("score absent.csv --references refs.csv", "cannot read absent.csv"),
        ("score . --references refs.csv", "no predictions.jsonl"),
        ("score same.csv --references weak.txt", "weak.txt: empty references: 1, with id '2'"),
        ("score same.csv --references refs.csv --dataset phantom", "not both"),
        ("score same.csv --references refs.csv --metrics blue", "did you mean 'bleu'"),
        ("score same.csv --references refs.csv --protocol r2gen", "r2gen-full"),
        ("score same.csv --references refs.csv --uncertain 2", "--uncertain"),
        ("score same.csv --references refs.csv --out here", "--name"),
        ("score same.csv --dataset phantom --split dev", "unknown split"),
        ("compare same.csv --references refs.csv", "at least two"),
        ("label same.csv --out same.csv", "would overwrite"),
        ("label same.csv --out refs.csv/out.csv", "refs.csv"),
    ],
)
def test_mistakes_get_one_line(refused, arguments, message):
    assert message in refused(*arguments.split())


def test_a_file_for_every_study_of_unsplit_data_is_scored_whole(bench, tmp_path):
    reports = {f"s{n}": f"There is a nodule of {n} mm." for n in range(20)}
    for name in reports:
        (tmp_path / f"{name}.png").touch()
    rows = [f"{name},{name}.png,{report}" for name, report in reports.items()]
    (tmp_path / "hospital.csv").write_text("\n".join(["id,images,report", *rows]))
    drawn = load_dataset(data=tmp_path / "hospital.csv").splits["test"].ids
    for ids in (list(reports), drawn):
        rows = [f"{name},{reports[name]}" for name in ids]
        (tmp_path / "mine.csv").write_text("\n".join(["id,prediction", *rows]))
        shown = bench("score", "mine.csv", "--data", "hospital.csv", "--metrics", "bleu", "--json")
        assert json.loads(shown.out)["samples"] == len(ids)
    assert len(drawn) == 4


def test_perfect_reports_score_1_on_a_small_manifest(tmp_path):
    reports = made_up_reports(20, 0)
    rows = [f"{n},{n}.png,{text},{'test' if n < 5 else 'train'}" for n, text in enumerate(reports)]
    (tmp_path / "mine.csv").write_text("\n".join(["id,images,report,split", *rows]))
    scores = api.score(reports[:5], data=tmp_path / "mine.csv", metrics="bleu", constant=False)
    assert scores["bleu_4"].value == pytest.approx(1)
