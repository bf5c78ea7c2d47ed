"""The training split's numbered triplets, cached: finding them takes a minute at MIMIC's size, and
with Stanza far longer."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.numpy import load, save
from torch import Tensor

from methods.interface import Task
from methods.models.dcl.config import DCLConfig
from methods.models.dcl.triplets import find_triplets, number_triplets
from metrics.base.cache import read_cached, write_cached
from metrics.base.storage import digest, file_digest

_RULES = ("entities", "graph", "radgraph", "refinement", "triplets")


def training_knowledge(
    config: DCLConfig, task: Task, cache: Path | None
) -> tuple[dict[str, Any], Tensor]:
    """The `entities` and the facts about their `knowledge`, and (reports, length, 3) triplets."""
    path = cache and cache / "triplets" / f"{_key(config, task)[:32]}.table"
    if path and (stored := read_cached(path)):
        arrays = load(stored)
        return json.loads(arrays["assets"].tobytes()), torch.tensor(arrays["table"])
    triplets, facts = find_triplets(config, task)
    entities, table = number_triplets(triplets, config.max_triplets)
    assets = {"entities": entities, "knowledge": facts}
    if path:
        text = np.frombuffer(json.dumps(assets).encode(), np.uint8)
        write_cached(path, save({"assets": text, "table": table.numpy()}))
    return assets, table


def _key(config: DCLConfig, task: Task) -> str:
    identity, here = config.identity(), Path(__file__).parent
    return digest(
        [(getattr(config, key), identity[key]) for key in ("entities", "triplets", "max_triplets")],
        [config.node_names, config.negation],
        [file_digest(here / f"{rules}.py") for rules in _RULES],
        list(task.ids),
        list(task.reports),
        list(task.raw_reports),
    )
