"""What a column's name says of it. Names are hints: `columns` and `matching` check the content."""

import re
import unicodedata
from typing import Any, Literal

Side = Literal["prediction", "reference"]

# Names as `column_key` spells them, the preferred first.
IDS = ("id", "dicom_id", "study_id", "example_id", "image_id", "uid")
PATIENTS = ("patient_id", "subject_id", "patientid", "subjectid", "patient", "subject", "mrn")
OWN: dict[Side, tuple[str, ...]] = {
    "prediction": (
        *("prediction", "model_prediction", "generated_report", "predicted_report", "hyp"),
        *("hypothesis", "pred", "predictions"),
    ),
    "reference": ("reference", "reference_report", "target", "ref", "ground_truth", "references"),
}
EITHER = ("report", "reports", "caption", "text", "findings", "section_findings")
KNOWN = {*IDS, *OWN["prediction"], *OWN["reference"], *EITHER, "impression", "section_impression"}
INDEX = "unnamed"
"""What a first column without a name is called; pandas writes its index so."""

# The column in which each of these puts a model's answer, and leaves none if the request failed.
_ANSWERS = {
    "lmms-eval and lm-evaluation-harness": r"filtered_resps",
    "OpenAI's chat completions": r"(response\.(body\.)?)?choices\.(message\.content(\.text)?|text)",
    "OpenAI's responses": r"(response\.(body\.)?)?output\.assistant\.text",
    "Anthropic, and on Bedrock": r"(result\.message|modeloutput)\.content\.text",
    "Gemini, and on Vertex AI": r"(response\.)?candidates\.content\.parts\.text",
}
_ANSWER = re.compile("|".join(_ANSWERS.values()))
BATCH_IDS = ("custom_id", "recordid")
"""A batch is answered in any order, and these say which request a row answers."""

SPLIT_COLUMNS = ("split", "subset", "set", "partition", "data_split", "dataset_split", "phase")
_SPLITS = {
    **dict.fromkeys(("train", "training", "trn"), "train"),
    **dict.fromkeys(("val", "valid", "validate", "validation", "dev", "development"), "val"),
    **dict.fromkeys(("test", "testing", "tst"), "test"),
}

# A name takes the first role that one of its words has.
_ROLES = {
    "label": "labels?|tags?|mesh|problems",
    "reference": "refs?|references?|gts?|gold|truths?|groundtruth|true|targets?|tgt|actual|"
    "expected|real",
    "prediction": "preds?|predict|predicted|predictions?|gen|generated|generations?|hyps?|hypo|"
    "hypothesis|hypotheses|candidates?",
    "prompt": "prompts?|questions?|instructions?|query|inputs?|human|user|system",
    "aside": "context|indications?|history|comparisons?|technique|prior|previous|hint|notes?|"
    "comments?|remarks?|reasoning|thinking|rationale|errors?|refusal|paths?|files?|filename",
    "output": "outputs?|responses?|resps|completions?|res|results?|assistant|gpt",
    "report": "reports?|captions?|texts?|findings?|impressions?|answers?",
}
_PATTERNS = {role: re.compile(rf"\b({words})\b") for role, words in _ROLES.items()}


def _words(name: str) -> str:
    # `column_key` has run the words of "GeneratedText" together.
    spaced = re.sub(
        "(text|reports?|caption|findings|impression|output|response|answer)", r" \1", name
    )
    return " ".join(re.findall("[a-z]+", spaced.replace("con text", "context").lower()))


def role(name: str) -> str | None:
    """One of the keys of `_ROLES`, or None if no word of the name is known."""
    words = _words(name)
    return next((role for role, pattern in _PATTERNS.items() if pattern.search(words)), None)


def names_an_id(name: str) -> bool:
    """As "question_id", "studyid", "accession" and "image_path" do."""
    words = r"ids?|(study|case|image|img|dicom|q|uu?)id|key|study|case|accession|image|img|path"
    return bool(re.search(rf"\b({words}|file|filename)\b", _words(name)))


def names_an_index(name: str) -> bool:
    """Such a column often numbers the rows of its own file, and means nothing in another."""
    return name == "#" or _words(name) in (INDEX, "index", "idx", "row", "level", "no", "n")


def names_an_answer(name: str) -> bool:
    """Whether a known tool writes its model's answer there, whatever else its rows hold."""
    return bool(_ANSWER.fullmatch(name))


def names_a_sideline(name: str) -> bool:
    """As "baseline_prediction" and "retrieved_reference" do, which may not be what is scored."""
    words = "base(line)?|draft|initial|old|retrieved|similar|nearest|example|other|teacher"
    return bool(re.search(rf"\b({words})\b", _words(name)))


def split_name(value: Any) -> str | None:
    """train, val or test, for a cell such as "Training set" or "test_split"."""
    letters = re.sub(r"[\s._-]", "", unicodedata.normalize("NFKC", str(value).lower()))
    return _SPLITS.get(re.sub("(set|split|data)$", "", letters))
