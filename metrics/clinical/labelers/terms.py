"""The words that `builtin:chexpert` looks for.

The terms are those of the CheXpert labeler (Irvin et al., AAAI 2019). The cues are ours.
"""

from enum import Enum, auto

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
