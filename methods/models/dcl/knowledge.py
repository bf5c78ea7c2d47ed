"""The training split's triplets, refined for the graph, numbered and cached: finding them takes a
minute at MIMIC's size, and with Stanza far longer."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.numpy import load, save
from torch import Tensor

from methods.interface import Task
from methods.models.dcl.config import DCLConfig
from methods.models.dcl.graph import EMPTY, FIXED_NODES, RELATIONS
from methods.models.dcl.triplets import (
    MODIFIER,
    Triplet,
    find_entities,
    for_ids,
    from_rules,
    is_finding,
    look_up,
    read_triplets,
    singular,
)
from metrics.base.errors import InputError
from metrics.base.storage import digest, file_digest
from metrics.base.store import Store

_RULES = ("graph", "knowledge", "triplets")
PRESENT = "present"
"""The entity that modifies each finding that a report states."""

# Reports seldom use the fixed graph's own names: none says "cicatrix" or "bone fractures".
_SYNONYMS = {
    "heart": "cardiac cardiomediastinal",
    "mediastinum": "mediastinal",
    "lung": "pulmonary lobe midlung parenchyma",
    "pleural": "pleura",
    "bone": "bony osseous skeletal rib clavicle",
    "spine": "vertebra vertebral",
    "bone fractures": "fracture",
    "cicatrix": "scar scarring fibrosis",
    "calcinosis": "calcification",
    "opacity": "opacification",
    "lesion": "nodule mass tumor",
    "airspace disease": "consolidation infiltrate",
    "hypoinflation": "hypoinflated",
    "foreign object": "catheter clip device pacemaker stent tube wire",
    "normal": "unremarkable",
}
_NODE = {word: node for node, words in _SYNONYMS.items() for word in words.split()}
_DENIAL = re.compile(r"\b(no|not|without|negative for|free of|clear of|resolution of)\b")


def training_knowledge(
    config: DCLConfig, task: Task, cache: Path | None, fixed: Sequence[str] = FIXED_NODES
) -> tuple[dict[str, Any], Tensor]:
    """The `entities` and the facts about their `knowledge`, and (reports, length, 3) triplets.
    `fixed` names the nodes of the fixed graph."""
    store, key = cache and Store(cache / "triplets.sqlite"), _key(config, task, fixed)
    if store and (stored := store.get(key)):
        arrays = load(stored)
        return json.loads(arrays["assets"].tobytes()), torch.tensor(arrays["table"])
    triplets, facts = find_triplets(config, task, fixed)
    entities, table = number_triplets(triplets, config.max_triplets, fixed)
    assets = {"entities": entities, "knowledge": facts}
    if store:
        text = np.frombuffer(json.dumps(assets).encode(), np.uint8)
        store.put(key, save({"assets": text, "table": table.numpy()}))
    return assets, table


def _key(config: DCLConfig, task: Task, fixed: Sequence[str]) -> str:
    identity, here = config.identity(), Path(__file__).parent
    return digest(
        [(getattr(config, key), identity[key]) for key in ("entities", "triplets", "max_triplets")],
        [config.node_names, config.negation, *fixed],
        [file_digest(here / f"{rules}.py") for rules in _RULES],
        list(task.ids),
        list(task.reports),
        list(task.raw_reports),
    )


def find_triplets(
    config: DCLConfig, task: Task, fixed: Sequence[str] = FIXED_NODES
) -> tuple[list[list[Triplet]], dict[str, Any]]:
    """Each training report's triplets, and for the result record, where they came from."""
    stored = None if config.triplets == "builtin" else read_triplets(Path(config.triplets))
    if isinstance(stored, dict) and not isinstance(stored, Counter):
        found = for_ids(stored, task.ids, config.triplets)
        names = {name for triplets in found for triplet in triplets for name in triplet[::2]}
        sources = dict.fromkeys(("entities", "triplets"), f"dcl:{Path(config.triplets).name}")
    else:
        entities = find_entities(config.entities, task)
        names = {name for each in entities for name, kind in each.items() if kind != MODIFIER}
        sources = {"entities": Path(config.entities).name, "triplets": "builtin"}
        if stored is None:
            found = [from_rules(*pair) for pair in zip(task.reports, entities, strict=True)]
        else:
            if config.node_names == "synonyms":
                stored = _in_singular(stored)
                entities = [{singular(name): kind for name, kind in e.items()} for e in entities]
            found = [look_up(stored, each) for each in entities]
            sources["triplets"] = f"radgraph:{Path(config.triplets).name}"
    if config.negation == "marked":
        found = [with_negation(*pair) for pair in zip(found, task.reports, strict=True)]
    if config.node_names == "synonyms":
        found = [joined_to_graph(triplets, fixed) for triplets in found]
    found = [triplets[: config.max_triplets] for triplets in found]
    if not any(found):
        raise InputError(
            "no training report has a triplet, so the graph could never grow; "
            "check the entities and triplets settings, or use --set graph=static"
        )
    return found, sources | {
        "distinct_entities": len(names),
        "triplets_per_report": round(sum(map(len, found)) / len(found), 2),
        "triplets_entering": round(share_entering(found, fixed), 3),
    }


def number_triplets(
    found: list[list[Triplet]], length: int, fixed: Sequence[str]
) -> tuple[list[str], Tensor]:
    """The entity names, fixed nodes first, and the triplets as (reports, length, 3) numbers."""
    extra = {name for triplets in found for triplet in triplets for name in triplet[::2]}
    names = [*fixed, *sorted(extra.difference(fixed))]
    number = {name: index for index, name in enumerate(names)}
    table = np.full((len(found), length, 3), EMPTY, dtype=np.int32)
    for row, triplets in enumerate(found):
        for column, (subject, relation, target) in enumerate(triplets):
            table[row, column] = number[subject], RELATIONS.index(relation), number[target]
    return names, torch.from_numpy(table)


def _in_singular(corpus: Counter[Triplet]) -> Counter[Triplet]:
    merged = Counter[Triplet]()
    for (subject, relation, target), count in corpus.items():
        merged[singular(subject), relation, singular(target)] += count
    return merged


def node_name(entity: str, fixed: Sequence[str]) -> str:
    word = singular(entity)
    return _NODE[word] if word not in fixed and _NODE.get(word) in fixed else word


def joined_to_graph(
    triplets: Sequence[Triplet], fixed: Sequence[str] = FIXED_NODES
) -> list[Triplet]:
    """With the fixed graph's names, and each after one that brings an end of it into the graph.

    Those that nothing connects come last, since another report's triplets may yet do so.
    """
    renamed = ((node_name(a, fixed), relation, node_name(b, fixed)) for a, relation, b in triplets)
    waiting = [triplet for triplet in dict.fromkeys(renamed) if triplet[0] != triplet[2]]
    nodes, ordered = set(fixed), list[Triplet]()
    while ready := [triplet for triplet in waiting if nodes.intersection(triplet[::2])]:
        ordered += ready
        nodes.update(name for triplet in ready for name in triplet[::2])
        waiting = [triplet for triplet in waiting if triplet not in ready]
    return ordered + waiting


def with_negation(triplets: Sequence[Triplet], report: str) -> list[Triplet]:
    """Without the triplets of denied findings, and with each stated finding marked as present.

    Dropping alone would not do: "pleural effusion" gives an edge that the fixed graph has already.
    """
    stated, denied = dict[str, None](), set[str]()
    for sentence in report.split(" ."):
        before, *after = _DENIAL.split(sentence, maxsplit=1)
        stated |= dict.fromkeys(_findings(before))
        denied.update(_findings(" ".join(after)))
    denied -= stated.keys()
    kept = [each for each in triplets if not denied.intersection(_findings(" ".join(each[::2])))]
    return [*((PRESENT, "modify", name) for name in stated), *kept]


def _findings(text: str) -> list[str]:
    words = [singular(word) for word in text.split() if is_finding(word)]
    return words + ["airspace disease"] * ("airspace disease" in text)


def share_entering(found: Sequence[Sequence[Triplet]], fixed: Sequence[str] = FIXED_NODES) -> float:
    """Of all triplets, those that enter the fixed graph when it grows by their report alone."""
    entered = 0
    for triplets in found:
        nodes = set(fixed)
        for triplet in triplets:
            if nodes.intersection(triplet[::2]):
                nodes.update(triplet[::2])
                entered += 1
    return entered / sum(map(len, found))
