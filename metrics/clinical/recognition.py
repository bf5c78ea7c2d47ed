"""Whether a text is a report that a labeler can read. A labeler gives No Finding to whatever it
finds nothing in, so gibberish, or another language, would otherwise score as a normal chest."""

import re
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from metrics.clinical.labels import Labeler, Labels
from metrics.core.metric import Pairs, Unavailable
from metrics.readers.missing import find_missing

# Words that other languages lack, unlike "no", "normal", "pleural" and "edema".
_ENGLISH = re.compile(
    r"\b(?:the|and|with|without|there|are|not|lungs?|heart|chest|clear|acute|left|right|seen|size"
    r"|unremarkable|findings?|disease|abnormalit(?:y|ies)|effusions?|opacit(?:y|ies)|cardiomegaly"
    r"|atelectasis|evidence|changes?|unchanged|limits|study|exam|pulmonary|mild|small|nothing|wnl"
    r"|nad|cardiopulmonary|radiograph|x-?ray|healthy|or)\b",
    re.IGNORECASE,
)
_VERDICT = re.compile(
    r"\W*(?:(?:findings?|impression)\W+)?(?:(?:all|is|are|it|this|everything|looks?|grossly"
    r"|essentially|otherwise|overall|within) )*(?:normal|negative|stable|unremarkable|unchanged"
    r"|clear|healthy|nad|wnl)(?: limits| x{4})?\W*",
    re.IGNORECASE,
)
# A report names something that can be wrong, or else a part of the chest and how it looks.
_ABNORMALITY = re.compile(
    r"effusion|pneumo|opaci|consolidat|edema|atelecta|megaly|infiltrat|fractur|nodul|lesion|\bmass"
    r"|emphysem|granulom|hyper(?:inflat|expan|aerat|lucen)|congest|fibros|scar|thicken|calcifi"
    r"|degenerat|scolio|kypho|spondyl|hernia|densit|adenopath|aspirat|infecti|tubercul|tumou?r"
    r"|carcinom|metasta|collapse|ectasia|tortuo|athero|deformit|osteop|\b(?:copd|chf|ptx|ards)\b"
    r"|catheter|pacemaker|pacer|defibrill|\b(?:tubes?|picc|ett|a?icd|stent|clips)\b|sternotomy"
    r"|(?:air[- ]?space|lung|interstitial) disease|pleural fluid|\w\witis\b|\btb\b"
)
_SUBJECT = re.compile(
    r"\b(?:lung|heart|cardi|chest|thora|pulmonar|pleura|mediastin|hil(?:a|um)|aort|vascul|vessel"
    r"|diaphragm|hemi|costophren|trache|airw|air ?space|interstiti|bronch|lobe|bas(?:es?|ilar)\b"
    r"|ap(?:ex|ic)|bon[ey]|osseous|skelet|ribs?\b|spine|vertebr|clavic|soft tissue|fluid|line"
    r"|device|stud(?:y|ies)|exam|radiograph|x[- ]?(?:ray|xxxx)|cxr|film|image|appearance"
    r"|finding|disease|process|patholog|abnormalit|changes?\b|acute)"
)
_ASSESSMENT = re.compile(
    r"\b(?:no|not|nothing|none|without|negative|free|absent|(?:ab)?normal(?:ly)?|unremarkable|clear"
    r"|stable|unchanged|intact|healthy|wnl|ok|okay|fine|good|well|sharp|midline|similar|same|low"
    r"|small|large|mild(?:ly)?|moderate(?:ly)?|severe(?:ly)?|borderline|chronic|new|patchy|diffuse"
    r"|wide|enlarg\w+|widen\w+|promin\w+|elevat\w+|blunt\w+|flatten\w+|(?:in|de)creas\w+"
    r"|reduced|diminished|improv\w+|wors\w+|resolved|removed|\w*(?:expand|inflat|aerat)ed"
    r"|obscured|limits|post\w+|surgical|in place|terminates|tip)\b"
)
NO_CONTENT = "no content"
_FEW_WORDS = 3
_SHARE = 0.2


@lru_cache(maxsize=1 << 16)
def says_something(text: str) -> bool:
    """Whether an English text says anything of a chest, if only that it is normal.

    >>> [says_something(text) for text in ("Lungs clear.", "Normal.", "the the the .", "the lungs")]
    [True, True, False, False]
    """
    text = text.lower()
    if _ABNORMALITY.search(text) or (_SUBJECT.search(text) and _ASSESSMENT.search(text)):
        return True
    return bool(_VERDICT.fullmatch(text))


def in_english(references: Sequence[str]) -> bool:
    """Whether `says_something` can judge reports like these. A few hundred decide it."""
    sample = references[:: max(1, len(references) // 200)]
    worded = _are_english(sample) | _are_short(sample)
    return _is_enough(worded & np.array(list(map(says_something, sample))))


def not_reports(texts: Sequence[str], english: bool) -> dict[int, str]:
    """The rows that hold no report, each with `why_missing` or, in `english`, `NO_CONTENT`."""
    empty = {text for text in set(texts) if english and not says_something(text)}
    found = {row: NO_CONTENT for row, text in enumerate(texts) if text in empty}
    return dict(sorted((found | find_missing(texts)).items()))


def label_reports(labeler: Labeler, texts: Sequence[str], english: bool) -> Labels:
    """The labeler's labels, but only a report can have No Finding."""
    labels = np.array(labeler.label(texts))
    normal = np.flatnonzero(~np.isnan(labels[:, 0]))
    labels[normal[list(not_reports([texts[row] for row in normal.tolist()], english))], 0] = np.nan
    return labels


def check_readable(pairs: Pairs, truth_from_file: bool) -> None:
    """Raise `Unavailable` unless a fifth of the references are English or have a finding named.

    Where the truth comes from a file, the labeler reads only the predictions, so English ones do.
    """
    if _is_enough(english := _are_english(pairs.references)):
        return
    if truth_from_file and _is_enough(_are_english(pairs.predictions)):
        return
    labels = pairs.prediction_labels if truth_from_file else pairs.reference_labels
    named = ~np.isnan(labels[:, 1:]).all(1)
    if pairs.labeler.startswith("builtin-"):
        # Its stems match "atelectasia" by chance, and it misses the "sin" that denies it.
        reports = pairs.predictions if truth_from_file else pairs.references
        named &= _are_short(reports)
    if not _is_enough(read := english | named):
        raise Unavailable(
            f"undefined: the labeler recognised {read.sum():,} of the {len(pairs):,} references; "
            "it reads English chest X-ray reports"
        )


def _are_english(reports: Sequence[str]) -> NDArray[np.bool_]:
    return np.array([bool(_ENGLISH.search(text) or _VERDICT.fullmatch(text)) for text in reports])


def _are_short(reports: Sequence[str]) -> NDArray[np.bool_]:
    return np.array([len(report.split()) <= _FEW_WORDS for report in reports])


def _is_enough(read: NDArray[np.bool_]) -> bool:
    return bool(read.mean() >= _SHARE)
