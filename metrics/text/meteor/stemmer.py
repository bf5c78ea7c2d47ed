"""Porter's second English stemmer, as it was defined when METEOR 1.5 was released.

Snowball has revised it since, so its current libraries give other stems to some words.
"""

import re

_VOWEL = re.compile("[aeiouy]")
_CONSONANT_Y = re.compile("(^|[aeiouy])y")
_FIRST_REGION = re.compile("gener|commun|arsen|.*?[aeiouy][^aeiouy]|.*")
_SECOND_REGION = re.compile(".*?[aeiouy][^aeiouy]|.*")
_SHORT_SYLLABLE = re.compile("([^aeiouy][aeiouy][^aeiouywxY]|^[aeiouy][^aeiouy])$")
_INFLECTION = re.compile("(eed|ed|ing)(ly)?$")
_DOUBLE = re.compile(r"([bdfgmnprt])\1$")


def _table(entries: str) -> dict[str, str]:
    return dict(entry.split(">") for entry in entries.split())


_IRREGULAR = _table("""
    skis>ski skies>sky dying>die lying>lie tying>tie idly>idl gently>gentl ugly>ugli early>earli
    only>onli singly>singl sky>sky news>news howe>howe atlas>atlas cosmos>cosmos bias>bias
    andes>andes
""")
_UNINFLECTED = {"inning", "outing", "canning", "herring", "earring", "proceed", "exceed", "succeed"}
# Steps 2 to 4. Each replaces the longest of its suffixes that ends the word.
_STEPS = (
    _table("""
        tional>tion enci>ence anci>ance abli>able entli>ent izer>ize ization>ize ational>ate
        ation>ate ator>ate alism>al aliti>al alli>al fulness>ful ousli>ous ousness>ous iveness>ive
        iviti>ive biliti>ble bli>ble ogi>og fulli>ful lessli>less li>
    """),
    _table("tional>tion ational>ate alize>al icate>ic iciti>ic ical>ic ful> ness> ative>"),
    _table("""
        al> ance> ence> er> ic> able> ible> ant> ement> ment> ent> ism> ate> iti> ous> ive> ize>
        ion>
    """),
)
_SUFFIXES = [re.compile(f"({'|'.join(step)})$") for step in _STEPS]
_ONLY_AFTER = {"ogi": "l", "li": "cdeghkmnrt", "ion": "st"}


def stem(word: str) -> str:
    """The stem of a word in lower case."""
    if word in _IRREGULAR or len(word) < 3:
        return _IRREGULAR.get(word, word)
    word = _CONSONANT_Y.sub(r"\1Y", word.removeprefix("'"))
    # A suffix may go only if it lies within a region, which runs from here to the word's end.
    first = len(_FIRST_REGION.findall(word)[0])
    second = first + len(_SECOND_REGION.findall(word, first)[0])
    word = _singular(re.sub("'(s'?)?$", "", word))
    if word in _UNINFLECTED:
        return word
    word = re.sub("(?<=.[^aeiouy])[yY]$", "i", _uninflected(word, first))
    for step, suffixes, region in zip(_STEPS, _SUFFIXES, (first, first, second), strict=True):
        if found := suffixes.search(word):
            base, suffix = word[: found.start()], found[0]
            in_region = len(base) >= (second if suffix == "ative" else region)
            if in_region and base[-1] in _ONLY_AFTER.get(suffix, base):
                word = base + step[suffix]
    base = word[:-1]
    if (word.endswith(("e", "ll")) and len(base) >= second) or (
        word.endswith("e") and len(base) >= first and not _SHORT_SYLLABLE.search(base)
    ):
        word = base
    return word.replace("Y", "y")


def _singular(word: str) -> str:
    if word.endswith("sses"):
        return word[:-2]
    if word.endswith(("ied", "ies")):
        return word[:-2] if len(word) > 4 else word[:-1]
    if word.endswith("s") and not word.endswith(("us", "ss")) and _VOWEL.search(word[:-2]):
        return word[:-1]
    return word


def _uninflected(word: str, first: int) -> str:
    if not (found := _INFLECTION.search(word)):
        return word
    base = word[: found.start()]
    if found[1] == "eed":
        return base + "ee" if len(base) >= first else word
    if not _VOWEL.search(base):
        return word
    if base.endswith(("at", "bl", "iz")) or (len(base) == first and _SHORT_SYLLABLE.search(base)):
        return base + "e"
    return base[:-1] if _DOUBLE.search(base) else base
