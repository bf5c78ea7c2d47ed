"""A baseline that reads why a study was ordered, and never sees an image."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.preprocessing import normalize

from methods.interface import Prediction, Studies, Task
from methods.models.retrieval import editing
from methods.models.retrieval.selection import Fitted, SelectionConfig, expected_similarities

# Words are hashed, so that a saved model holds no indication.
_WORDS = HashingVectorizer(n_features=1024, alternate_sign=False, binary=True, norm=None)


@dataclass(frozen=True)
class IndicationConfig(editing.EditingConfig, SelectionConfig):
    """Those of `guided`, without its encoders."""


class Indication(Fitted[IndicationConfig]):
    """`guided`, with the TF-IDF vector of the indication in place of the image's features."""

    Config = IndicationConfig
    inputs = frozenset({"indication"})

    def train(self, task: Task) -> None:
        uses = np.asarray(_words(task.studies).sum(0)).ravel()
        self.arrays = {"idf": np.log((1 + len(task.studies)) / (1 + uses)) + 1}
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
        weighted = _words(studies).multiply(self.arrays["idf"]).tocsr()
        return normalize(weighted).astype(np.float32).toarray()


def _words(studies: Studies) -> Any:
    """A sparse table of which words each study's indication has."""
    return _WORDS.transform([each.indication for each in studies.context or ()])
