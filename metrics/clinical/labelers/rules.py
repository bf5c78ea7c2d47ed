"""`builtin:chexpert`: CheXpert's three stages, with surface scope rules in place of a parser.

The terms are those of the CheXpert labeler (Irvin et al., AAAI 2019). The cues are ours. Its labels
never change, since stored scores and drift baselines depend on them.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache

import numpy as np

from metrics.clinical.labels import LABELS, NEGATIVE, POSITIVE, UNCERTAIN, Labels

OTHER = "Other"
"""An abnormality with no column of its own: it only cancels No Finding."""


def _items(text: str) -> list[str]:
    return [item.strip() for item in text.split(",")]


def _joined(*parts: str) -> list[str]:
    """Every phrase made of one item from each part."""
    if len(parts) == 1:
        return _items(parts[0])
    return [f"{head} {tail}" for head in _items(parts[0]) for tail in _joined(*parts[1:])]


# One word matches anywhere inside a word, so a stem covers its endings. In a phrase, only the last
# word may have an ending. A leading "=" asks for the whole word.
TERMS: dict[str, list[str]] = {
    "Atelectasis": _items("atelecta, collapse"),
    "Cardiomegaly": _items("cardiomegaly, enlarged heart, cardiac enlargement"),
    "Consolidation": ["consolidat"],
    "Edema": _items("edema, =chf, heart failure, indistinctness, vascular prominence")
    + _joined("pulmonary, vascular", "congestion"),
    "Fracture": ["fracture"],
    "Lung Lesion": _items("carcinoma, cavitary lesion, =lump, =lumps, =mass, =masses, masslike")
    + _items("mass-like, neoplasm, nodule, tumor")
    + _joined("nodular", "densit, opaci"),
    "Lung Opacity": _items("opaci, scar, decreased translucency, increased density, infiltrat")
    + _items("reticulation, nodular opaci")
    + _joined("airspace, air-space, air space", "disease")
    + _joined("interstitial", "lung, marking, pattern")
    + _joined("reticular", "marking, pattern")
    + _joined("peribronchial, wall", "thickening"),
    "Pleural Effusion": _items("effusion, pleural fluid"),
    "Pleural Other": _items("fibrosis, fibrothorax, pleural thickening")
    + _joined("pleural, pleural parenchymal", "scar")
    + _joined("pleuro-parenchymal, pleuro-pericardial", "scar"),
    "Pneumonia": _items("pneumonia, infection, infectious"),
    "Pneumothorax": _items("pneumothorax, pneumothoraces"),
    "Support Devices": _items("apparatus, arthroplast, cannula, catheter, coil, defib, device")
    + _items("=drain, =drains, equipment, hardware, icd, =line, =lines, marker, mediport")
    + _items("pacemaker, pacer, picc, =plate, =plates, screw, support, =tube, =tubes, valve"),
    OTHER: _items("airways disease, aspiration, asthma, bronchiolitis, bronchitis, bronchospasm")
    + _items("bullae, cephalization, contusion, copd, cuffing, emphysema, fissure, granuloma")
    + _items("hyperexpansion, hyperinflat, reticula, volume loss, blunt, elevation, eventration")
    + _items("hernia, plaque, thickening, thoracentesis, aortic disease, atherosclero, hematoma")
    + _items("hemorrhage, hypertension, prominen, arthropathy, deformity, degenera, kyphosis")
    + _items("osteodystrophy, osteopenia, osteophytosis, scoliosis, aerophagia, bullet, calcifi")
    + _items("defib, density, inflam, irregular lucency, metastasis, pneumomediastinum")
    + _items("pneumoperitoneum, radiopaque, tracheostomy, calcified nodul"),
}

_HEART = _items("the heart, heart size") + _joined("cardiac", "contour, shadow, silhouette, size")
_MEDIASTINUM = _items(
    "=mediastinum, cardiomediastinum, contour, mediastinal configuration, mediastinal silhouette,"
    "cardiomediastinal silhouette, pericardial silhouette, cardiac contour"
)
# Parts of the chest, which are a finding or not according to what is said of them.
STRUCTURES = {"Cardiomegaly": _HEART, "Enlarged Cardiomediastinum": _MEDIASTINUM}

# Phrases that hold a term and mean something else.
DECOYS = [
    "pericardial effusion",
    *_joined(
        "over, overly, overlying, in, behind, between",
        "the, the superior, the middle, the left, the right",
        "heart, mediastinum, cardiac silhouette",
    ),
]

# Signs of edema that are too weak to assert it.
WEAK_TERMS = ("congestion", "vascular prominence", "indistinctness")
HEART_FAILURE = ("chf", "heart failure")


class Cue(Enum):
    NO = auto()  # negates what follows
    GONE = auto()  # negates what precedes
    MAYBE = auto()  # casts doubt on what follows
    DOUBTED = auto()  # casts doubt on what precedes
    UNEXCLUDED = auto()  # casts doubt on what follows, or else on what precedes
    OR = auto()
    NORMAL = auto()  # these three describe a structure
    STABLE = auto()
    LARGE = auto()
    BREAK = auto()  # ends every scope
    NONE = auto()  # looks like a cue and is not


CUES: dict[Cue, list[str]] = {
    Cue.NO: _items("no, not, without, neither, nor, negative for, clear of, free of, absence of")
    + _items("clearing of")
    + _items("history of, resolution of, removal of, resolved, rather than"),
    Cue.GONE: _joined("not, no longer", "seen, identified, visualized, present, evident, visible")
    + _joined("has, have, is, are, has been, have been", "resolved, removed, cleared, absent"),
    Cue.MAYBE: _items("may, might, could, possible, possibly, probable, probably, suspicious")
    + _items("suspected, question, questionable, concern for, concerning for, secondary to")
    + _items("no new, suspicion for"),
    Cue.DOUBTED: _items("not well seen, not well visualized")
    + _joined("is, are", "possible, suspected"),
    Cue.UNEXCLUDED: _joined(
        "cannot, cant, not, cannot be, not be, difficult to, not entirely, cannot be entirely",
        "exclude, excluded, rule out, ruled out",
    ),
    Cue.OR: _items("or, andor, versus, vs"),
    Cue.NORMAL: _items("normal, unremarkable, clear")
    + _joined("not, not significantly, not grossly, no longer", "enlarged, widened")
    + _joined("at, at the, within, within the", "upper limit, upper limits", "of normal, normal"),
    Cue.STABLE: _items("stable, unchanged, obscured"),
    # CheXpert does not read "is upper limits of normal" as normal, and neither do we.
    Cue.LARGE: _items("enlarged, enlargement, large, widened, widening, borderline")
    + _joined("upper limit, upper limits", "of normal, normal")
    + _items("upper normal"),
    Cue.BREAK: _items("but, however, although, though, except, there is, there are"),
    Cue.NONE: _joined("no, without", "change, significant change, interval change")
    + _joined("no, without", "significant interval change")
    + _items("not changed, not significantly changed")
    + _joined("not", "seen, identified, evident", "on the, on", "lateral, frontal, prior"),
}


@dataclass(frozen=True, slots=True)
class Mention:
    labels: tuple[str, ...]
    structure: bool = False
    weak: bool = False
    heart_failure: bool = False


Item = Mention | Cue

# Commas and the like are deleted as R2Gen's cleaning deletes them: rules that never see them
# label a raw report and its cleaned form alike.
_DELETED = str.maketrans("", "", "\"\\',?*!%^&_+():<=>@[]{}")
_SLASH = re.compile(r"(?:\band)?/(?:or\b)?")
_SENTENCE_END = re.compile(r";|\.(?!\d)")


def sentences(report: str) -> list[str]:
    text = report.lower().translate(_DELETED)
    return _SENTENCE_END.split(_SLASH.sub(" or ", text) if "/" in text else text)


def _terms() -> dict[str, Mention]:
    found: dict[str, Mention] = {}
    for structure, table in ((False, TERMS), (True, STRUCTURES)):
        for label, phrases in table.items():
            for term in phrases:
                found[term] = Mention(
                    (*found[term].labels, label) if term in found else (label,),
                    structure,
                    term.endswith(WEAK_TERMS),
                    term.endswith(HEART_FAILURE),
                )
    return found


_TERMS = _terms()
_WORD_CUES = {text: cue for cue, texts in CUES.items() for text in texts}
# By first word, longest first: the other words, whether the last may have an ending, the meaning.
_Phrase = tuple[list[str], str, bool, Item]
_PHRASES: dict[str, list[_Phrase]] = {}
_ALL: dict[str, Item] = {**_TERMS, **_WORD_CUES, **dict.fromkeys(DECOYS, Cue.NONE)}
for _text in sorted((text for text in _ALL if " " in text), key=lambda text: -text.count(" ")):
    _first, *_middle, _last = _text.split()
    _PHRASES.setdefault(_first, []).append((_middle, _last, _text not in _WORD_CUES, _ALL[_text]))


@lru_cache(maxsize=1 << 16)
def _word(word: str) -> tuple[tuple[Item, ...], list[_Phrase], frozenset[str]]:
    """What a word means alone, the phrases it can begin, and how their second words start."""
    items: list[Item] = [_WORD_CUES[word]] if word in _WORD_CUES else []
    for term, mention in _TERMS.items():
        if term[1:] == word if term[0] == "=" else term in word:
            # Cleaning fuses "atelectasis/scarring" into one word; put the "or" back.
            items += [Cue.OR, mention] if items and isinstance(items[-1], Mention) else [mention]
    phrases = _PHRASES.get(word, [])
    return tuple(items), phrases, frozenset([*p[0], p[1]][0][:2] for p in phrases)


def find(sentence: str) -> list[tuple[int, Item]]:
    """Stage 1: a sentence's mentions and cues, with their positions. The longest phrase wins."""
    words = sentence.split()
    found: list[tuple[int, Item]] = []
    resume = 0
    for position, (items, phrases, seconds) in enumerate(map(_word, words)):
        if position < resume:
            continue
        if phrases and position + 1 < len(words) and words[position + 1][:2] in seconds:
            for middle, last, open_ended, item in phrases:
                end = position + len(middle) + 1
                if (
                    end < len(words)
                    and (words[end].startswith(last) if open_ended else words[end] == last)
                    and words[position + 1 : end] == middle
                ):
                    items, resume = (item,), end + 1
                    break
        for item in items:
            found.append((position, item))
    return found


_COLUMN = {label: column for column, label in enumerate((*LABELS, OTHER))}
# A report's mentions are gathered in one integer, with three bits for each label.
_BIT = {POSITIVE: 1, NEGATIVE: 2, UNCERTAIN: 4}
# Those bits → the label. Negative with uncertain is uncertain even beside a positive.
_VERDICT = np.array(
    [np.nan, POSITIVE, NEGATIVE, POSITIVE, UNCERTAIN, POSITIVE, UNCERTAIN, UNCERTAIN], np.float32
)
_DESCRIPTIONS = {Cue.NORMAL: NEGATIVE, Cue.STABLE: UNCERTAIN, Cue.LARGE: POSITIVE}


class RuleLabeler:
    name = "builtin-1"

    def label(self, reports: Sequence[str]) -> Labels:
        packed = np.zeros((len(reports), 1), np.int64)
        for row, report in enumerate(reports):
            bits = 0
            for sentence in sentences(report):
                bits |= _sentence_bits(sentence)
            packed[row] = bits
        seen = (packed >> 3 * np.arange(len(_COLUMN))) & 7
        labels = _VERDICT[seen[:, : len(LABELS)]]
        abnormal = np.delete(seen, _COLUMN["Support Devices"], axis=1) & ~_BIT[NEGATIVE]
        # A report without a word asserts nothing, not even that all is well.
        worded = np.array([any(map(str.isalpha, report)) for report in reports], dtype=bool)
        labels[worded & ~abnormal.any(1), 0] = POSITIVE
        return labels


@lru_cache(maxsize=1 << 16)
def _sentence_bits(sentence: str) -> int:
    bits = 0
    for label, value in classify(sentence):
        bits |= _BIT[value] << 3 * _COLUMN[label]
    return bits


def classify(sentence: str) -> list[tuple[str, float]]:
    """Stage 2: the label and value of every mention in one of `sentences(report)`."""
    clauses: list[list[tuple[int, Item]]] = [[]]
    for entry in find(sentence):
        if entry[1] is Cue.BREAK:
            clauses.append([])
        else:
            clauses[-1].append(entry)
    found = []
    for clause in clauses:
        for index, (_, item) in enumerate(clause):
            if isinstance(item, Mention):
                value = _structure(clause, index) if item.structure else _finding(clause, index)
                if value == POSITIVE and item.weak:
                    value = UNCERTAIN
                found += [(label, value) for label in item.labels]
                if item.heart_failure and value != NEGATIVE:
                    found.append(("Cardiomegaly", UNCERTAIN))
    return found


def _finding(clause: list[tuple[int, Item]], index: int) -> float:
    items = [item for _, item in clause]
    before, after = items[:index], items[index + 1 :]
    if Cue.UNEXCLUDED in before or (after and items[-1] is Cue.UNEXCLUDED):
        return UNCERTAIN
    if Cue.NO in before or Cue.GONE in after:
        return NEGATIVE
    # "X or Y" doubts both; an "or" further off joins something else, such as two places.
    position = clause[index][0]
    choice = any(item is Cue.OR and -3 <= at - position <= 2 for at, item in clause)
    return UNCERTAIN if choice or Cue.MAYBE in before or Cue.DOUBTED in after else POSITIVE


def _structure(clause: list[tuple[int, Item]], index: int) -> float:
    """The heart or mediastinum takes the description just before it, or else the next one."""
    position = clause[index][0]
    described = [
        (at - position, _DESCRIPTIONS[item])
        for at, item in clause
        if isinstance(item, Cue) and item in _DESCRIPTIONS
    ]
    value = _finding(clause, index)
    if value == NEGATIVE or not described:
        return value
    offset, value = min(described, key=lambda d: (not -3 <= d[0] < 0, d[0] < 0, abs(d[0])))
    if value != UNCERTAIN:
        return value
    # "Stable" says little: "stable enlargement" is enlarged, and "normal and stable" is normal.
    if (offset + 1, POSITIVE) in described:
        return POSITIVE
    return NEGATIVE if any(other == NEGATIVE for _, other in described) else UNCERTAIN
