"""The training split's numbered triplets, cached: finding them takes a minute at MIMIC's size, and
with Stanza far longer."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from methods.interface import Task
from methods.models.dcl.config import DCLConfig
from methods.models.dcl.triplets import find_triplets, number_triplets
from metrics.base.files import read_json
from metrics.base.storage import digest, file_digest, load_arrays, save_arrays, write_json


def training_knowledge(
    config: DCLConfig, task: Task, cache: Path | None
) -> tuple[dict[str, Any], Tensor]:
    """The `entities` and the facts about their `knowledge`, and (reports, length, 3) triplets."""
    path = cache and cache / "triplets" / f"{_key(config, task)[:32]}.json"
    if path and path.exists():
        return read_json(path), torch.tensor(load_arrays(path.with_suffix(".table"))["table"])
    triplets, facts = find_triplets(config, task)
    entities, table = number_triplets(triplets, config.max_triplets)
    assets = {"entities": entities, "knowledge": facts}
    if path:
        save_arrays(path.with_suffix(".table"), {"table": table.numpy()})
        write_json(path, assets)
    return assets, table


def _key(config: DCLConfig, task: Task) -> str:
    identity, here = config.identity(), Path(__file__).parent
    return digest(
        [(getattr(config, key), identity[key]) for key in ("entities", "triplets", "max_triplets")],
        [file_digest(here / f"{rules}.py") for rules in ("entities", "graph", "triplets")],
        list(task.ids),
        list(task.reports),
        list(task.raw_reports),
    )
