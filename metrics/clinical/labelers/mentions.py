"""Stage 1 of `builtin:chexpert`: a sentence becomes a list of mentions and cues."""

import re
from dataclasses import dataclass
from functools import lru_cache

from metrics.clinical.labelers import terms
from metrics.clinical.labelers.terms import Cue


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
    for structure, table in ((False, terms.TERMS), (True, terms.STRUCTURES)):
        for label, phrases in table.items():
            for term in phrases:
                found[term] = Mention(
                    (*found[term].labels, label) if term in found else (label,),
                    structure,
                    term.endswith(terms.WEAK_TERMS),
                    term.endswith(terms.HEART_FAILURE),
                )
    return found


_TERMS = _terms()
_WORD_CUES = {text: cue for cue, texts in terms.CUES.items() for text in texts}
# By first word, longest first: the other words, whether the last may have an ending, the meaning.
_Phrase = tuple[list[str], str, bool, Item]
_PHRASES: dict[str, list[_Phrase]] = {}
_ALL: dict[str, Item] = {**_TERMS, **_WORD_CUES, **dict.fromkeys(terms.DECOYS, Cue.NONE)}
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
    """The mentions and cues of a sentence with their word positions; the longest phrase wins."""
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
