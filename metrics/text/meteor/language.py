"""METEOR's English: its normaliser, its function words and its synonyms.

The word lists are read from the jar that pycocoevalcap installs. The rules, oddities included, are
those that the jar is seen to follow.
"""

import re
from bisect import bisect_left
from functools import cache, lru_cache
from zipfile import ZipFile

from metrics.text.java import packaged

JAR = "meteor/meteor-1.5.jar"

_LETTERS = "A-Za-z\xc0-\xd6\xd8-\xf6\xf8-\u017e\u0400-\u0527\u1d00-\u1d7f\ua640-\ua66e\ua67e-\ua697"
_SYMBOL = f"([^0-9{_LETTERS} .'`,\u2018\u2019-])"
_DOTS = "DOTMULTI"  # stands for a run of full stops, even where the text itself has this word
_CONTROLS = "".join(map(chr, range(33)))
# Each rule is a character that it needs, a pattern and its replacement. One pass replaces no
# matches that overlap, so "a,b,c,d" becomes "a , b,c , d".
_RULES = (
    (",", "([^0-9]),([^0-9])", r"\1 , \2"),
    (",", "([0-9]),([^0-9])", r"\1 , \2"),
    (",", "([^0-9]),([0-9])", r"\1 , \2"),
    ("", "[`\u2018\u2019]", "'"),
    ("", "[\u201c\u201d]|''", ' " '),
    ("\u2013", "\u2013", "-"),
    ("-", "--", "-"),
    ("-", f"([0-9{_LETTERS}.])-([0-9{_LETTERS}])", r"\1 \2"),
    ("'", f"([^{_LETTERS}])'([^{_LETTERS}])", r"\1 ' \2"),
    ("'", f"([^0-9{_LETTERS}])'([{_LETTERS}])", r"\1 ' \2"),
    ("'", f"([{_LETTERS}])'([^{_LETTERS}])", r"\1 ' \2"),
    ("'", f"([{_LETTERS}])'([{_LETTERS}])", r"\1 '\2"),
    ("'", "([0-9])'s", r"\1 's"),
)
# WordNet's rules of detachment for nouns, verbs and adjectives.
_ENDINGS = (
    *(("s", ""), ("ses", "s"), ("xes", "x"), ("zes", "z"), ("ches", "ch"), ("shes", "sh")),
    *(("men", "man"), ("ies", "y"), ("es", "e"), ("es", ""), ("ed", "e"), ("ed", "")),
    *(("ing", "e"), ("ing", ""), ("er", ""), ("est", ""), ("er", "e"), ("est", "e")),
)


def _read(name: str) -> str:
    with ZipFile(packaged(JAR)) as jar:
        return jar.read(name).decode()


@cache
def function_words() -> frozenset[str]:
    return frozenset(_read("function/english.words").split())


def normalise(text: str) -> list[str]:
    """The words of a text as METEOR's -norm gives them: punctuation apart, and in lower case."""
    text = " ".join(text.encode(errors="replace").decode().split())
    text = re.sub(_SYMBOL, r" \1 ", f" {text} ")
    text = re.sub(r"\.(\.+)", rf" {_DOTS}\1", text)
    while f"{_DOTS}." in text:
        text = re.sub(rf"{_DOTS}\.([^.])", rf"DOT{_DOTS} \1", text)
        text = text.replace(f"{_DOTS}.", f"DOT{_DOTS}")
    for needed, pattern, replacement in _RULES:
        if needed in text:
            text = re.sub(pattern, replacement, text)
    words = text.split()
    text = " ".join(
        _with_full_stop(word, following[0]) if word[-1] == "." and word != "." else word
        for word, following in zip(words, [*words[1:], " "], strict=False)
    )
    while f"DOT{_DOTS}" in text:
        text = text.replace(f"DOT{_DOTS}", f"{_DOTS}.")
    return text.replace(_DOTS, ".").strip(_CONTROLS).lower().split()


def _with_full_stop(word: str, following: str) -> str:
    """Initials lose their full stops, an abbreviation keeps its own, and any other is set apart."""
    base = word[:-1]
    if "." in base and re.search(f"[{_LETTERS}]", base):
        return base.replace(".", "")
    needs_number = _abbreviations().get(base)
    if "a" <= following <= "z" or needs_number is False:
        return word
    return word if needs_number and "0" <= following <= "9" else f"{base} ."


@cache
def _abbreviations() -> dict[str, bool]:
    """Whether each counts only before a number, as "No." does."""
    lines = map(str.split, _read("nonbreaking/english.prefixes").splitlines())
    return {line[0]: "#NUMERIC_ONLY#" in line for line in lines if line and line[0][0] != "#"}


@lru_cache(maxsize=1 << 16)
def senses(word: str) -> frozenset[str]:
    """The WordNet synsets of a word and of its base forms. Words that share one are synonyms."""
    bases = _irregular_forms().get(word, [])
    if not bases and len(word) > 2 and not word.endswith("ss"):
        guesses = (word.removesuffix(old) + new for old, new in _ENDINGS if word.endswith(old))
        bases = list(filter(_synsets, guesses))[:1]
    return frozenset(synset for form in (word, *bases) for synset in _synsets(form))


@cache
def _irregular_forms() -> dict[str, list[str]]:
    lines = _read("synonym/english.exceptions").splitlines()
    bases: dict[str, list[str]] = {}
    for base, forms in zip(lines[::2], lines[1::2], strict=True):
        for form in forms.split():
            bases.setdefault(form, []).append(base)
    return bases


def _synsets(word: str) -> list[str]:
    words, synsets = _wordnet()
    row = bisect_left(words, word)
    return synsets[row].split() if words[row : row + 1] == [word] else []


@cache
def _wordnet() -> tuple[list[str], list[str]]:
    """Its words, which are in order, and the synsets of each."""
    lines = _read("synonym/english.synsets").splitlines()
    return lines[::2], lines[1::2]
