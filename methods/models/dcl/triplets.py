"""The (subject, relation, object) triplets of each training report: from rules or from a file."""

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise, product
from pathlib import Path
from typing import Any, NamedTuple

from methods.models.dcl.config import DCLConfig
from methods.models.dcl.entities import (
    ANATOMY,
    MODIFIER,
    OBSERVATION,
    Entities,
    read_entities,
    singular,
    stanza_pipeline,
    strings,
)
from methods.models.dcl.graph import RELATIONS
from metrics.base.errors import InputError
from metrics.base.files import parse_json, read_text

_SUGGESTS = ("suggest", "represent", "consistent", "compatible", "reflect", "concerning", "due")
_LONGEST_ENTITY = 5
Triplet = tuple[str, str, str]
"""Subject, relation and object."""


def triplets_in(document: dict[str, Any]) -> Iterator[Triplet]:
    """From RadGraph's annotations of one report, or of a mapping from names to reports."""
    is_report = "sentences" in document or "entities" in document
    for report in [document] if is_report else document.values():
        if "sentences" in report:
            yield from _from_spans(report)
        elif "entities" in report:
            yield from _from_entities(report["entities"])
        else:
            # RadGraph 1.0's test split was annotated twice. What both labelers marked counts once.
            first = Counter(_from_entities(report["labeler_1"]["entities"]))
            second = Counter(_from_entities(report["labeler_2"]["entities"]))
            yield from (first | second).elements()


def _from_entities(entities: dict[str, Any]) -> Iterator[Triplet]:
    for entity in entities.values():
        for relation, target in entity["relations"]:
            subject, other = strings([entity["tokens"], entities[target]["tokens"]])
            yield subject, relation, other


def _from_spans(report: dict[str, Any]) -> Iterator[Triplet]:
    """RadGraph-XL, in DyGIE++'s form: a span is its first and last token in the whole report."""
    tokens = [token for sentence in report["sentences"] for token in strings(sentence)]

    def text(first: int, last: int) -> str:
        if not 0 <= first <= last < len(tokens):
            raise IndexError(last)
        return " ".join(tokens[first : last + 1])

    for sentence in report["relations"]:
        for first, last, target_first, target_last, relation in sentence:
            yield text(first, last), relation, text(target_first, target_last)


class _Span(NamedTuple):
    position: int
    name: str
    kind: str


def check_sources(config: DCLConfig) -> None:
    if config.entities == "stanza":
        stanza_pipeline()
    elif config.entities != "builtin":
        read_entities(Path(config.entities))
    if config.triplets != "builtin":
        read_triplets(Path(config.triplets))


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


def read_triplets(path: Path) -> dict[str, list[Triplet]] | Counter[Triplet]:
    """DCL's file gives triplets by study id; RadGraph gives corpus-wide counts."""
    documents = _read_documents(path)
    try:
        if isinstance(documents[0], list):
            return {
                str(record["id"]): [_parse(t, path) for t in strings(record["triplet"])]
                for record in documents[0]
            }
        return Counter(triplet for each in documents for triplet in triplets_in(each))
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
