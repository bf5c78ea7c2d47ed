"""The (subject, relation, object) triplets of each training report: from rules or from a file."""

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise, product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from methods.interface import Task
from methods.models.dcl import entities as extraction
from methods.models.dcl import radgraph
from methods.models.dcl.config import DCLConfig
from methods.models.dcl.entities import ANATOMY, MODIFIER, OBSERVATION, Entities, singular
from methods.models.dcl.graph import EMPTY, FIXED_NODES, RELATIONS
from methods.models.dcl.radgraph import Triplet
from methods.models.dcl.refinement import joined_to_graph, share_entering, with_negation
from metrics.base.errors import InputError
from metrics.base.files import parse_json, read_text

_SUGGESTS = ("suggest", "represent", "consistent", "compatible", "reflect", "concerning", "due")
_LONGEST_ENTITY = 5


class _Span(NamedTuple):
    position: int
    name: str
    kind: str


def check_sources(config: DCLConfig) -> None:
    if config.entities == "stanza":
        extraction.stanza_pipeline()
    elif config.entities != "builtin":
        extraction.read_entities(Path(config.entities))
    if config.triplets != "builtin":
        read_triplets(Path(config.triplets))


def find_triplets(config: DCLConfig, task: Task) -> tuple[list[list[Triplet]], dict[str, Any]]:
    """Each training report's triplets, and for the result record, where they came from."""
    stored = None if config.triplets == "builtin" else read_triplets(Path(config.triplets))
    if isinstance(stored, dict) and not isinstance(stored, Counter):
        found = extraction.for_ids(stored, task.ids, config.triplets)
        names = {name for triplets in found for triplet in triplets for name in triplet[::2]}
        sources = dict.fromkeys(("entities", "triplets"), f"dcl:{Path(config.triplets).name}")
    else:
        entities = extraction.find_entities(config.entities, task)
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
        found = [joined_to_graph(triplets) for triplets in found]
    found = [triplets[: config.max_triplets] for triplets in found]
    if not any(found):
        raise InputError(
            "no training report has a triplet, so the graph could never grow; "
            "check the entities and triplets settings, or use --set graph=static"
        )
    return found, sources | {
        "distinct_entities": len(names),
        "triplets_per_report": round(sum(map(len, found)) / len(found), 2),
        "triplets_entering": round(share_entering(found), 3),
    }


def number_triplets(found: list[list[Triplet]], length: int) -> tuple[list[str], Tensor]:
    """The entity names, fixed nodes first, and the triplets as (reports, length, 3) numbers."""
    extra = {name for triplets in found for triplet in triplets for name in triplet[::2]}
    names = [*FIXED_NODES, *sorted(extra.difference(FIXED_NODES))]
    number = {name: index for index, name in enumerate(names)}
    table = np.full((len(found), length, 3), EMPTY, dtype=np.int32)
    for row, triplets in enumerate(found):
        for column, (subject, relation, target) in enumerate(triplets):
            table[row, column] = number[subject], RELATIONS.index(relation), number[target]
    return names, torch.from_numpy(table)


def from_rules(report: str, entities: Entities) -> list[Triplet]:
    """Within each sentence of a cleaned report: an observation is located at the nearest anatomy
    and suggests the next observation after a word like "represents"; a modifier modifies the next
    entity. As in the authors' data, negation is ignored."""
    found: list[Triplet] = []
    for sentence in report.split(" ."):
        words = sentence.split()
        spans = list(_spans(words, entities))
        places = [span for span in spans if span.kind == ANATOMY]
        observations = [span for span in spans if span.kind == OBSERVATION]
        for span in observations if places else ():
            place = min(places, key=lambda place: abs(place.position - span.position))
            found.append((span.name, "located_at", place.name))
        for one, other in pairwise(observations):
            if any(word.startswith(_SUGGESTS) for word in words[one.position : other.position]):
                found.append((one.name, "suggestive_of", other.name))
        for span in spans:
            heads = (s for s in spans if s.kind != MODIFIER and s.position > span.position)
            if span.kind == MODIFIER and (head := next(heads, None)):
                found.append((span.name, "modify", head.name))
    return [triplet for triplet in dict.fromkeys(found) if triplet[0] != triplet[2]]


def _spans(words: list[str], entities: Entities) -> Iterator[_Span]:
    """The longest entity at each place, in the singular so that "lungs" meets the node "lung"."""
    start = 0
    while start < len(words):
        for stop in range(min(start + _LONGEST_ENTITY, len(words)), start, -1):
            if (text := " ".join(words[start:stop])) in entities:
                yield _Span(start, singular(text), entities[text])
                break
        start = stop


def look_up(corpus: Counter[Triplet], entities: Entities) -> list[Triplet]:
    """The corpus's triplets whose two ends are both in a report, the most frequent first."""
    found = [t for t in product(entities, RELATIONS, entities) if t in corpus and t[0] != t[2]]
    return sorted(found, key=lambda triplet: (-corpus[triplet], triplet))


def _in_singular(corpus: Counter[Triplet]) -> Counter[Triplet]:
    merged = Counter[Triplet]()
    for (subject, relation, target), count in corpus.items():
        merged[singular(subject), relation, singular(target)] += count
    return merged


def read_triplets(path: Path) -> dict[str, list[Triplet]] | Counter[Triplet]:
    """DCL's file gives triplets by study id; RadGraph gives corpus-wide counts."""
    documents = _read_documents(path)
    try:
        if isinstance(documents[0], list):
            return {
                str(record["id"]): [_parse(t, path) for t in extraction.strings(record["triplet"])]
                for record in documents[0]
            }
        return Counter(triplet for each in documents for triplet in radgraph.triplets_in(each))
    except InputError:
        raise
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(
            f"{path} is neither RadGraph's JSON, RadGraph-XL's JSON Lines, "
            "nor a list of records with id and triplet"
        ) from error


def _read_documents(path: Path) -> list[Any]:
    """A file's one JSON value, or one for each line if its first line is a whole object."""
    text = read_text(path)
    first = text.lstrip().partition("\n")[0].rstrip()
    if not (first.startswith("{") and first.endswith("}")):
        return [parse_json(text, path)]
    lines = enumerate(text.split("\n"), 1)
    return [parse_json(line, path, number) for number, line in lines if line.strip()]


def _parse(text: str, path: Path) -> Triplet:
    for relation in RELATIONS:
        subject, found, target = text.partition(f"#{relation}#")
        if found and subject.strip() and target.strip():
            return subject.strip(), relation, target.strip()
    raise InputError(
        f"{path}: {text[:80]!r} is not subject#relation#object with one of {', '.join(RELATIONS)}"
    )
