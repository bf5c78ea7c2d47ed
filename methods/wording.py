"""Editing a report until it states a given set of findings, and contradicts none of them."""

import re
from collections.abc import Mapping
from functools import lru_cache

from metrics.clinical.labelers.rules import RuleLabeler
from metrics.clinical.labels import LABELS, NEGATIVE, POSITIVE, UNCERTAIN

# Plain on purpose. A training sentence would bring a side, a size or a history that the
# classifier never saw, or would say "limited for fracture" and still pass the labeler.
STATEMENTS = {
    "Enlarged Cardiomediastinum": ("the mediastinum is widened .",),
    "Cardiomegaly": ("the heart is enlarged .", "heart size is enlarged .", "cardiomegaly ."),
    "Lung Lesion": ("there is a pulmonary nodule .",),
    "Lung Opacity": ("there is opacity in the lungs .", "there are lung opacities ."),
    "Edema": ("there is pulmonary edema .",),
    "Consolidation": ("there is focal consolidation .", "there is airspace consolidation ."),
    "Pneumonia": ("there is pneumonia .",),
    "Atelectasis": ("there is atelectasis .",),
    "Pneumothorax": ("there is a pneumothorax .",),
    "Pleural Effusion": ("there is a pleural effusion .", "pleural effusion is seen ."),
    "Pleural Other": ("there is pleural thickening .",),
    "Fracture": ("there is a fracture .",),
    "Support Devices": ("a support device is present .",),
}

# Denials that name no finding, so that no labeler sees them; a reader would.
_LUNG = {"Lung Lesion", "Lung Opacity", "Edema", "Consolidation", "Pneumonia", "Atelectasis"}
_HEART = {"Cardiomegaly", "Enlarged Cardiomediastinum"}
_WELL = r"\b(normal|unremarkable|intact|no|without|negative)\b"
_SWEEPING = [
    (re.compile(r"\bclear\b|\blungs? .*\b(normal|unremarkable)\b"), _LUNG),
    (re.compile(rf"(?=.*\b(cardiomediastinal|cardiac and mediastinal)\b).*{_WELL}"), _HEART),
    (re.compile(rf"(?=.*\b(bones?|bony|osseous|skeletal)\b).*{_WELL}"), {"Fracture"}),
    (re.compile(r"\bpleural spaces? .*\b(clear|normal)\b"), {"Pleural Effusion", "Pneumothorax"}),
    (re.compile(r"\bno (acute|active) (cardiopulmonary|pulmonary|disease|finding)"), _LUNG),
]


def sentences(report: str) -> list[str]:
    """Of a cleaned report, each with its full stop."""
    return [f"{text.strip()} ." for text in f"{report} ".split(" . ") if text.strip(" .")]


@lru_cache(maxsize=1 << 16)
def reading(sentence: str) -> tuple[bool, frozenset[str]]:
    """Whether a sentence states or suspects any finding, and those that it denies."""
    values = dict(zip(LABELS[1:], RuleLabeler().label([sentence])[0, 1:], strict=True))
    denied = frozenset(name for name, value in values.items() if value == NEGATIVE)
    swept = (names for pattern, names in _SWEEPING if pattern.search(sentence))
    return any(value in (POSITIVE, UNCERTAIN) for value in values.values()), denied.union(*swept)


def rewrite(report: str, wanted: Mapping[str, str]) -> str:
    """`wanted` has a sentence for each finding to state, which takes the place of the first that
    denies it. The report's own findings are another patient's, and are dropped."""
    kept: list[str] = []
    left = dict(wanted)
    for sentence in sentences(report):
        raises, denied = reading(sentence)
        if raises or denied & wanted.keys():
            kept += [left.pop(name) for name in list(left) if name in denied]
        else:
            kept.append(sentence)
    return " ".join([*kept, *left.values()]) or "no acute findings ."
