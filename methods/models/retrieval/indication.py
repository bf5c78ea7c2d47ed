"""A baseline that reads why a study was ordered, and never sees an image."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit
from sklearn.base import clone
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.preprocessing import normalize

from methods.interface import Prediction, Studies, Task
from methods.models.retrieval import editing
from methods.models.retrieval.selection import Fitted, SelectionConfig, expected_similarities

# Words are hashed, so that a saved model holds no indication.
_WORDS = HashingVectorizer(n_features=1024, alternate_sign=False, binary=True, norm=None)
# Pairs of words and punctuation also tell whose phrasing it is, and so which template follows.
PHRASES = clone(_WORDS).set_params(
    n_features=2048, ngram_range=(1, 2), token_pattern=r"\w+|[^\w\s]"
)


@dataclass(frozen=True)
class IndicationConfig(editing.EditingConfig, SelectionConfig):
    """Those of `guided`, without its encoders."""


class Indication(Fitted[IndicationConfig]):
    """`guided`, with the TF-IDF vector of the indication in place of the image's features."""

    Config = IndicationConfig
    inputs = frozenset({"indication"})

    def train(self, task: Task) -> None:
        self.arrays = {"idf": rarities(_WORDS, task.studies)}
        vectors, held_out = self._vectors(task.studies), self._vectors(task.validation)
        editing.fit(self, task, vectors, vectors)
        self.arrays["validation"] = expit(editing.log_odds(held_out, self.arrays))

    def generate(self, studies: Studies) -> list[Prediction]:
        vectors = self._vectors(studies)
        return editing.edited_reports(
            self.stored,
            expected_similarities(vectors, self.arrays, self.config.gamma),
            # Rounded, so that studies with one indication all fall on one side of a threshold.
            expit(editing.log_odds(vectors, self.arrays)).round(9),
            np.round(editing.thresholds(self.arrays, self.config.sensitivity), 9).tolist(),
        )

    def describe(self) -> dict[str, Any]:
        return {"parameters": self.arrays["coefficients"].size + self.arrays["classifiers"].size}

    def _vectors(self, studies: Studies) -> NDArray[np.float32]:
        return tf_idf(_WORDS, studies, self.arrays["idf"])


def rarities(terms: HashingVectorizer, studies: Studies) -> NDArray[np.float64]:
    """Each term's inverse document frequency in the studies' indications."""
    uses = np.asarray(_used(terms, studies).sum(0)).ravel()
    return np.log((1 + len(studies)) / (1 + uses)) + 1


def tf_idf(terms: HashingVectorizer, studies: Studies, idf: NDArray[Any]) -> NDArray[np.float32]:
    """Each indication as a unit vector, or as zeros if it is empty."""
    return normalize(_used(terms, studies).multiply(idf).tocsr()).astype(np.float32).toarray()


def _used(terms: HashingVectorizer, studies: Studies) -> Any:
    """A sparse table of which terms each study's indication has."""
    return terms.transform([each.indication for each in studies.context or ()])
