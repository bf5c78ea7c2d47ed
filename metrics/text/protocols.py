"""Named ways to prepare predictions and references for the text metrics."""

from collections import Counter
from collections.abc import Iterable, Sequence

from metrics.base.errors import InputError, unknown
from metrics.text import java
from metrics.text.cleaning import UNKNOWN, clean_dcl, tokenise_r2gen

PROTOCOLS = ("r2gen", "r2gen-full", "dcl", "coco", "none")


def frequent_words(reports: Iterable[str], threshold: int) -> list[str]:
    """R2Gen's vocabulary of tokenised reports: `<unk>` and the frequent words, sorted."""
    counts = Counter(word for report in reports for word in report.split())
    return sorted({UNKNOWN} | {word for word, count in counts.items() if count >= threshold})


class Protocol:
    """Turns reports into tokens joined by single spaces."""

    def __init__(self, name: str, dataset: str | None, training: Sequence[str] | None) -> None:
        if name not in PROTOCOLS:
            raise unknown("protocol", name, PROTOCOLS)
        self.name, self.iu = name, dataset == "iu_xray"
        if name == "r2gen":
            if training is None:
                raise InputError(
                    "the r2gen protocol needs a dataset's training reports for its vocabulary; "
                    "with references alone, use r2gen-full"
                )
            threshold = 3 if self.iu else 10
            self.words = set(frequent_words(tokenise_r2gen(training, self.iu), threshold))

    def predictions(self, reports: Sequence[str]) -> list[str]:
        if self.name.startswith("r2gen"):
            return tokenise_r2gen(reports, self.iu)
        texts = [" ".join(report.split()) for report in reports]
        if self.name == "dcl":
            return [clean_dcl(text) for text in texts]
        return java.ptb_tokenise(texts) if self.name == "coco" else texts

    def references(self, reports: Sequence[str]) -> list[str]:
        texts = self.predictions(reports)
        if self.name != "r2gen":
            return texts
        kept = (60 if self.iu else 100) - 1  # R2Gen's length counts its start token
        return [
            " ".join(word if word in self.words else UNKNOWN for word in text.split()[:kept])
            for text in texts
        ]
