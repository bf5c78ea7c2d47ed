"""Forms that public projects write. Each is shuffled and sets traps, so only one reading passes."""

import json
import logging

import pandas as pd
import pytest

from metrics import InputError
from metrics.readers.reports import (
    Reading,
    dataset_references,
    read_own_references,
    read_predictions,
    read_references,
)

IDS = ["101", "205", "309", "412"]
TRUTH = ["The heart is large.", "Lungs are clear, no edema.", "A small effusion.", "No change."]
MADE = ["Heart size is normal.", "There is a nodule, 4 mm.", "Both bases are hazy.", "Tube seen."]
OTHER = ["Cough for a week.", "Fell from a ladder.", "Fever and chills.", "Before an operation."]
ORDER = [2, 0, 3, 1]
ASK = "Describe the findings in this image."
ROWS = [(IDS[n], TRUTH[n], MADE[n]) for n in ORDER]
REFS = {"id": IDS, "report": TRUTH}


def shuffled(**columns):
    return pd.DataFrame(columns).iloc[ORDER]


def csv(**columns):
    return shuffled(**columns).to_csv(index=False)


def in_order(**columns):
    return pd.DataFrame(columns).to_csv(index=False)


def jsonl(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def each(pattern):
    return [pattern.format(name) for name in IDS]


@pytest.fixture
def pair(tmp_path, caplog):
    """Reads predictions against a file of references, a dataset, or with None their own."""

    def write(name, content):
        path = tmp_path / name
        if isinstance(content, pd.DataFrame):
            content.to_excel(path, index=False)
        else:
            path.write_text(content if isinstance(content, str) else json.dumps(content))
        return path

    def call(name, content, references=("refs.csv", in_order(**REFS)), **options):  # noqa: B008
        reading, path = Reading(**options), write(name, content)
        caplog.clear()
        caplog.set_level(logging.INFO)
        if references == "dataset":
            truth = dataset_references("a dataset", TRUTH, IDS, IDS)
        elif references:
            truth = read_references(write(*references), reading)
        else:
            truth = read_own_references(path, reading)
        call.account = read_predictions(path, truth, reading)
        call.said = [f"{line.levelname.lower()}: {line.message}" for line in caplog.records]
        return dict(zip(truth.texts, call.account.texts, strict=True))

    return call


RIGHT = dict(zip(TRUTH, MADE, strict=True))
FRAME = shuffled(study=IDS, output=MADE)
PREDICTIONS = {
    "llava.jsonl": jsonl(
        {"question_id": int(i), "prompt": ASK, "text": m, "answer_id": f"x{m[:3]}", "metadata": {}}
        for i, _, m in ROWS
    ),
    "vlmevalkit.xlsx": shuffled(
        index=list(map(int, IDS)), question=ASK, answer=TRUTH, prediction=MADE
    ),
    "image_paths.xlsx": shuffled(index=[1, 3, 0, 2], image_path=each("im/{}.jpg"), response=MADE),
    "truth_in_findings.json": [
        {"id": i, "findings": t, "impression": "See above.", "response": m} for i, t, m in ROWS
    ],
    "truth_in_report.csv": csv(case=IDS, report=[f"Findings: {t}" for t in TRUTH], output=MADE),
    "unknown_names.csv": csv(Aufnahme=IDS, Befund=MADE),
    "unknown_names_semicolons.csv": shuffled(Nr=IDS, Befund=MADE).to_csv(index=False, sep=";"),
    "unknown_names_titled.csv": "Run of May\n\n" + csv(Nr=IDS, Befund=MADE),
    "section_column.csv": csv(k=IDS, mine=MADE, section="findings"),
    "attributes.csv": csv(k=IDS, view="PA and lateral", system_name="Big Model", mine=MADE),
    "titled_column.csv": "Run of May\n\n" + in_order(generated=MADE),
    "answer_beside_truth.csv": csv(id=IDS, findings=TRUTH, answer=MADE),
    "unknown_prompt.csv": csv(k=IDS, q=ASK, a=MADE),
    "camel_case.csv": csv(StudyID=IDS, GeneratedText=MADE, GroundTruth=TRUTH, report=OTHER),
    "class_called_prediction.csv": csv(id=IDS, prediction=[0, 1, 1, 0], generated_text=MADE),
    "indication.csv": csv(id=IDS, indication=OTHER, mine=MADE, seconds=[0.1, 0.2, 0.3, 0.4]),
    "sections.csv": csv(id=IDS, gt_findings=TRUTH, pred_findings=MADE, pred_impression=OTHER),
    "no_header.csv": FRAME.to_csv(index=False, header=False),
    "no_header.tsv": FRAME.to_csv(index=False, header=False, sep="\t"),
    "pandas_index.csv": FRAME.reset_index(drop=True).to_csv(),
    "pandas_twice.csv": FRAME.reset_index(names="Unnamed: 0").to_csv(),
    "pandas_ids_as_index.csv": pd.Series(MADE, IDS).iloc[ORDER].to_csv(),
    "pandas_numbered.csv": pd.DataFrame([(i, m) for i, _, m in ROWS]).to_csv(),
    **{f"pandas_{o}.json": FRAME.to_json(orient=o) for o in ("columns", "index", "split", "table")},
    "pairs.json": FRAME.to_json(orient="values"),
    "row_number_as_id.csv": csv(id=[1, 3, 0, 2], accession=IDS, report=MADE),
    "floats.csv": csv(id=each("{}.0"), report=MADE),
    "floats.json": [{"id": float(i), "report": m} for i, _, m in ROWS],
    "zeros.csv": csv(id=each("000{}"), report=MADE),
    "file_names.csv": csv(file=each("{}.dcm.png"), report=MADE),
    "windows_paths.csv": csv(image=each("C:\\my data\\{}.PNG"), report=MADE),
    "folders.jsonl": jsonl({"images": [f"{i}/0.png", f"{i}/1.png"], "text": m} for i, _, m in ROWS),
    "mimic_paths.csv": csv(path=each("files/p10/s{}/ab-cd.jpg"), report=MADE),
    "coco_results.json": [{"image_id": int(i), "caption": m, "score": 0.5} for i, _, m in ROWS],
    "coco_by_id.json": {i: [{"caption": m}] for i, _, m in ROWS},
    "wrapped_list.json": {
        "config": {"prompt": ASK},
        "results": [{"uid": i, "output": {"text": m, "tokens": 5}} for i, _, m in ROWS],
    },
    "wrapped_by_id.json": {"model": "mine", "predictions": {i: m for i, _, m in ROWS}},
    "lists.json": FRAME.to_dict("list"),
    "openai_batch.jsonl": jsonl(
        {
            "id": f"batch_req_{m[:3]}",
            "custom_id": i,
            "response": {"body": {"choices": [{"message": {"role": "assistant", "content": m}}]}},
        }
        for i, _, m in ROWS
    ),
    "chat.jsonl": jsonl(
        {"id": i, "messages": [{"role": "user", "content": t}, {"role": "assistant", "content": m}]}
        for i, t, m in ROWS
    ),
    "lm_eval.jsonl": jsonl(
        {"doc_id": n, "doc": {"study": i}, "target": t, "filtered_resps": [m]}
        for n, (i, t, m) in enumerate(ROWS)
    ),
    "matched_by_truth.csv": csv(ground_truth=TRUTH, prediction=MADE),
    **{f"header_{h}.csv": in_order(**{h: MADE}) for h in ("0", "gen", "Report Impression", "Qwen")},
    "header.txt": "\n".join(["predictions", *MADE]),
}


@pytest.mark.parametrize("references", [("refs.csv", in_order(**REFS)), "dataset"])
@pytest.mark.parametrize("name", PREDICTIONS)
def test_predictions_in_any_form_meet_their_references(pair, name, references):
    assert pair(name, PREDICTIONS[name], references) == RIGHT
    assert not [line for line in pair.said if line.startswith("warning")]


REFERENCES = {
    "coco.json": {
        "images": [{"id": int(i), "file_name": f"{i}.png"} for i in IDS],
        "annotations": [
            {"id": n, "image_id": int(i), "caption": t} for n, (i, t, _) in enumerate(ROWS)
        ],
    },
    "r2gen.json": {
        "train": [{"id": str(n), "report": text} for n, text in enumerate(OTHER)],
        "test": [{"id": i, "report": t, "image_path": [f"{i}/0.png"]} for i, t, _ in ROWS],
    },
    "rexrank.json": {
        i: {"report": f"Findings: {t} Impression: Fine.", "section_findings": t, "context": m}
        for i, t, m in ROWS
    },
    "llava.json": [
        {"id": i, "conversations": [{"from": "human", "value": ASK}, {"from": "gpt", "value": t}]}
        for i, t, _ in ROWS
    ],
    "alpaca.json": [{"key": i, "instruction": ASK, "input": m, "output": t} for i, t, m in ROWS],
    "with_labels.csv": csv(accession=IDS, labels="Edema, Lung Opacity", report=TRUTH),
    "gold.xlsx": shuffled(Case=IDS, Gold=TRUTH, Notes=OTHER),
}


@pytest.mark.parametrize("name", REFERENCES)
def test_references_in_any_form_meet_their_predictions(pair, name):
    assert pair("a.csv", in_order(id=IDS, report=MADE), (name, REFERENCES[name])) == RIGHT
    assert not [line for line in pair.said if line.startswith("warning")]


BOTH = {
    "llama_factory.jsonl": jsonl({"prompt": ASK, "predict": m, "label": t} for _, t, m in ROWS),
    "swift.jsonl": jsonl({"response": m, "labels": t, "images": [i]} for i, t, m in ROWS),
    "res_gts.json": {
        "res": {i: [m] for i, _, m in ROWS},
        "gts": {i: [t] for i, t, _ in ROWS[::-1]},
    },
    "two_lists.json": {"hyps": MADE, "refs": TRUTH},
    "spelt_out.csv": csv(**{"Ground Truth Report": TRUTH, "Generated Findings": MADE}),
    **{n: PREDICTIONS[n] for n in ("vlmevalkit.xlsx", "truth_in_findings.json", "sections.csv")},
}


@pytest.mark.parametrize("name", BOTH)
def test_both_sides_in_one_file(pair, name):
    assert pair(name, BOTH[name], None) == RIGHT


COUNT = [0, 1, 2, 3]
DISAGREEING = csv(id=[1, 3, 0, 2], study_id=IDS, report=MADE)


@pytest.mark.parametrize(
    ("content", "references", "message", "options"),
    [
        (csv(id=IDS, a=MADE, b=OTHER), REFS, "'a', 'b'; .* --column", {"column": "a"}),
        (csv(id=IDS, pred_a=MADE, pred_b=OTHER), REFS, "'pred_a', 'pred_b'", {"column": "pred_a"}),
        (csv(id=IDS, prediction="normal", x=MADE), REFS, "'x', 'prediction'", {"column": "x"}),
        (csv(id=IDS, report=TRUTH, x=MADE), REFS, "'report', 'x'", {"column": "x"}),
        (csv(id=IDS, report=OTHER, output=MADE), REFS, "'report', 'output'", {"column": "output"}),
        (
            csv(id=IDS, report=MADE),
            {"id": IDS, "a": TRUTH, "b": OTHER},
            "'a', 'b'; .* --reference-column",
            {"reference_column": "a"},
        ),
        (
            DISAGREEING,
            {"id": COUNT, "study_id": IDS, "report": TRUTH},
            "disagree, since 'study_id' and 'id' .* --id-column",
            {"id_column": "study_id"},
        ),
        (
            csv(case=IDS, report=MADE),
            {"a": IDS, "b": IDS[::-1], "report": TRUTH},
            "disagree.* --reference-id-column",
            {"id_column": "case", "reference_id_column": "a"},
        ),
        (
            csv(patient=list("aabb"), view=list("flfl"), visit=list("1123"), report=MADE),
            {"patient": list("aabb"), "view": list("flfl"), "visit": list("1123"), "report": TRUTH},
            "ids differ .* --id-column",
            {"id_column": "patient+view"},
        ),
        (in_order(id=COUNT, report=MADE), REFS, "4 missing.* --match-by-order", {"by_order": True}),
        (
            pd.DataFrame({"report": MADE}).to_csv(),
            {"id": ORDER, "report": TRUTH},
            "only row numbers.* --match-by-order",
            {"by_order": True},
        ),
    ],
)
def test_ambiguity_is_refused_with_an_option_that_settles_it(
    pair, content, references, message, options
):
    references = ("r.csv", in_order(**references))
    with pytest.raises(InputError, match=message):
        pair("a.csv", content, references)
    assert pair("a.csv", content, references, **options) == RIGHT


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", csv(k=[*IDS[:3], "999"], text=MADE), r"1 missing \('412'\), 1 extra"),
        ("a.csv", csv(qid=[*IDS[:3], "101"], text=MADE), "1 repeated ids: '101'"),
        ("a.csv", csv(image=[*each("{}.png")[:3], "9.png"], text=MADE), "1 missing"),
        ("a.csv", csv(id=["101", "0101", "309", "412"], text=MADE), "1 missing"),
        ("a.csv", csv(id=IDS, ground_truth=TRUTH), "no prediction column"),
        ("a.txt", jsonl({"report": m} for m in MADE), "rename it to end in .json"),
        ("a.txt", json.dumps(MADE), "rename it to end in .json"),
        ("a.txt", json.dumps(MADE, indent=1), "rename it to end in .json"),
        ("a.json", jsonl({"report": m} for m in MADE), "rename it to end in .jsonl"),
        ("a.txt", csv(id=IDS, report=MADE), "rename it to end in .csv"),
        ("a.txt", PREDICTIONS["no_header.tsv"], "rename it to end in .csv or .tsv"),
        ("a.csv", csv(study_id=IDS), "no prediction column"),
        ("a.txt", "\n".join(IDS), "no prediction column"),
        ("a.xlsx", "id,report", "not an Excel workbook"),
    ],
)
def test_no_score_comes_from_a_file_that_does_not_fit(pair, name, content, message):
    with pytest.raises(InputError, match=message):
        pair(name, content)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (csv(id=IDS, report=MADE, extra=OTHER), "from 'report', but .* 'extra' .* --column"),
        (csv(id=IDS, pred=MADE, pred_v2=OTHER), "from 'pred', but .* 'pred_v2' .* --column"),
        (csv(id=IDS, a=TRUTH, b=MADE), "from 'b', but .* 'a' .* --column"),
        (in_order(image=list("wxyz"), report=MADE), "'image' .* by order.* --match-by-order"),
    ],
)
def test_a_likely_reading_is_taken_with_a_warning(pair, content, message):
    assert pair("a.csv", content) == RIGHT
    assert pd.Series(pair.said).str.contains(f"^warning: .*{message}").sum() == 1


def test_row_numbers_do_not_hide_that_the_studies_differ(pair):
    references = ("r.csv", in_order(id=COUNT, study_id=IDS, report=TRUTH))
    pair("a.csv", in_order(id=COUNT, study_id=list("wxyz"), report=MADE), references)
    assert "'study_id' in" in pair.said[0]
    assert "matched by order" in pair.said[0]


def test_a_short_first_report_is_kept(pair):
    made = ["Cardiomegaly", *MADE[1:]]
    assert list(pair("a.txt", "\n".join(made)).values()) == made
    assert "'Cardiomegaly', is read as a report" in pair.said[0]


def test_cleaned_references_are_still_seen_to_be_the_references(pair):
    pair("a.txt", "\n".join(text.lower().replace(".", " .") for text in TRUTH))
    assert "4 of the 4 predictions" in pair.said[-1]
    pair("a.txt", "\n".join(TRUTH[:2] + MADE[2:]))
    assert not any("the same as" in line for line in pair.said)


def test_a_copy_of_the_references_in_another_order_stops_a_match_by_order(pair):
    truth = [TRUTH[0], TRUTH[0], *TRUTH[2:]]
    content = csv(gt=[text.upper() for text in truth], pred=MADE)
    with pytest.raises(InputError, match="not in the references' order"):
        pair("a.csv", csv(gt=truth, pred=MADE), ("r.csv", in_order(report=truth)))
    with pytest.raises(InputError, match="'gt' holds the references in another order"):
        pair("a.csv", content, ("r.txt", "\n".join(truth)))


def test_a_prompt_column_shows_what_was_echoed(pair):
    content = csv(id=IDS, prompt=OTHER, text=[f"{a} {b}" for a, b in zip(OTHER, MADE, strict=True)])
    assert pair("a.csv", content, strip_markup=True) == RIGHT
    assert pair.account.source.markup == {"echoed prompts": 4}
