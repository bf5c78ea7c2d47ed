"""An epoch's validation scores, for a model that writes reports."""

from collections.abc import Sequence
from typing import get_args

from methods.interface import Task
from methods.training import distributed
from methods.training.config import Selection


def score_reports(task: Task, reports: Sequence[str]) -> dict[str, float]:
    """The metrics that can select an epoch, and `distinct_reports`. Rank 0 scores for all."""
    scores = distributed.from_first(lambda: task.score(reports))
    selectable = {name: scores[name] for name in get_args(Selection) if name in scores}
    return selectable | {"distinct_reports": len(set(reports))}
