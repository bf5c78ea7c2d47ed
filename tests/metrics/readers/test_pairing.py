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
TRUTH = ["The heart is enlarged.", "Lungs are clear, no edema.", "A small effusion.", "No change."]
MADE = ["Heart size is normal.", "There is a nodule, 4 mm.", "Both bases are hazy.", "Tube seen."]
OTHER = ["Cough for a week.", "Fell from a ladder.", "Fever and chills.", "Before an operation."]
RIVAL = ["Mild edema.", "The lungs are clear.", "No effusion is seen.", "A left opacity."]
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
    "lmms_eval.jsonl": jsonl(
        {"doc_id": n, "target": f"{t[:-1]} <unk>", "resps": [[ASK + m]], "filtered_resps": [[m]]}
        for n, (_, t, m) in zip(ORDER, ROWS, strict=True)
    ),
    "ms_swift.jsonl": jsonl(
        {
            "response": m,
            "labels": t,
            "images": [{"bytes": None, "path": f"{i}/{n}.png"} for n in (0, 1)],
            "messages": [{"role": "user", "content": ASK}, {"role": "assistant", "content": m}],
        }
        for i, t, m in ROWS
    ),
    "splits.csv": in_order(id=[*IDS, "1"], report=[*MADE, "No."], split=["test"] * 4 + ["val"]),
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
    "splits.csv": in_order(
        id=["1", "2", *IDS], report=OTHER[:2] + TRUTH, Split=["train", "validate"] + ["Test"] * 4
    ),
    "one_split.csv": in_order(id=IDS, report=TRUTH, split="val"),
    "start_words.csv": csv(id=IDS, report=[f"startseq {text} endseq" for text in TRUTH]),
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
    "ms_swift.jsonl": PREDICTIONS["ms_swift.jsonl"],
    "truth_as_last_message.jsonl": jsonl(
        {"response": m, "labels": t, "messages": [{"role": "assistant", "content": t}]}
        for _, t, m in ROWS
    ),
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
        (in_order(image=list("wxyz"), report=MADE), REFS, "'image' holds", {"by_order": True}),
        (csv(index=COUNT, text=MADE), REFS, "--id-column index", {"id_column": "index"}),
        (
            csv(index=COUNT, text=MADE),
            {"id": ["s1", "s2", "s3", "s4"], "report": TRUTH},
            "--id-column index",
            {"id_column": "index"},
        ),
        (csv(n=[1, 2, 3, 4], text=MADE), {"report": TRUTH}, "--id-column n", {"id_column": "n"}),
        (
            csv(id=[f"row-{n}" for n in COUNT], text=MADE),
            {"report": TRUTH},
            "'id' numbers its rows in another order",
            {"id_column": "id"},
        ),
        (in_order(custom_id=IDS, text=MADE), {"report": TRUTH}, "no such ids", {"by_order": True}),
        (csv(id=IDS, pred=MADE, pred_v2=RIVAL), REFS, "'pred', 'pred_v2'", {"column": "pred"}),
        (csv(id=IDS, report=RIVAL, ours=MADE), REFS, "'report', 'ours'", {"column": "ours"}),
        *(
            (
                csv(id=IDS, report=MADE),
                {"id": IDS, rival: RIVAL, name: TRUTH},
                "references could be in .* --reference-column",
                {"reference_column": name},
            )
            for name, rival in (
                ("labels", "report"),
                ("answer", "text"),
                ("radiologist", "report"),
                ("report", "response"),
                ("gt", "reference"),
            )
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
    ],
)
def test_a_likely_reading_is_taken_with_a_warning(pair, content, message):
    assert pair("a.csv", content) == RIGHT
    assert pd.Series(pair.said).str.contains(f"^warning: .*{message}").sum() == 1


def test_row_numbers_do_not_hide_that_the_studies_differ(pair):
    references = ("r.csv", in_order(id=COUNT, study_id=IDS, report=TRUTH))
    with pytest.raises(InputError, match="'study_id' holds 'w'"):
        pair("a.csv", in_order(id=COUNT, study_id=list("wxyz"), report=MADE), references)


def test_a_short_first_report_is_kept(pair):
    made = ["Cardiomegaly", *MADE[1:]]
    assert list(pair("a.txt", "\n".join(made)).values()) == made
    assert "'Cardiomegaly', is read as a report" in pair.said[0]


def test_cleaned_references_are_still_seen_to_be_the_references(pair):
    pair("a.txt", "\n".join(text.lower().replace(".", " .") for text in TRUTH))
    assert "4 of the 4 predictions" in pair.said[-1]
    pair("a.txt", "\n".join(TRUTH[:1] + MADE[1:]))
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
    assert pair("a.csv", content) == RIGHT
    assert pair.account.source.markup == {"echoed prompts": 4}


def test_a_cleaned_copy_of_the_references_shows_two_rows_that_changed_places(pair):
    truth = [
        "the heart is <unk> .",
        "a small effusion .",
        "lungs are clear no <unk> .",
        "no change",
    ]
    with pytest.raises(InputError, match="'labels' holds the references in another order"):
        pair("a.csv", in_order(labels=truth, response=MADE))
    truth[1:3] = truth[2:0:-1]
    assert pair("a.csv", in_order(labels=truth, response=MADE)) == RIGHT


def test_a_split_is_chosen_or_all_are_read(pair):
    references = ("r.csv", in_order(**REFS, split=["val", "val", "train", "train"]))
    assert list(pair("a.txt", "\n".join(MADE[:2]), references, split="val")) == TRUTH[:2]
    assert pair("a.txt", "\n".join(MADE), references, split="all") == RIGHT
    with pytest.raises(InputError, match=r"no 'test' rows.* 'train', 'val'; .* --split"):
        pair("a.txt", "\n".join(MADE), references)


@pytest.mark.parametrize(
    "pattern",
    ["{}", "CXR{}", "CXR{}_IM-0007-1001.png", "images/{}_IM-0007-2001.dcm.png", "reports/{}.xml"],
)
def test_iu_xray_s_studies_are_found_by_their_report_number(pair, pattern):
    ids = ["CXR101_1_IM-0007", *each("CXR{}_IM-0007")[1:]]
    references = ("r.csv", in_order(id=ids, report=TRUTH))
    assert pair("a.csv", csv(uid=each(pattern), report=MADE), references) == RIGHT
    with pytest.raises(InputError, match="1 repeated ids"):
        pair("a.csv", csv(uid=each(pattern)[:3] + each(pattern)[:1], report=MADE), references)


def openai(text):
    message = {"role": "assistant", "content": text, "refusal": None}
    return {"response": {"body": {"choices": [{"index": 0, "message": message}]}}, "error": None}


def responses(text):
    message = {"role": "assistant", "content": [{"type": "output_text", "text": text}]}
    return {"response": {"body": {"output": [{"type": "reasoning", "summary": []}, message]}}}


def anthropic(text):
    parts = [{"type": "thinking", "thinking": RIVAL[0]}, {"type": "text", "text": text}]
    return {"result": {"type": "succeeded", "message": {"role": "assistant", "content": parts}}}


def gemini(text):
    parts = [{"text": RIVAL[0], "thought": True}, {"text": text[:6]}, {"text": text[6:]}]
    return {"response": {"candidates": [{"content": {"parts": parts, "role": "model"}}]}}


@pytest.mark.parametrize(
    ("answer", "failure"),
    [
        (openai, {"response": None, "error": {"message": "The batch has expired."}}),
        (openai, {"response": {"status_code": 400, "body": {"error": {"message": "Bad image."}}}}),
        (openai, openai(None)),
        (responses, {"response": {"body": {"output": [{"type": "reasoning", "summary": []}]}}}),
        (anthropic, {"result": {"type": "expired"}}),
        (gemini, {"response": {"candidates": [{"finishReason": "SAFETY"}]}}),
        (lambda text: {"output": text}, {"error": "The worker died."}),
    ],
)
def test_a_batch_s_failed_request_is_a_missing_report(pair, answer, failure):
    rows = [{"custom_id": i} | (failure if i == "309" else answer(m)) for i, _, m in ROWS]
    assert pair("a.jsonl", jsonl(rows)) == RIGHT | {TRUTH[2]: ""}
    assert pair.account.missing == {"309": "empty"}


def test_missing_reports_are_named_and_emptied(pair):
    made = [
        "nan",
        "<s>I'm sorry, I can't help.",
        '{"id": 1, "error": {"message": "Try it again later."}}',
        MADE[3],
    ]
    assert list(pair("a.csv", csv(id=IDS, report=made)).values()) == ["", "", "", MADE[3]]
    assert pair.account.missing == {"101": "placeholder", "205": "refusal", "309": "error"}
    assert "3 of the 4 predictions" in pair.said[-1]
    assert "refusal in 1: '205'" in pair.said[-1]
    assert list(pair("a.csv", csv(id=IDS, report=made), keep_markup=True).values()) == made


def test_headers_stay_where_the_references_have_them(pair):
    made, truth = ([f"Findings: {text}" for text in side] for side in (MADE, TRUTH))
    content = csv(id=IDS, report=[f"{text}</s>" for text in made])
    references = ("r.csv", in_order(id=IDS, report=truth))
    assert pair("a.csv", content) == RIGHT
    assert pair("a.csv", content, references) == dict(zip(truth, made, strict=True))
    assert pair("a.csv", content, references, strip_markup=True) == RIGHT


def test_reasoning_with_no_end_is_refused_or_was_cut_off(pair):
    musing = "Okay, let me think. There may be a mass."
    with pytest.raises(InputError, match=r"1 of the reports .* reasoning .* --strip-markup"):
        pair("a.txt", "\n".join([musing, *MADE[1:]]))
    assert pair("a.txt", "\n".join([musing, *MADE[1:]]), strip_markup=True)[TRUTH[0]] == musing
    made = [musing, *(f"{musing}</think>{text}" for text in MADE[1:])]
    assert pair("a.txt", "\n".join(made)) == RIGHT | {TRUTH[0]: ""}


def test_copies_are_judged_against_the_references_own_repeats():
    rare = [f"A nodule of kind {a}{b}." for a in "abcdefghij" for b in "abcdef"]
    references = read_references(["No edema."] * 40 + rare, Reading())
    assert read_predictions(["No edema."] * 100, references, Reading()).copies == 0
    leaked = read_predictions(["A mass."] * 90 + rare[-10:], references, Reading())
    assert leaked.copies == 10
    assert "10 of the 100 are copies" in str(leaked)


def test_a_training_report_is_no_copy_unless_nearly_all_match():
    truth = [f"A nodule of kind {a}{b}." for a in "abcdefghij" for b in "abcdefghij"]
    references, seen = read_references(truth, Reading()), [True] * 50 + [False] * 50

    def copies(rows, seen):
        said = [text if row in rows else "A mass." for row, text in enumerate(truth)]
        return read_predictions(said, references, Reading(), seen).copies

    assert copies(range(30), None) == 30
    assert copies(range(30), seen) == 0
    assert copies(range(55), seen) == 5
    assert copies(range(30), [True] * 100) == 0
    assert copies(range(100), [True] * 100) == 100


def test_a_list_is_read_as_a_file_is_but_keeps_every_row():
    references = read_references(["Report", "No edema.", "A mass."], Reading())
    read = read_predictions(["Findings</s>x", float("nan"), None], references, Reading(column="a"))
    assert (read.texts, list(read.missing)) == (["Findings x", "", ""], ["2", "3"])


def test_patients_are_read_and_a_row_without_one_stands_alone(tmp_path):
    (tmp_path / "r.csv").write_text(in_order(**REFS, **{"Subject ID": ["7", "7", "", ""]}))
    first, second, *others = read_references(tmp_path / "r.csv", Reading()).patients
    assert first == second == "7"
    assert len({first, *others}) == 3


def test_row_numbers_are_not_taken_for_ids_that_count_from_one(pair):
    references = ("r.csv", in_order(id=["s1", "s2", "s3", "s4"], report=TRUTH))
    assert pair("a.jsonl", PREDICTIONS["lmms_eval.jsonl"], references) == RIGHT


@pytest.mark.parametrize("form", ["caption en\n{}", "{}\n(done)", "en_XX {}", "{} ###"])
def test_a_wrapping_that_no_rule_knows_is_refused_unless_the_references_have_it(pair, form):
    made, truth = ([form.format(text) for text in side] for side in (MADE, TRUTH))
    with pytest.raises(InputError, match=r"4 of the reports .* no part of a report"):
        pair("a.csv", csv(id=IDS, report=made))
    read = pair("a.csv", csv(id=IDS, report=made), ("r.csv", in_order(id=IDS, report=truth)))
    assert list(read.values()) == made


@pytest.mark.parametrize("form", ["Comparison: none\n{}", "{} Seen on ___ by [NAME], <unk> <5 mm."])
def test_what_reports_share_is_no_wrapping(pair, form):
    made = [form.format(text) for text in MADE]
    assert list(pair("a.csv", csv(id=IDS, report=made)).values()) == made


def test_an_answer_after_closed_reasoning_is_never_taken_for_cut_off(pair):
    made = [f"<think>Hm.</think>Step 1: {text}" for text in MADE]
    with pytest.raises(InputError, match=r"4 of the reports .* reasoning"):
        pair("a.csv", csv(id=IDS, report=made))


@pytest.mark.parametrize("form", ["{}.0", "sample_{:04}", "out/{}.png"])
def test_shuffled_row_numbers_are_known_in_any_form(pair, form):
    content = csv(name=[form.format(row) for row in range(4)], prediction=MADE)
    references = ("r.csv", in_order(report=TRUTH))
    with pytest.raises(InputError, match="'name' numbers its rows in another order"):
        pair("a.csv", content, references)
    assert pair("a.csv", content, references, id_column="name") == RIGHT


def test_a_copy_of_the_references_is_known_under_any_name(pair):
    copy = [f"<answer>{text.lower()}</answer>" for text in TRUTH]
    with pytest.raises(InputError, match="'solution' holds the references in another order"):
        pair("a.csv", csv(solution=copy, prediction=MADE))
    assert pair("a.csv", in_order(solution=copy, prediction=MADE)) == RIGHT


@pytest.mark.parametrize(
    "rival", [{"retrieved_reference": RIVAL}, {"target": ["No Finding", "Lung Opacity"] * 2}]
)
def test_a_name_does_not_decide_for_classes_or_for_a_sideline(pair, rival):
    with pytest.raises(InputError, match=r"the references could be in .* 'report'"):
        pair("a.csv", csv(id=IDS, prediction=MADE), ("r.csv", in_order(**REFS, **rival)))
