"""The report of the most similar training study."""

from methods.interface import Prediction, Studies, Task
from methods.models.retrieval.base import PooledMethod

_BLOCK = 256


class Nearest(PooledMethod):
    def train(self, task: Task) -> None:
        vectors = self.start(task.studies)
        self.arrays["vectors"] = vectors
        self.stored |= {"ids": list(task.ids), "reports": list(task.reports)}

    def generate(self, studies: Studies) -> list[Prediction]:
        queries, predictions = self.vectors(studies), []
        for start in range(0, len(queries), _BLOCK):
            for similarities in queries[start : start + _BLOCK] @ self.arrays["vectors"].T:
                row = similarities.argmax()
                evidence = {"id": self.stored["ids"][row], "similarity": float(similarities[row])}
                predictions.append(Prediction(self.stored["reports"][row], evidence=evidence))
        return predictions
