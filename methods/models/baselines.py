"""Baselines that never look at what an image shows."""

import zlib
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from methods.interface import ConfigT, Method, Prediction, Studies, Task
from methods.training.config import Selection
from metrics.base.files import read_json
from metrics.base.settings import Config, setting
from metrics.base.storage import write_json
from metrics.clinical.efficacy import FINDINGS_F1
from metrics.constant import CANDIDATES, best_claims, findings_report


class Copier(Method[ConfigT]):
    """A method whose answers are training reports, which it keeps in `stored`."""

    stored: dict[str, Any]

    @property
    def holds_reports(self) -> bool:
        return True

    def save(self, folder: Path) -> None:
        write_json(folder / "model.json", self.stored)

    def load(self, folder: Path) -> None:
        self.stored = read_json(folder / "model.json")

    def describe(self) -> dict[str, Any]:
        return {"parameters": 0}


@dataclass(frozen=True)
class ConstantConfig(Config):
    select: Literal[Selection, "findings", "finding_score"] = setting(
        "bleu_4",
        "validation metric that picks the report; for findings (F1) and finding_score, it is a "
        "list of common findings",
    )
    candidates: int = setting(
        CANDIDATES, "how many of the most frequent training reports to try", 1
    )


class Constant(Copier[ConstantConfig]):
    Config = ConstantConfig

    @classmethod
    def reads_labels(cls, config: ConstantConfig, training_only: bool = False) -> bool:
        return config.select.startswith(("ce_", "findings"))

    @property
    def holds_reports(self) -> bool:
        return self.config.select not in ("findings", "finding_score")

    def train(self, task: Task) -> None:
        select = self.config.select

        def score(report: str) -> float:
            scores = task.score([report] * len(task.validation))
            return scores.get(FINDINGS_F1 if select == "findings" else select, 0.0)

        if select == "findings":
            self.stored = {"report": findings_report(score)}
            return
        if select == "finding_score":
            self.stored = {"report": best_claims(task.validation_reports or task.reports)}
            return
        frequent = [text for text, _ in Counter(task.reports).most_common(self.config.candidates)]
        report = max(frequent, key=score)
        self.stored = {"report": report, "id": task.ids[list(task.reports).index(report)]}

    def generate(self, studies: Studies) -> list[Prediction]:
        evidence = {"id": self.stored["id"]} if self.holds_reports else None
        return [Prediction(self.stored["report"], evidence=evidence)] * len(studies)

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"selected_by": self.config.select}


class Random(Copier[Config]):
    @classmethod
    def reads_labels(cls, config: Config, training_only: bool = False) -> bool:
        return False

    def train(self, task: Task) -> None:
        self.stored = {"reports": list(task.reports), "seed": task.seed}

    def generate(self, studies: Studies) -> list[Prediction]:
        # A checksum of the pixels seeds each draw, so it does not depend on the other studies.
        reports, seed = self.stored["reports"], self.stored["seed"]
        sums = (zlib.crc32(studies.images([row]).tobytes()) for row in range(len(studies)))
        draws = (np.random.default_rng([seed, total]).integers(len(reports)) for total in sums)
        return [Prediction(reports[draw]) for draw in draws]
