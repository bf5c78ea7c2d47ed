"""RadGraph-F1 (Jain et al. 2021; Delbrouck et al. 2022; Yu et al. 2023) in its four forms."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from metrics.base.errors import InputError
from metrics.base.files import matching_files
from metrics.base.settings import Config, setting
from metrics.core.metric import Output
from metrics.core.pairs import Pairs
from metrics.core.statistic import Floats, Statistic, means_of
from metrics.learned.annotator import Annotator
from metrics.learned.base import ModelMetric
from metrics.learned.graphs import SavedGraphs, f1_scores


@dataclass(frozen=True)
class RadGraphConfig(Config):
    model: Literal["radgraph", "radgraph-xl"] = setting("radgraph", "Which annotator.")
    radgraph: str = setting("", "Its archive or folder, if it is not to come from the hub.")
    annotations: str = setting("", "Saved annotations of both sides, in place of the annotator.")
    lowercase: bool = setting(False, "Ignore case in the simple, partial and complete scores.")

    def identity(self, training_only: bool = False) -> dict[str, Any]:
        return {"model": self.model, "lowercase": self.lowercase}


class RadGraph(ModelMetric[Annotator]):
    Config, argument = RadGraphConfig, "model"

    def __init__(self, config: RadGraphConfig) -> None:
        super().__init__(config)
        if config.annotations and config.radgraph:
            raise InputError("RadGraph takes its weights or saved annotations, not both")
        self._saved = None
        if config.annotations:
            self._saved = SavedGraphs(matching_files(Path(config.annotations)), config.model)
            self.source = self._saved.content
        # Scores of the two annotators are not comparable, so they never share a name.
        name, title = "radgraph", "RadGraph"
        if config.model == "radgraph-xl":
            name, title = "radgraph_xl", "RadGraph-XL"
        self.outputs = (
            Output(f"{name}_simple", f"{title} simple", headline=False),
            Output(f"{name}_partial", f"{title} partial"),
            Output(f"{name}_complete", f"{title} complete", headline=False),
            Output(f"{name}_yu", f"{title} (Yu et al.)"),
        )

    def find_model(self) -> Annotator:
        return Annotator(self.config.model, self.config.radgraph)

    @property
    def signature(self) -> str:
        return self._saved.signature if self._saved else super().signature

    def check(self) -> None:
        if not self._saved:
            super().check()

    def statistic(self, pairs: Pairs) -> Statistic:
        return means_of([output.name for output in self.outputs], self.rows(pairs))

    def rows(self, pairs: Pairs) -> Floats:
        """Each pair's four scores."""
        texts = [text for pair in zip(pairs.prose, pairs.references, strict=True) for text in pair]
        graphs = iter((self._saved or self.model).graphs(texts, pairs))
        sides = zip(graphs, graphs, strict=True)
        return np.array([f1_scores(said, true, self.config.lowercase) for said, true in sides])
