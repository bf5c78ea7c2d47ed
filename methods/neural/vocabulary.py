"""Reports as token ids, and back."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from metrics.text.protocols import UNKNOWN, frequent_words

BOUNDARY = 0
"""Start, end and padding at once, as in R2Gen."""

# Begins a token that continues a word. Cleaning deletes "@", so no word of a report begins so.
_JOINED = "@@"


class Vocabulary:
    """Token i + 1 is `tokens[i]`. Decoding needs nothing else."""

    def __init__(
        self, tokens: Sequence[str], spellings: dict[str, list[int]] | None = None
    ) -> None:
        self.tokens = list(tokens)
        self.spellings = spellings or {token: [i] for i, token in enumerate(tokens, 1)}

    def __len__(self) -> int:
        return len(self.tokens) + 1

    @classmethod
    def of_words(cls, reports: Sequence[str], min_count: int) -> "Vocabulary":
        return cls(frequent_words(reports, min_count))

    @classmethod
    def of_pieces(
        cls, reports: Sequence[str], min_count: int, tokenizer: Any
    ) -> tuple["Vocabulary", list[int]]:
        """The word pieces that the reports use, and each one's id in the pretrained tokenizer.

        Pieces remember whether they begin a word, so "right-sided" comes back in one piece and
        matches its reference.
        """
        spelt: dict[str, list[str]] = {UNKNOWN: [UNKNOWN]}
        sources = {UNKNOWN: tokenizer.unk_token_id}
        for word in frequent_words(reports, min_count):
            pieces = tokenizer.tokenize(word)
            texts = [piece.removeprefix("##") for piece in pieces]
            if word == UNKNOWN or "".join(texts) != word:  # an accent or a foreign letter was lost
                pieces, texts = [tokenizer.unk_token], [word]
            spelt[word] = [texts[0], *(_JOINED + text for text in texts[1:])]
            ids = tokenizer.convert_tokens_to_ids(pieces)
            sources = dict(zip(spelt[word], ids, strict=True)) | sources
        numbers = {token: i for i, token in enumerate(sorted(sources), 1)}
        spellings = {word: [numbers[token] for token in tokens] for word, tokens in spelt.items()}
        return cls(list(numbers), spellings), [sources[token] for token in numbers]

    def with_spellings(self, words: Sequence[str]) -> "Vocabulary":
        """A saved vocabulary has only its tokens. This spells `words` with them again, taking the
        longest piece first as WordPiece does."""
        numbers = {token: i for i, token in enumerate(self.tokens, 1)}

        def spell(rest: str, prefix: str) -> list[int] | None:
            for end in range(len(rest), 0, -1):
                if number := numbers.get(prefix + rest[:end]):
                    tail = spell(rest[end:], _JOINED) if rest[end:] else []
                    return None if tail is None else [number, *tail]
            return None

        spelt = {word: ids for word in words if (ids := spell(word, ""))}
        return Vocabulary(self.tokens, spelt | self.spellings)

    def encode(
        self, reports: Sequence[str], length: int
    ) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
        """Rows of start, tokens, end, cut or padded to `length`; and each one's real length."""
        table = np.full((len(reports), length), BOUNDARY, dtype=np.int32)
        lengths = np.zeros(len(reports), dtype=np.int64)
        rare = self.spellings[UNKNOWN]
        for row, report in enumerate(reports):
            ids = [i for word in report.split() for i in self.spellings.get(word, rare)]
            ids = [BOUNDARY, *ids, BOUNDARY][:length]
            table[row, : len(ids)], lengths[row] = ids, len(ids)
        return table, lengths

    def decode(self, ids: Sequence[int]) -> str:
        text = "".join(f" {self.tokens[i - 1]}" for i in ids)
        return text.replace(f" {_JOINED}", "").strip()
