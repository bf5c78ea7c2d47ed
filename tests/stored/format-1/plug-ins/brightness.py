"""A plug-in that is not neural: the most common report among training studies of like brightness.

python -m bench run --methods docs/examples/brightness.py:Brightness
"""

import json
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from methods import Config, Method, Prediction, Studies, Task, setting


@dataclass(frozen=True)
class BrightnessConfig(Config):
    bins: int = setting(8, "how many groups to sort the studies into", low=1)


def brightness(studies: Studies) -> list[float]:
    return [float(studies.images([row]).mean()) for row in range(len(studies))]


class Brightness(Method):
    Config = BrightnessConfig
    holds_reports = True  # the run folder gets a warning, since the saved model quotes reports

    def train(self, task: Task) -> None:
        values = brightness(task.studies)
        groups = np.array_split(np.argsort(values), min(self.config.bins, len(values)))
        self.model = {
            "edges": [values[group[0]] for group in groups[1:]],
            "reports": [
                Counter(task.reports[row] for row in group).most_common(1)[0][0] for group in groups
            ],
        }

    def generate(self, studies: Studies) -> list[Prediction]:
        groups = np.digitize(brightness(studies), self.model["edges"])
        return [Prediction(self.model["reports"][group]) for group in groups]

    def save(self, folder: Path) -> None:
        (folder / "model.json").write_text(json.dumps(self.model))

    def load(self, folder: Path) -> None:
        self.model = json.loads((folder / "model.json").read_text())
