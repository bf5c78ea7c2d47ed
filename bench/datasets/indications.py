"""Indications that give nothing of their study's own findings or impression away."""

import re
import string

_LATER_SECTION = re.compile(r"\b(findings?|impressions?|conclusions?)\s*:", re.IGNORECASE)
_SPACES = str.maketrans(dict.fromkeys(string.punctuation.replace(".", ""), " "))
# In words. "Pneumonia." may well be both the question and the answer, and "Right foot." both
# the indication and a title within the findings.
_SHORTEST_SECTION, _SHORTEST_SENTENCE = 2, 4


def safe_indication(indication: str, *sections: str) -> str:
    """`indication` on one line, up to any header of a later section that has run into it.

    It is "" if it still quotes one of `sections`, or a sentence of one, whatever the case,
    spacing and punctuation.
    """
    if ":" in indication and (header := _LATER_SECTION.search(indication)):
        indication = indication[: header.start()]
    words = indication.lower().translate(_SPACES).replace(".", " ").split()
    if not words:
        return ""
    known, said = set(words), f" {' '.join(words)} "
    for section in sections:
        sentences = [part.split() for part in section.lower().translate(_SPACES).split(".")]
        for quote in sentences:
            is_possible = len(quote) >= _SHORTEST_SENTENCE and known.issuperset(quote)
            if is_possible and f" {' '.join(quote)} " in said:
                return ""
        if _SHORTEST_SECTION <= sum(map(len, sentences)) <= len(words):
            whole = " ".join(word for sentence in sentences for word in sentence)
            if f" {whole} " in said:
                return ""
    return " ".join(indication.split())
