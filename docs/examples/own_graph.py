"""DCL on another fixed graph, which joins the words that the training reports use together.

python -m bench run --methods docs/examples/own_graph.py:CountedDCL --set together=5
"""

from dataclasses import dataclass
from itertools import combinations

from methods import Task, setting
from methods.toolkit import DCL, DCLConfig, FixedGraph

ORGANS = ["heart", "lung", "pleural", "mediastinum"]
NODES = [*ORGANS, "enlarged", "opacity", "edema", "nodule", "effusion", "pneumothorax"]


@dataclass(frozen=True)
class CountedConfig(DCLConfig):
    together: int = setting(3, "sentences that two nodes must share to be joined", low=1)


class CountedDCL(DCL):
    Config = CountedConfig

    def make_graph(self, task: Task) -> FixedGraph:
        sentences = [sentence for report in task.reports for sentence in report.split(" .")]
        edges = [
            (one, other)
            for one, other in combinations(NODES, 2)
            if sum(one in text and other in text for text in sentences) >= self.config.together
        ]
        return FixedGraph(NODES, ORGANS, edges)
