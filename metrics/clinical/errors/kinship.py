"""Which of the vocabulary's terms are one finding to a reader, and which are related."""

from functools import cache

from metrics.clinical.findings import vocabulary

VAGUE = frozenset(
    {
        *("opacity", "lucency", "calcification", "deformity", "postoperative change"),
        *("widened mediastinum", "hilar enlargement"),
        *("device", "airway tube", "catheter", "central line"),
    }
)
"""Terms that cover different findings. Under any other, a term is just another wording."""
# Except for these forms of a finding, which change what is done for the patient.
_FORMS = frozenset(
    {
        *("mass", "tension pneumothorax", "hemothorax", "empyema", "tuberculosis"),
        *("dilated aorta", "old fracture", "broken sternal wire"),
    }
)
_SAME = {
    **dict.fromkeys(("density", "airspace disease"), "opacity"),
    **dict.fromkeys(("airspace opacity", "ground-glass opacity"), "opacity"),
    "obscured border": "opacity",
    "infiltrate": "consolidation",
}


@cache
def kin(name: str) -> tuple[str, ...]:
    """The finding that a term stands for, and then each more general finding that covers it.

    >>> kin("pneumonia"), kin("mass")
    (('consolidation', 'opacity'), ('mass', 'nodule', 'opacity'))
    """
    if name in _SAME:
        return kin(_SAME[name])
    parent = vocabulary.TERMS[name].parent
    above = kin(parent) if parent else ()
    return above if above and above[0] not in VAGUE and name not in _FORMS else (name, *above)


@cache
def are_grades(one: tuple[str, ...], other: tuple[str, ...]) -> bool:
    """Whether one is a graver or a milder form of the other, as a mass is of a nodule."""
    general, specific = sorted((one, other), key=len)
    return specific[1:] == general and general[0] not in VAGUE
