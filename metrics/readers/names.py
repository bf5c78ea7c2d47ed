"""What a column's name says of it. Names are hints: `columns` and `matching` check the content."""

import re
from typing import Literal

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

# A name takes the first role that one of its words has.
_ROLES = {
    "label": "labels?|tags?|mesh|problems",
    "reference": "refs?|references?|gts?|gold|truths?|groundtruth|true|targets?|tgt|actual|"
    "expected|real",
    "prediction": "preds?|predict|predicted|predictions?|gen|generated|generations?|hyps?|hypo|"
    "hypothesis|hypotheses|candidates?",
    "prompt": "prompts?|questions?|instructions?|query|inputs?|human|user|system",
    "aside": "context|indications?|history|comparisons?|technique|prior|previous|hint|notes?|"
    "comments?|remarks?|reasoning|thinking|rationale|errors?|paths?|files?|filename",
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
