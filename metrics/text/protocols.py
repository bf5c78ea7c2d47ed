"""Named ways to prepare predictions and references for the text metrics.

The papers' cleaning is reproduced exactly, damage included ("1.5 cm" becomes "15 cm").
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from typing import Literal

from metrics.base.errors import InputError, unknown
from metrics.text import java

UNKNOWN = "<unk>"

_QUOTES = "\"/\\'"
_PUNCTUATION = ".,?;*!%^&_+():<=>@[]{}"
_DROPPED = re.compile(f"[{re.escape(_QUOTES + _PUNCTUATION)}]")
_IU_PASSES = [("..", ".")] * 3
_MIMIC_PASSES = [("\n", " ")] + [("__", "_")] * 7 + [("  ", " ")] * 6 + [("..", ".")] * 8
_LIST_PASSES = [("1. ", "")] + [(f"{lead} {d}. ", ". ") for lead in (".", "") for d in "2345"]
_NOT_TOKENISED = re.compile(f"[{re.escape(_QUOTES + _PUNCTUATION.lstrip('.'))}]")


def clean_r2gen(report: str, iu: bool) -> str:
    """R2Gen's tokens, joined by single spaces; `iu` picks its IU-Xray rules over its MIMIC ones."""
    for old, new in (_IU_PASSES if iu else _MIMIC_PASSES) + _LIST_PASSES:
        report = report.replace(old, new)
    # A NUL stands for each sentence break while the other full stops are deleted.
    text = report.replace("\0", " ").strip().lower().replace(". ", " \0 ")
    text = _DROPPED.sub("", text).replace("\0", ".")
    return " ".join([*text.split(), "."])


def clean_dcl(report: str) -> str:
    """The cleaning in DCL's released code: no full stops, commas attached, 90 words at most."""
    text = re.sub(r'[.!"()*#:;~]', " ", report.lower())
    text = re.sub(r"\s{2,}", " ", text).rstrip("\n").strip(" ")
    return " ".join(text.split(" ")[:90])


def tokenise_r2gen(reports: Sequence[str], iu: bool) -> list[str]:
    """Clean what is raw, and leave alone what is in R2Gen's tokenised form already.

    A report with a free-standing full stop or an `<unk>` shows its form by itself. One with
    neither, such as a generation cut short, counts as tokenised if the whole list is.
    """
    distinct = dict.fromkeys(reports)
    texts = list(map(_one_line, distinct))
    forms = list(map(_form, texts))
    whole = "raw" not in forms and "tokenised" in forms
    cleaned = {
        report: text if whole or form == "tokenised" or not text else clean_r2gen(text, iu)
        for report, text, form in zip(distinct, texts, forms, strict=True)
    }
    return [cleaned[report] for report in reports]


def _one_line(report: str) -> str:
    if report.isprintable() and "  " not in report:  # most reports, and far quicker
        return report.strip()
    return " ".join(report.split())


@lru_cache(maxsize=1 << 16)  # the references are tokenised again for the constants
def _form(text: str) -> str:
    if text != text.lower():
        return "raw"
    padded = f" {text} "
    # Twice, since neighbouring full stops share a space.
    rest = padded.replace(UNKNOWN, "").replace(" . ", " ").replace(" . ", " ")
    if "." in rest or _NOT_TOKENISED.search(rest):
        return "raw"
    return "either" if rest == padded else "tokenised"


PROTOCOLS = ("r2gen", "r2gen-full", "dcl", "coco", "none")
_CLEANINGS = ("mimic_cxr", "iu_xray")


@dataclass(frozen=True)
class TextRules:
    """How the r2gen protocols treat one dataset's reports. The defaults are MIMIC-CXR's."""

    cleaning: Literal["mimic_cxr", "iu_xray"] = "mimic_cxr"
    """Which of R2Gen's two cleanings applies."""
    length: int = 100
    """R2Gen's longest sequence. It counts a start token, so references keep one word fewer."""
    min_count: int = 10
    """A word seen fewer times in training becomes `<unk>` in the references."""

    def __post_init__(self) -> None:
        if self.cleaning not in _CLEANINGS:
            raise unknown("cleaning", self.cleaning, _CLEANINGS)
        if self.length < 2 or self.min_count < 1:
            raise InputError("a dataset's length must be at least 2, and its min_count at least 1")

    def tokenise(self, reports: Sequence[str]) -> list[str]:
        """The reports after this cleaning, uncut."""
        return tokenise_r2gen(reports, iu=self.cleaning == "iu_xray")


IU_XRAY = TextRules("iu_xray", length=60, min_count=3)
# For `Scorer(dataset=NAME)`, which works without the datasets; other names get the defaults.
_BY_NAME: dict[str | None, TextRules] = {"iu_xray": IU_XRAY}


def frequent_words(reports: Iterable[str], threshold: int) -> list[str]:
    """R2Gen's vocabulary of tokenised reports: `<unk>` and the frequent words, sorted."""
    counts = Counter(chain.from_iterable(map(str.split, reports)))
    return sorted({UNKNOWN} | {word for word, count in counts.items() if count >= threshold})


class Protocol:
    """Turns reports into tokens joined by single spaces."""

    def __init__(
        self, name: str, dataset: str | TextRules | None, training: Sequence[str] | None
    ) -> None:
        if name not in PROTOCOLS:
            raise unknown("protocol", name, PROTOCOLS)
        self.name = name
        self.rules = (
            dataset if isinstance(dataset, TextRules) else _BY_NAME.get(dataset, TextRules())
        )
        if name == "r2gen":
            if training is None:
                raise InputError(
                    "the r2gen protocol needs a dataset's training reports for its vocabulary; "
                    "with references or a test split alone, use r2gen-full"
                )
            self.words = set(frequent_words(self.rules.tokenise(training), self.rules.min_count))

    def predictions(self, reports: Sequence[str]) -> list[str]:
        if self.name.startswith("r2gen"):
            return self.rules.tokenise(reports)
        texts = list(map(_one_line, reports))
        if self.name == "dcl":
            return [clean_dcl(text) for text in texts]
        return java.ptb_tokenise(texts) if self.name == "coco" else texts

    def references(self, reports: Sequence[str]) -> list[str]:
        texts = self.predictions(reports)
        if self.name != "r2gen":
            return texts
        kept = self.rules.length - 1
        return [
            " ".join(word if word in self.words else UNKNOWN for word in text.split()[:kept])
            for text in texts
        ]
